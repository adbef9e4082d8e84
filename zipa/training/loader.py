"""One rank's share of the training data, step by step."""

import itertools
import math
import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
import torch

from zipa.audio import SAMPLE_RATE
from zipa.data.batches import Batch, Batches, Capacity, LabelLimits, Loaded
from zipa.data.held_out import HeldOut
from zipa.data.index import CutIndex
from zipa.data.sampler import Cursor, Hardware, Sampler, Step
from zipa.errors import UNREADABLE
from zipa.files import digest
from zipa.models.model import PhoneModel
from zipa.threads import available_cores
from zipa.training.config import TrainConfig
from zipa.training.prefetch import prefetched
from zipa.training.readability import Readability
from zipa.training.selection import Selection
from zipa.training.world import World

_OTHER_SEEDS = 1 << 32
_SLACK_SAMPLES = SAMPLE_RATE // 4
"""Audio may be this much longer than its manifest says."""


class Share(NamedTuple):
    """A step, and this rank's passes of it."""

    step: Step
    passes: list[Loaded]

    def unreadable(self) -> dict[str, str]:
        """By cut, what is wrong with its audio."""
        faults = (loaded.report.dropped_items.get(UNREADABLE, {}) for loaded in self.passes)
        return {name: fault for found in faults for name, fault in found.items()}


def pass_samples(config: TrainConfig) -> float:
    """As the index counts them. They must still fit in `max_duration` once they are slowed down."""
    return config.max_duration * SAMPLE_RATE * min(*config.augment.speeds, 1)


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
        data = config.data
        selection = Selection(index, data, held_out, pseudo)
        rows, self.excluded, self._leaks = selection.rows, selection.excluded, selection.leaks
        seed = config.seed + pseudo * _OTHER_SEEDS
        weights = index.weights if (index.weights != 1).any() else None
        batch_samples = config.batch_seconds * SAMPLE_RATE
        self.sampler = Sampler(rows, index.samples, index.language_ids, batch_samples, seed, data.temperature, weights)
        self._hardware = Hardware(world.size, pass_samples(config))
        self.passes = math.ceil(batch_samples / (world.size * self._hardware.pass_samples))
        """About how many each rank makes in a step."""
        self.epoch_seconds = float(index.samples[rows] @ index.weights[rows].astype(np.float64)) / SAMPLE_RATE
        self.readability = Readability(index, len(rows))

        most_samples = int(config.augment.longest(index.samples[rows].max() + _SLACK_SAMPLES))
        frames = model.output_lengths(torch.arange(most_samples + 1)).numpy()
        capacity = Capacity(frames, bool(model.ctc), 1 if model.ctc else config.loss.prune_range - 1)
        token_rate = data.max_pseudo_tokens_per_second if pseudo else data.max_tokens_per_second
        limits = LabelLimits(data.min_tokens, data.max_tokens, token_rate)
        weight = config.pseudo_weight if pseudo else 1.0
        self.batches = Batches(index, model.tokens, capacity, config.augment, noises, weight, spelling, limits)

    def digest(self) -> str:
        """Of the cuts, of those of them that are held out, and of any noise."""
        indexes = filter(None, (self.index, self.batches.noises))
        return digest([(index.content_digest, index.audio_sample.digest) for index in indexes], self._leaks.tolist())

    def steps(self, cursor: Cursor) -> Generator[Share, None, None]:
        """Each step from `cursor` on. Raises `WorkerKilled` if the workers keep dying."""
        divided = ((step, self._hardware.passes(step, self._world.rank)) for step in self.sampler.steps(cursor))
        planned, ahead = itertools.tee(divided)
        wanted = (indices for _, passes in ahead for indices in passes)
        on_gpu = self._world.device.type == "cuda"
        workers = self._workers
        if workers is None:
            cores = available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if on_gpu else 0
            workers = min(4, max(cores - 1, 0))
        with closing(prefetched(self.batches, wanted, workers, pin_memory=on_gpu)) as loaded:
            for step, passes in planned:
                yield Share(step, [next(loaded) for _ in passes])

    def hardest(self) -> list[Batch]:
        """The passes that need most memory on any rank, at the slowest speed."""
        augment = self.batches.augment
        slowed = replace(self.batches, augment=msgspec.structs.replace(augment, speeds=(min(augment.speeds),)))
        batches = (slowed[indices].batch for indices in self.sampler.hardest(self._hardware))
        return [batch for batch in batches if batch]

    def seconds(self, step: Step) -> float:
        return float(self.index.samples[step.rows].sum()) / SAMPLE_RATE

    def ids(self, step: Step) -> list[str]:
        return [self.index.id(row) for row in step.rows.tolist()]
