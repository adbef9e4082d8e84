"""One rank's share of the training data, step by step."""

import itertools
import os
from collections.abc import Generator

import numpy as np
import torch

from zipa.audio import SAMPLE_RATE
from zipa.data.batches import Batch, Batches, Capacity
from zipa.data.held_out import HeldOut
from zipa.data.index import CutIndex
from zipa.data.sampler import BatchIndices, Cursor, Sampler, Step
from zipa.errors import HELD_OUT, ZipaError
from zipa.files import digest
from zipa.ipa.languages import language_code
from zipa.models.model import PhoneModel
from zipa.processes import available_cores
from zipa.report import NAMED_PER_REASON, Report, Tally
from zipa.training.config import TrainConfig
from zipa.training.readability import Readability
from zipa.training.stopping import ignore_stop_signals
from zipa.training.world import World

_NO_CUTS = BatchIndices(np.zeros(0, np.int64), 0)
_OTHER_SEEDS = 1 << 32
_SLACK_SAMPLES = SAMPLE_RATE // 4
"""Audio may be this much longer than its manifest says."""


class Loader:
    def __init__(
        self,
        index: CutIndex,
        model: PhoneModel,
        config: TrainConfig,
        world: World,
        pseudo: bool = False,
        spelling: bytes | None = None,
        held_out: HeldOut | None = None,
        noises: CutIndex | None = None,
    ) -> None:
        self.index, self._world, self._workers = index, world, config.workers
        slowest = min(config.augment.speeds)
        batch_samples = config.max_duration * SAMPLE_RATE * min(slowest, 1)  # slowed audio must still fit
        shortest, longest = (
            config.data.min_seconds * SAMPLE_RATE,
            min(config.data.max_seconds * SAMPLE_RATE, batch_samples),
        )
        self.excluded = Report()
        """The cuts that no epoch holds."""
        self.excluded.merge(index.left_out)
        self._exclude(index.samples < max(shortest, 1), f"shorter than {config.data.min_seconds:g} s")
        self._exclude(index.samples > longest, f"longer than {longest / SAMPLE_RATE:g} s")
        usable = (index.samples >= max(shortest, 1)) & (index.samples <= longest)
        leaks = np.zeros(len(index), bool)
        leaks[held_out.rows_of(index) if held_out else []] = True
        self._exclude(usable & leaks, HELD_OUT)
        usable &= ~leaks
        self._leaks = np.flatnonzero(leaks).tolist()
        if config.data.multilingual_share < 1 and not pseudo:
            english = np.array([language_code(name) == "eng" for name in index.languages])[index.language_ids]
            # Whatever the run's seed, a smaller share is part of a larger one.
            wanted = english | (np.random.default_rng(0).random(len(index)) < config.data.multilingual_share)
            self._exclude(usable & ~wanted, "beyond data.multilingual_share")
            usable &= wanted
        rows = np.flatnonzero(usable)
        if not len(rows):
            raise ZipaError(f"nothing to train on in {index.source}: {self.excluded.summary()}")
        seed = config.seed + pseudo * _OTHER_SEEDS
        weights = index.weights if (index.weights != 1).any() else None
        self.sampler = Sampler(
            rows, index.samples, index.language_ids, batch_samples, seed, config.data.temperature, weights
        )
        self.epoch_seconds = float(index.samples[rows] @ index.weights[rows].astype(np.float64)) / SAMPLE_RATE
        self.readability = Readability(index, len(rows))
        self.passes = config.passes(world.size)

        most_samples = int((index.samples[rows].max() + _SLACK_SAMPLES) / slowest)
        frames = model.output_lengths(torch.arange(most_samples + 1)).numpy()
        capacity = Capacity(frames, bool(model.ctc), 1 if model.ctc else config.loss.prune_range - 1)
        weight = config.pseudo_weight if pseudo else 1.0
        self.batches = Batches(index, model.tokens, capacity, config.augment, noises, weight, spelling)

    def digest(self) -> str:
        """Of the cuts, of those of them that are held out, and of any noise."""
        indexes = filter(None, (self.index, self.batches.noises))
        return digest([(index.content_digest, index.audio_sample.digest) for index in indexes], self._leaks)

    def steps(self, cursor: Cursor) -> Generator[tuple[Step, list[tuple[Batch, Report]]], None, None]:
        """Each step from `cursor` on, with this rank's batches. All ranks get the same number of them."""
        size, on_gpu = self._world.size, self._world.device.type == "cuda"
        planned, ahead = itertools.tee(self.sampler.steps(cursor, size, size * self.passes))
        workers = self._workers
        if workers is None:
            cores = available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if on_gpu else 0
            workers = min(4, max(cores - 1, 0))
        batches = (indices for step in ahead for indices in self._own(step))
        prefetcher = torch.utils.data.DataLoader(
            self.batches, None, sampler=batches, num_workers=workers, collate_fn=_unchanged, pin_memory=on_gpu,
            worker_init_fn=_leave_stopping_to_the_trainer,
        )  # fmt: skip
        loaded = iter(prefetcher)
        try:
            for step in planned:
                yield step, [next(loaded) for _ in self._own(step)]
        finally:
            if workers:  # they ignore SIGTERM, so Python would wait for them at exit
                loaded._shutdown_workers()  # type: ignore[attr-defined]

    def seconds(self, step: Step) -> float:
        return float(sum(self.index.samples[indices.rows].sum() for indices in step.batches)) / SAMPLE_RATE

    def ids(self, step: Step) -> list[str]:
        return [self.index.id(row) for indices in step.batches for row in indices.rows.tolist()]

    def _own(self, step: Step) -> list[BatchIndices]:
        size = self._world.size
        return (step.batches + [_NO_CUTS] * (-len(step.batches) % size))[self._world.rank :: size]

    def _exclude(self, chosen: np.ndarray, reason: str) -> None:
        rows = np.flatnonzero(chosen)
        for row in rows[:NAMED_PER_REASON].tolist():
            self.excluded.drop(self.index.language(row), self.index.id(row), reason)
        counts = np.bincount(self.index.language_ids[rows[NAMED_PER_REASON:]]).tolist()
        rest = {self.index.languages[i]: Tally(n, dropped={reason: n}) for i, n in enumerate(counts) if n}
        self.excluded.merge(Report(rest))


def _unchanged(loaded: object) -> object:
    return loaded


def _leave_stopping_to_the_trainer(_worker: int) -> None:
    """Slurm and terminals signal every process of a job, but the trainer needs its loaders until it has saved."""
    ignore_stop_signals()
