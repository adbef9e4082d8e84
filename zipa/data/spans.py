"""Which stretch of which recording some audio is."""

import msgspec

_LEAST_SHARED_SECONDS = 0.25
_MOST_SPEED_CHANGE = 0.25


class Span(msgspec.Struct, frozen=True, array_like=True, gc=False):
    recording: str
    """A digest of its content, or else its absolute path."""
    start: float
    end: float
    channel: int | None = None
    """None for the mean of all."""

    @property
    def is_by_content(self) -> bool:
        return not self.recording.startswith(("/", "\\")) and self.recording[1:2] != ":"

    def part(self, first: float, last: float, seconds: float) -> "Span":
        """What is left of it when a cut of `seconds` that was made from it is trimmed to `first` to `last`."""
        speed = (self.end - self.start) / seconds if seconds else 0
        if abs(speed - 1) > _MOST_SPEED_CHANGE:  # it is one of several in the cut, and where it lies there is unknown
            return self
        start, end = (round(self.start + time * speed, 4) for time in (first, last))
        return Span(self.recording, start, end, self.channel)

    def shared_seconds(self, other: "Span") -> float:
        channels = {self.channel, other.channel} - {None}
        if self.recording != other.recording or len(channels) > 1:
            return 0.0
        return max(min(self.end, other.end) - max(self.start, other.start), 0.0)

    def repeats(self, other: "Span") -> bool:
        """Whether most of the shorter one lies in the other."""
        return self.shared_seconds(other) > min(self.end - self.start, other.end - other.start) / 2

    def overlaps(self, other: "Span") -> bool:
        """Neighbours whose edges merely brush do not."""
        return self.shared_seconds(other) > _LEAST_SHARED_SECONDS or self.repeats(other)
