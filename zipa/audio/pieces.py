"""A recording of any length, as overlapping pieces that a model can hear. Only a piece or two is in memory at once."""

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
