"""Where a cut's supervisions lie in its audio, and which of them it holds whole."""

from collections.abc import Iterator
from typing import NamedTuple

from zipa.data.manifests import CutManifest, Supervision, as_tuple

_SLACK_SECONDS = 0.1
"""A supervision may differ this much from the edge of its cut, or by a tenth of its length if that is less."""


class Placed(NamedTuple):
    supervision: Supervision
    start: float
    end: float
    """Both are seconds of the cut, and may lie outside it."""
    heard_start: float
    heard_end: float
    """The part that the cut holds."""
    channels: tuple[int, ...] = ()
    """Its own, if the cut has more."""
    track: int | None = None

    @property
    def slack(self) -> float:
        return min(_SLACK_SECONDS, (self.end - self.start) / 10)

    @property
    def is_whole(self) -> bool:
        return self.heard_start - self.start <= self.slack and self.end - self.heard_end <= self.slack


def fills(supervision: Supervision, cut: CutManifest) -> bool:
    """Whether a cut's only supervision is for all of it."""
    if cut.duration is None:
        return False
    start, seconds = supervision.start or 0, supervision.duration or cut.duration
    if not start and seconds == cut.duration and supervision.channel in (cut.channel, None):
        return True
    slack = min(_SLACK_SECONDS, seconds / 10)
    # One that has the cut's id and length may keep the start and channel that it had in the recording.
    is_its_own = supervision.id == cut.id and not isinstance(cut.channel, tuple)
    same_channels = supervision.channel is None or as_tuple(supervision.channel) == as_tuple(cut.channel)
    return abs(seconds - cut.duration) <= slack and (is_its_own or (abs(start) <= slack and same_channels))


def placed_supervisions(cut: CutManifest) -> Iterator[Placed]:
    """All but those on channels that the cut does not have."""
    for number, track in enumerate(cut.tracks):
        for placed in () if track.mute else placed_supervisions(track.cut):
            times = (time + track.offset for time in (placed.start, placed.end, placed.heard_start, placed.heard_end))
            start, end, heard_start, heard_end = times
            yield Placed(placed.supervision, start, end, heard_start, heard_end, placed.channels, number)
    available = as_tuple(cut.channel)
    for supervision in cut.supervisions:
        wanted = available if supervision.channel is None else as_tuple(supervision.channel)
        if channels := tuple(channel for channel in available if channel in wanted):
            start = supervision.start or 0.0
            end = start + (cut.seconds if supervision.duration is None else supervision.duration)
            own = channels if channels != available else ()
            yield Placed(supervision, start, end, max(start, 0.0), min(end, cut.seconds), own)


def other_speakers(own: Placed, everyone: list[Placed]) -> tuple[int, ...]:
    """The tracks of a mixed cut in which other supervisions sound at the same time."""
    others = (other for other in everyone if other.track is not None and other.track != own.track)
    at_once = (other for other in others if other.heard_start < own.heard_end and own.heard_start < other.heard_end)
    return tuple(sorted({other.track for other in at_once if other.supervision.text and other.track is not None}))


def cover(sightings: list[Placed]) -> bool:
    """Whether these views of one supervision, from several cuts, hold all of it between them."""
    reached, first = 0.0, sightings[0]
    for start, end in sorted((seen.heard_start - seen.start, seen.heard_end - seen.start) for seen in sightings):
        if start > reached + first.slack:
            return False
        reached = max(reached, end)
    return reached >= first.end - first.start - first.slack
