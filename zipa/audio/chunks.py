"""A recording of any length, as overlapping chunks that a model can take. Only a chunk or two is in memory at once."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.cutting import quietest

WHOLE_UP_TO_SECONDS = 40
_SHORTEST_SECONDS, _LONGEST_SECONDS, _CONTEXT_SECONDS = 10, 20, 0.64


class Span(NamedTuple):
    """Where a chunk lies, in samples of its recording."""

    origin: int
    """Where its waveform begins."""
    start: int
    end: int
    """The stretch that is this chunk's own. The rest is context."""
    is_last: bool

    def own(self, hop: int) -> slice:
        """Of the chunk's frames, `hop` samples apart, those that are not context."""
        return slice((self.start - self.origin) // hop, None if self.is_last else (self.end - self.origin) // hop)


class Chunk(NamedTuple):
    waveform: np.ndarray
    span: Span


def chunks_of(blocks: Iterable[np.ndarray], grid: int, whole_seconds: float = WHOLE_UP_TO_SECONDS) -> Iterator[Chunk]:
    """At least one chunk. They are cut at pauses, on multiples of `grid`, so that their frames line up."""
    shortest, longest, context = (
        grid * int(np.ceil(seconds * SAMPLE_RATE / grid))
        for seconds in (_SHORTEST_SECONDS, _LONGEST_SECONDS, _CONTEXT_SECONDS)
    )
    held, origin, start = np.zeros(0, np.float32), 0, 0
    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) > (longest + 4 * context if start else whole_seconds * SAMPLE_RATE):
            end = origin + quietest(held, start - origin + shortest, start - origin + longest, grid)
            yield Chunk(held[: end + context - origin], Span(origin, start, end, is_last=False))
            held, origin, start = held[end - context - origin :], end - context, end
    yield Chunk(held, Span(origin, start, origin + len(held), is_last=True))


def excerpts_of(blocks: Iterable[np.ndarray], spans: Iterable[tuple[float, float]]) -> Iterator[np.ndarray]:
    """The stretch for each span of seconds, in one pass. The spans are in order of their starts."""
    remaining, held = iter(blocks), deque[np.ndarray]()
    origin = reached = 0
    for first, last in ((max(round(seconds * SAMPLE_RATE), 0) for seconds in span) for span in spans):
        while True:
            while held and origin + len(held[0]) <= first:
                origin += len(held.popleft())
            if reached >= last or (block := next(remaining, None)) is None:
                break
            held.append(block)
            reached += len(block)
        yield np.concatenate([np.zeros(0, np.float32), *held])[first - origin : last - origin].copy()
