"""Which cuts go in which batch. An epoch is a pure function of its number and the seed, so resuming is a look-up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_BUCKET_RATIO = 1.1
"""Cuts whose lengths are within this ratio are shuffled together, which wastes about 5% on padding."""


class Cursor(NamedTuple):
    """The next batch to train on."""

    epoch: int
    batch: int
    group: int
    """How many batches of like lengths come in a row in this epoch: the world size when it began."""


class BatchIndices(NamedTuple):
    """One batch: its rows in the index, and a seed for all that is random about it."""

    rows: np.ndarray
    seed: int


class Step(NamedTuple):
    batches: list[BatchIndices]
    """The batches of one optimiser step, for all ranks. An epoch's last step may have fewer than the others."""
    after: Cursor


@dataclass(frozen=True)
class Sampler:
    rows: np.ndarray
    """The rows to train on. `samples` and `languages` are indexed by row."""
    samples: np.ndarray
    languages: np.ndarray
    batch_samples: float
    """The most samples in a batch, padding included."""
    seed: int
    temperature: float = 1.0
    """A language's share of an epoch goes as its hours to the power of 1 / `temperature`."""
    weights: np.ndarray | None = None
    """By row: how many times an epoch holds it, on average. None for once."""

    def steps(self, cursor: Cursor, world_size: int, batches_per_step: int) -> Iterator[Step]:
        """Go on from `cursor` for ever."""
        epoch, first, group = cursor
        while True:
            rows, spans = self.epoch(epoch, group)
            for start in range(first, len(spans), batches_per_step):
                end = min(start + batches_per_step, len(spans))
                batches = [BatchIndices(rows[slice(*spans[i])], self._seed_of(epoch, i)) for i in range(start, end)]
                yield Step(batches, Cursor(epoch, end, group) if end < len(spans) else Cursor(epoch + 1, 0, world_size))
            epoch, first, group = epoch + 1, 0, world_size

    def epoch(self, number: int, group: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and each batch's (start, end) among them, in training order."""
        random = np.random.default_rng([self.seed, number])
        rows, spans = self._pack(random.permutation(self._balanced(self._weighted(random), random)))
        # Ranks wait for the slowest, so batches that run side by side are neighbours in length.
        whole = len(spans) // group
        order = (random.permutation(whole)[:, None] * group + np.arange(group)).ravel()
        return rows, np.concatenate([spans[order], spans[whole * group :]])

    def hardest(self) -> list[BatchIndices]:
        """The batches that need most memory: the one with the longest cuts, and the one with the most audio."""
        rows, spans = self._pack(self.rows[np.argsort(-self.samples[self.rows], kind="stable")])
        padded = self.samples[rows[spans[:, 0]]] * (spans[:, 1] - spans[:, 0])
        return [BatchIndices(rows[slice(*spans[i])], self.seed) for i in sorted({0, int(padded.argmax())})]

    def _pack(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Order `rows` by bucket, longest first, and cut them into batches."""
        lengths = np.maximum(self.samples[rows], 1)
        buckets = (np.log(self.batch_samples / lengths) / np.log(_BUCKET_RATIO)).astype(np.int16)
        order = np.argsort(buckets, kind="stable")
        rows, lengths = rows[order], lengths[order]
        starts: list[np.ndarray] = []
        position = bucket_start = 0
        for bucket_end in np.unique(np.cumsum(np.bincount(buckets))).tolist():
            if position < bucket_end:  # a bucket's last batch is filled up from the shorter buckets after it
                size = int(self.batch_samples // lengths[bucket_start:bucket_end].max())
                starts.append(np.arange(position, bucket_end, size))
                position = int(starts[-1][-1]) + size
            bucket_start = bucket_end
        edges = np.concatenate([*starts, [len(rows)]])
        return rows, np.stack([edges[:-1], edges[1:]], axis=1)

    def _weighted(self, random: np.random.Generator) -> np.ndarray:
        if self.weights is None:
            return self.rows
        rows = random.permutation(self.rows)
        # Rounding the running total gives each row its whole number of copies, and shares out the rest evenly.
        totals = np.ceil(np.cumsum(self.weights[rows], dtype=np.float64) - 1e-6).astype(np.int64)
        return np.repeat(rows, np.diff(totals.clip(min=1), prepend=0))

    def _balanced(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if self.temperature == 1:
            return rows
        languages = self.languages[rows]
        amounts = np.bincount(languages, self.samples[rows])
        shares = (amounts / amounts.max()) ** (1 / self.temperature)
        by_language = np.split(rows[np.argsort(languages, kind="stable")], np.cumsum(np.bincount(languages))[:-1])
        # No cut is repeated before all the others of its language have been used.
        return np.concatenate(
            [
                np.resize(random.permutation(own), max(1, round(len(own) * share / shares.sum() * amounts.sum() / n)))
                for own, share, n in zip(by_language, shares, amounts, strict=True)
                if n
            ]
        )

    def _seed_of(self, epoch: int, batch: int) -> int:
        return int(np.random.SeedSequence([self.seed, epoch, batch]).generate_state(1, np.uint64)[0] >> np.uint64(1))
