"""The forward and backward pass of one batch."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from zipa.data.augment import spec_augment
from zipa.data.batches import Batch
from zipa.kernels.choice import use_kernels
from zipa.losses.objective import Objective
from zipa.models.device import autocast, keep_freed_memory
from zipa.models.model import PhoneModel
from zipa.models.schedule import Pacer
from zipa.training.config import TrainConfig


class Phase(NamedTuple):
    """What a pass needs to know of how far training has come."""

    step: int
    """Decides which blocks' constraints act."""
    regulariser_batches: float
    """For the curves inside the model."""
    loss_batches: float
    """For the warm-up of the losses' weights."""
    augmenting: bool


class Passes:
    def __init__(self, model: PhoneModel, config: TrainConfig, device: torch.device) -> None:
        keep_freed_memory()
        use_kernels()
        self._model, self._config, self._device = model, config, device
        self._objective = Objective(model, config.loss)
        blocks = model.encoder.blocks()
        self._pacer = Pacer(model, blocks)
        for block in blocks:
            if config.compile:
                torch._dynamo.config.cache_size_limit = max(torch._dynamo.config.cache_size_limit, 4 * len(blocks))
                block.forward = torch.compile(block.forward, fullgraph=True, dynamic=True)
            if config.recompute:
                block.forward = partial(checkpoint, block.forward, use_reentrant=False)

    def prepare(self, hardest: list[Batch], steps_left: float) -> None:
        """Before step 1, make passes as they would be late in training, so that a lack of memory shows at once."""
        for batch in hardest:
            self.accumulate(batch, Phase(0, 0.0, float("inf"), True))

    def accumulate(self, batch: Batch, phase: Phase) -> dict[str, Tensor]:
        """Add the batch's gradient, times its weight, to each parameter's `grad`. Returns its summed losses."""
        model, device = self._model, self._device
        if not model.training:
            model.train()
        self._pacer.advance(phase.step, phase.regulariser_batches)
        # Seeding by batch makes masks and dropout the same on whichever rank, and after whatever resumption.
        generators = torch.cuda.default_generators if device.type == "cuda" else [torch.default_generator]
        generators[device.index or 0].manual_seed(batch.seed)
        waveforms, samples = (x.to(device, non_blocking=True) for x in (batch.waveforms, batch.samples))
        features, lengths = model.features(waveforms, samples)
        if phase.augmenting:
            features = spec_augment(features, lengths, self._config.augment, self._objective.views)
        with autocast(device, self._config.precision):
            losses = self._objective(
                features, model.features.lengths(batch.samples), batch.labels, batch.label_lengths, batch.spellings
            )
        weights = self._objective.weights(phase.loss_batches)
        total = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()
        (batch.weight * total).backward()
        return {name: loss.detach() for name, loss in {"loss": total, **losses}.items()}
