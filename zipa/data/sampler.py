"""Which cuts go in which step, and how ranks share a step.

An epoch is a pure function of its number, the seed and the size of a step, so resuming is a look-up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

_BUCKET_RATIO = 1.1
"""Cuts whose lengths are within this ratio are shuffled together, which wastes about 5% on padding."""


class OldPlace(NamedTuple):
    """How far an epoch had come under 0.3.0 or earlier, which planned passes and not steps."""

    pass_samples: float
    world_size: int
    passes_done: int


class Cursor(NamedTuple):
    """The next step to train on."""

    epoch: int = 0
    step: int = 0
    old_place: OldPlace | None = None
    """If it is set, this epoch holds only the cuts that were left at that place."""


class BatchIndices(NamedTuple):
    """One pass: its rows in the index, and a seed for all that is random about it."""

    rows: np.ndarray
    seed: int


class Step(NamedTuple):
    """The cuts of one optimiser step, for all ranks."""

    rows: np.ndarray
    width: int
    """The samples in the longest cut of their bucket."""
    seed: int
    after: Cursor


class Epoch(NamedTuple):
    rows: np.ndarray
    spans: np.ndarray
    """Each step's start and end among the rows, and its width."""


@dataclass(frozen=True)
class Hardware:
    """How steps are divided. It has no say in which cuts they hold."""

    ranks: int
    pass_samples: float
    """The most samples in a pass, padding included. A longer cut gets a pass of its own."""

    def passes(self, step: Step, rank: int) -> list[BatchIndices]:
        """A rank's share of the step, in passes of even size. A rank without cuts gets one pass that is empty."""
        own = step.rows[rank :: self.ranks]
        most_rows = max(int(self.pass_samples // step.width), 1)
        parts = np.array_split(own, max(-(-len(own) // most_rows), 1))
        return [BatchIndices(rows, step.seed + rank + number * self.ranks) for number, rows in enumerate(parts)]


@dataclass(frozen=True)
class Sampler:
    rows: np.ndarray
    """The rows to train on. `samples` and `languages` are indexed by row."""
    samples: np.ndarray
    languages: np.ndarray
    batch_samples: float
    """The most samples in a step, padding included. A longer cut gets a step of its own."""
    seed: int
    temperature: float = 1.0
    """A language's share of an epoch goes as its hours to the power of 1 / `temperature`."""
    weights: np.ndarray | None = None
    """By row: how many times an epoch holds it, on average. None for once."""

    def steps(self, cursor: Cursor) -> Iterator[Step]:
        """Go on from `cursor` for ever."""
        number, first, old_place = cursor
        if old_place and self._has_the_plan_of(old_place):
            first, old_place = old_place.passes_done + first, None
        while True:
            rows, spans = self._rest_of_epoch(number, old_place) if old_place else self.epoch(number)
            for position in range(first, len(spans)):
                start, end, width = spans[position].tolist()
                after = Cursor(number, position + 1, old_place) if position + 1 < len(spans) else Cursor(number + 1)
                yield Step(rows[start:end], width, self._seed_of(number, position), after)
            number, first, old_place = number + 1, 0, None

    def epoch(self, number: int, group: int = 1) -> Epoch:
        """In training order. `group` neighbours in length come in a row, as they did for the ranks of an `OldPlace`."""
        random = np.random.default_rng([self.seed, number])
        rows, spans = self._pack(random.permutation(self._drawn(random)))
        whole = len(spans) // group
        order = (random.permutation(whole)[:, None] * group + np.arange(group)).ravel()
        return Epoch(rows, np.concatenate([spans[order], spans[whole * group :]]))

    def hardest(self, hardware: Hardware) -> list[BatchIndices]:
        """The passes that need most memory: the one with the longest cuts, and then the one with the most audio."""
        copies = np.bincount(self._drawn(np.random.default_rng([self.seed, 0])), minlength=len(self.samples))
        longest_first = self.rows[np.argsort(-self.samples[self.rows], kind="stable")]
        rows, spans = self._pack(np.repeat(longest_first, copies[longest_first].clip(min=1)))
        _, one_of_each_width = np.unique(-spans[:, 2], return_index=True)
        passes = []
        for start, end, width in spans[sorted({*one_of_each_width.tolist(), len(spans) - 1})].tolist():
            passes.append(hardware.passes(Step(rows[start:end], width, self.seed, Cursor()), rank=0)[0])
        padded = [len(indices.rows) * self.samples[indices.rows[0]] for indices in passes]
        return [passes[number] for number in sorted({0, int(np.argmax(padded))})]

    def _pack(self, rows: np.ndarray) -> Epoch:
        """Order `rows` by bucket, longest first, and cut them into steps."""
        lengths = np.maximum(self.samples[rows], 1)
        buckets = (np.log(self.batch_samples / lengths) / np.log(_BUCKET_RATIO)).astype(np.int16).clip(min=0)
        order = np.argsort(buckets, kind="stable")
        rows, lengths = rows[order], lengths[order]
        spans = [np.zeros((0, 3), np.int64)]
        position = bucket_start = 0
        for bucket_end in np.unique(np.cumsum(np.bincount(buckets))).tolist():
            if position < bucket_end:  # a bucket's last step is filled up from the shorter buckets after it
                width = int(lengths[bucket_start:bucket_end].max())
                size = max(int(self.batch_samples // width), 1)
                starts = np.arange(position, bucket_end, size)
                ends = np.minimum(starts + size, len(rows))
                spans.append(np.stack([starts, ends, np.full_like(starts, width)], axis=1))
                position = int(ends[-1])
            bucket_start = bucket_end
        return Epoch(rows, np.concatenate(spans))

    def _has_the_plan_of(self, place: OldPlace) -> bool:
        is_one_pass = place.world_size == 1 and place.pass_samples == self.batch_samples
        return is_one_pass and self.samples[self.rows].max() <= place.pass_samples

    def _rest_of_epoch(self, number: int, place: OldPlace) -> Epoch:
        """The cuts that the old plan had yet to reach, and those that were too long for its passes."""
        fitted = self.samples[self.rows] <= place.pass_samples
        old = replace(self, rows=self.rows[fitted], batch_samples=place.pass_samples)
        rows, spans = old.epoch(number, place.world_size)
        left = [rows[start:end] for start, end, _ in spans[place.passes_done :].tolist()]
        rest = replace(self, rows=np.concatenate([*left, self.rows[~fitted]]), temperature=1.0, weights=None)
        return rest.epoch(number)

    def _drawn(self, random: np.random.Generator) -> np.ndarray:
        return self._balanced(self._weighted(random), random)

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

    def _seed_of(self, epoch: int, step: int) -> int:
        return int(np.random.SeedSequence([self.seed, epoch, step]).generate_state(1, np.uint64)[0] >> np.uint64(1))
