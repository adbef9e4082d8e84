"""Sorting chunks into batches of like length."""

from collections.abc import Iterator, Sequence

from zipa.audio import SAMPLE_RATE
from zipa.backends.base import Batching


def strictest(wishes: Sequence[Batching]) -> Batching:
    """Batches that suit several back ends at once."""
    return Batching(*map(min, zip(*wishes, strict=True)))


def is_worth_lanes(lengths: Sequence[int], lanes: int) -> bool:
    """A core with a batch of its own never waits for the others, but one long chunk is done sooner by all of them.

    All the cores together run a batch about as much faster as the square root of their number.
    """
    return sum(lengths) > max(lengths, default=0) * lanes**0.5


def batches(lengths: Sequence[int], batching: Batching, at_least: int = 1) -> Iterator[list[int]]:
    """Positions in `lengths`, longest first. Batches are made smaller if there would be fewer than `at_least`."""
    budget = batching.seconds * SAMPLE_RATE
    if at_least > 1 and lengths:
        budget = min(budget, sum(lengths) / at_least + min(lengths) / 2)
    batch: list[int] = []
    padding = 0
    for i in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch:
            width = lengths[batch[0]]
            padding += width - lengths[i]
            if (len(batch) + 1) * width > budget or padding > batching.most_padding * budget:
                yield batch
                batch, padding = [], 0
        batch.append(i)
    if batch:
        yield batch
