"""A recording of any length, as overlapping pieces that a model can hear. Only a piece or two is in memory at once."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.cutting import quietest

WHOLE_UP_TO_SECONDS = 40
_SHORTEST_SECONDS, _LONGEST_SECONDS, _CONTEXT_SECONDS = 10, 20, 0.64


class Piece(NamedTuple):
    """Positions are samples of the recording."""

    waveform: np.ndarray
    origin: int
    """Where `waveform` begins."""
    start: int
    end: int
    """The stretch that is this piece's own. The rest is context."""
    last: bool

    def own(self, hop: int) -> slice:
        """Of the piece's frames, `hop` samples apart, those that are not context."""
        return slice((self.start - self.origin) // hop, None if self.last else (self.end - self.origin) // hop)


def pieces_of(blocks: Iterable[np.ndarray], grid: int) -> Iterator[Piece]:
    """At least one piece. They are cut at pauses, on multiples of `grid`, so that their frames line up."""
    shortest, longest, context = (
        grid * int(np.ceil(seconds * SAMPLE_RATE / grid))
        for seconds in (_SHORTEST_SECONDS, _LONGEST_SECONDS, _CONTEXT_SECONDS)
    )
    held, origin, start = np.zeros(0, np.float32), 0, 0
    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) > (longest + 4 * context if start else WHOLE_UP_TO_SECONDS * SAMPLE_RATE):
            end = origin + quietest(held, start - origin + shortest, start - origin + longest, grid)
            yield Piece(held[: end + context - origin], origin, start, end, False)
            held, origin, start = held[end - context - origin :], end - context, end
    yield Piece(held, origin, start, origin + len(held), True)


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
