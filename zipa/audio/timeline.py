"""Putting decoded audio at the times at which a player would play it."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

_TOLERANCE_SECONDS = 0.03
_LOOK_AHEAD_SECONDS = 1.0
"""Timestamps jitter. Audio moves only if all of them for this long say that it is out of place."""
_LAST_TOLERANCE_SECONDS = 0.2
"""At the end of a file, where too few timestamps are left to say so."""
_LONGEST_OVERLAP_SECONDS = 1.0
"""Timestamps that go back further have started again, as they do where two files have been joined."""
_MOST_SILENCE_SECONDS, _MORE_SILENCE_PER_SECOND = 3600, 10
"""What gaps may add up to: so much, and more for each second of sound. This bounds the work that a small file makes."""


class Frame(NamedTuple):
    samples: np.ndarray
    """(channel, sample)"""
    rate: int
    time: float | None = None
    """Its timestamp, in seconds."""

    @property
    def length(self) -> int:
        return self.samples.shape[1]

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    def part(self, first: int, last: int | None = None) -> "Frame":
        return Frame(self.samples[:, first:last], self.rate)

    def silence(self, length: int) -> "Frame":
        """With the same rate and channels."""
        return Frame(np.zeros((len(self.samples), length), np.float32), self.rate)


class Timeline:
    """Fills gaps between timestamps with silence, and drops audio that overlaps what came before."""

    def __init__(self, origin: float | None) -> None:
        """`origin` is the timestamp that a player shows as 0. By default it is that of the first frame."""
        self._origin = origin
        self._position = 0.0
        self._silence = 0.0
        self.lead_in = 0.0
        """The seconds of silence before the first frame."""
        self.skipped = 0.0
        """The seconds of gaps that were too long to fill."""

    def placed(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Frames that follow one another from time 0."""
        is_in_place = False
        for number, coming in enumerate(_looking_ahead(frames)):
            frame = coming[0]
            delay = self._delay(coming, _TOLERANCE_SECONDS if is_in_place else 0)
            if delay > 0:
                yield from self._filled(delay, frame)
            elif delay < 0:
                frame = frame.part(round(-delay * frame.rate))
            if not number:
                self.lead_in = self._position + self.skipped
            self._position += frame.seconds
            is_in_place = frame.length > 0
            yield frame

    def _delay(self, coming: deque[Frame], tolerance: float) -> float:
        """By how much the first of these frames has to move. Where that is absurd, the origin moves instead."""
        if (time := coming[0].time) is None:
            return 0.0
        if self._origin is None:
            self._origin = time - self._position
        expected = self._origin + self._position
        delay = time - expected
        if abs(delay) <= tolerance:
            return 0.0
        if tolerance and sum(frame.seconds for frame in coming) < _LOOK_AHEAD_SECONDS:
            tolerance = _LAST_TOLERANCE_SECONDS
        delays = list(_delays(coming, expected))
        if not (min(delays) > tolerance or max(delays) < -tolerance):
            return 0.0
        least = min(delays, key=abs)
        if abs(delay - least) > 2 * _LONGEST_OVERLAP_SECONDS:  # this timestamp alone is wild
            delay = least
        allowed = _MOST_SILENCE_SECONDS + _MORE_SILENCE_PER_SECOND * (self._position - self._silence) - self._silence
        if -_LONGEST_OVERLAP_SECONDS <= delay <= allowed:
            return delay
        self._origin += delay
        self.skipped += max(delay, 0)
        return 0.0

    def _filled(self, seconds: float, like: Frame) -> Iterator[Frame]:
        length = round(seconds * like.rate)
        self._position += length / like.rate
        self._silence += length / like.rate
        for done in range(0, length, like.rate):
            yield like.silence(min(like.rate, length - done))


def within(frames: Iterable[Frame], start: float, end: float) -> Iterator[Frame]:
    """What lies between two times, of frames that follow one another from time 0."""
    for rate, alike in itertools.groupby(frames, lambda frame: frame.rate):
        first = max(round(start * rate), 0)
        last = first + round(min(end - max(start, 0), 1e9) * rate)
        position = 0
        for frame in alike:
            if position + frame.length > first:
                yield frame.part(max(first - position, 0), max(last - position, 0))
            position += frame.length
            if position >= last:
                return
        start, end = start - position / rate, end - position / rate


def _looking_ahead(frames: Iterable[Frame]) -> Iterator[deque[Frame]]:
    """Each frame, followed by those of the next `_LOOK_AHEAD_SECONDS`."""
    coming: deque[Frame] = deque()
    seconds = 0.0
    for frame in frames:
        coming.append(frame)
        seconds += frame.seconds
        while seconds - coming[0].seconds > _LOOK_AHEAD_SECONDS:
            yield coming
            seconds -= coming.popleft().seconds
    while coming:
        yield coming
        coming.popleft()


def _delays(frames: Iterable[Frame], expected: float) -> Iterator[float]:
    """How much later each frame's timestamp is than if the frames followed one another from `expected`."""
    for frame in frames:
        if frame.time is not None:
            yield frame.time - expected
        expected += frame.seconds
