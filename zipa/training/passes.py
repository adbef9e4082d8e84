"""The forward and backward pass of one batch, on the fastest path that gives the plain model's results."""

import gc
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from msgspec.structs import replace
from torch import Tensor

from zipa.acceleration.comparison import Results, disagreement, sampled
from zipa.acceleration.gpu import attention_without_planning
from zipa.audio import SAMPLE_RATE
from zipa.audio.features import HOP
from zipa.console import log
from zipa.data.augment import spec_augment
from zipa.data.batches import Batch, collate
from zipa.errors import ZipaError, first_words
from zipa.ipa.tokens import BLANK
from zipa.models.device import autocast, keep_freed_memory
from zipa.models.encoder import valid_frames
from zipa.models.frozen import Head
from zipa.models.model import PhoneModel
from zipa.models.schedule import Periodic, Scheduler
from zipa.training.config import TrainConfig
from zipa.training.paths import Path, fast_paths, plain_path

_TRIAL_SHARES = (1.0, 0.8, 0.55)
_TRIAL_SAMPLES = {"cpu": 128 * HOP, "cuda": 1024 * HOP}
"""Short, because the plain model needs more memory. No path rounds these shapes, so all draw the same masks."""
_RUNS_TO_REPLAY = 3
"""A compiled block is first run as it is, then recorded as a CUDA graph, and only then replayed."""


class Phase(NamedTuple):
    """What a pass needs to know of how far training has come."""

    step: int
    """Decides which blocks' constraints act."""
    regulariser_batches: float
    """For the curves inside the model."""
    loss_batches: float
    """For the warm-up of the losses' weights."""
    augmenting: bool


_LATE = Phase(step=0, regulariser_batches=1e6, loss_batches=1e6, augmenting=True)


class Passes:
    """Each parameter that learns must have a `grad` to add to."""

    def __init__(self, model: PhoneModel, config: TrainConfig, device: torch.device) -> None:
        keep_freed_memory()
        self._model, self._config, self._device = model, config, device
        self._scheduler = Scheduler(model)
        self.path = self._plain = plain_path(model, config)

    def prepare(self, hardest: list[Batch], run_steps: float) -> None:
        """Choose the path. The hardest batches are run on it, so that a lack of memory shows at once."""
        if isinstance(self._model.encoder, Head):  # over stored frames, which is the fast path
            self._rehearse(self._plain, hardest)
            return
        forced = self._config.fast_path
        hardest = hardest or [_noise()]
        for path in fast_paths(self._model, self._config, self._device, run_steps) if forced is not False else ():
            if fault := self._try(path, hardest):
                if forced:
                    raise ZipaError(f"{path.name} cannot be used: {fault}; leave fast_path unset")
                log.warning("not using %s: %s", path.name, fault)
                self._release(path)
                continue
            self.path = path
            why = "as fast_path asks" if forced else "which gave the plain model's losses and gradients"
            log.info("training with %s, %s", path.name, why)
            return
        log.info("training with the plain model%s", ", as fast_path asks" if forced is False else "")
        self._rehearse(self._plain, hardest)

    def accumulate(self, batch: Batch, phase: Phase) -> dict[str, Tensor]:
        """Add the batch's gradient, times its weight, to each parameter's `grad`. Returns its summed losses."""
        path = self.path
        path.turns.advance(phase.step)
        try:
            return self._run(path, batch, phase, self._config.precision)
        except Exception as error:  # a new shape is recorded, or even compiled, when it first comes
            if not path.compiled or self._config.fast_path:
                raise
            log.warning("going on with the plain model, because %s failed: %s", path.name, first_words(error))
        # The batches were only tried on the compiled path, which needs less memory.
        self.path = plain_path(self._model, replace(self._config, recompute=True))
        self._release(path)
        return self.accumulate(batch, phase)

    def compare(self, path: Path, batch: Batch) -> str | None:
        """How a path's losses or gradients differ from the plain model's, on a part of `batch`. None if they agree."""
        trial, precision = self._trial(batch), self._config.precision
        is_rounded = autocast(self._device, precision)._enabled
        for due in (True, False) if path.turns.periodic else (False,):
            for _ in range(_RUNS_TO_REPLAY if path.compiled else 1):
                fast = self._results(path, trial, due, precision)
            plain = self._results(self._plain, trial, due, precision)
            exact = self._results(self._plain, trial, due, "fp32") if is_rounded else plain
            if fault := disagreement(fast, plain, exact):
                return fault
        return None

    def _try(self, path: Path, hardest: list[Batch]) -> str | None:
        if path.compiled:
            log.info("trying %s; compiling takes some minutes", path.name)
        try:
            self._rehearse(path, hardest)  # first, because kernels are tuned for the first shape that they get
            return None if self._config.fast_path else self.compare(path, hardest[0])
        except Exception as error:  # compiling needs much of the machine, and fails in many ways
            if is_out_of_memory(error) and not path.compiled:
                raise
            return first_words(error)

    def _rehearse(self, path: Path, hardest: list[Batch]) -> None:
        for batch in hardest:
            for step in range(Periodic.PERIOD if path.compiled else 1):
                path.turns.advance(step)
                self._run(path, batch, _LATE, self._config.precision)

    def _release(self, path: Path) -> None:
        if path.compiled:
            torch.compiler.reset()
            gc.collect()
            torch.cuda.empty_cache()

    def _trial(self, batch: Batch) -> Batch:
        """A few short cuts of uneven lengths, with labels that fit them."""
        width = _TRIAL_SAMPLES[self._device.type]
        rows = torch.arange(len(_TRIAL_SHARES)) % len(batch.samples)
        samples = (torch.tensor(_TRIAL_SHARES) * width).long().minimum(batch.samples[rows])
        waveforms = F.pad(batch.waveforms[rows], (0, width - batch.waveforms.shape[1])) * valid_frames(samples, width)
        label_lengths = batch.label_lengths[rows].minimum(self._model.output_lengths(samples) // 3).clamp(min=1)
        labels = batch.labels[rows].where(valid_frames(label_lengths, batch.labels.shape[1]), BLANK)
        spellings = batch.spellings and (batch.spellings[0][rows], batch.spellings[1][rows].minimum(label_lengths))
        return Batch(waveforms, samples, labels, label_lengths, batch.seed, spellings=spellings)

    def _results(self, path: Path, batch: Batch, due: bool, precision: str) -> Results:
        gradients = {name: x.grad for name, x in self._model.named_parameters() if x.grad is not None}
        torch._foreach_zero_(list(gradients.values()))
        path.turns.set_all(due)
        losses = self._run(path, batch, _LATE, precision)
        results = {f"the {name} loss": loss for name, loss in losses.items() if name != "loss"}
        return results | sampled(gradients)

    def _run(self, path: Path, batch: Batch, phase: Phase, precision: str) -> dict[str, Tensor]:
        extractor, device = self._model.features, self._device
        self._scheduler.advance(phase.regulariser_batches)
        # Seeding by batch makes masks and dropout the same on whichever rank, and after whatever resumption.
        generators = torch.cuda.default_generators if device.type == "cuda" else [torch.default_generator]
        generators[device.index or 0].manual_seed(batch.seed)
        waveforms, samples = (x.to(device, non_blocking=True) for x in (batch.waveforms, batch.samples))
        features, lengths = extractor(waveforms, samples)
        if phase.augmenting:
            features = spec_augment(features, lengths, self._config.augment, path.objective.views)
        weights = path.objective.weights(phase.loss_batches)
        with attention_without_planning(device):
            with autocast(device, precision):
                losses = path.objective(
                    features, extractor.lengths(batch.samples), batch.labels, batch.label_lengths, batch.spellings
                )
            total = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()
            path.backward(batch.weight * total)
        return {name: loss.detach() for name, loss in {"loss": total, **losses}.items()}


def _noise() -> Batch:
    """For when none of the hardest cuts can be used."""
    return collate([np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)], [[BLANK + 1]])


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)
