"""One optimiser step."""

import contextlib
import warnings
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from zipa.data.augment import spec_augment
from zipa.data.batches import Batch
from zipa.errors import ZipaError
from zipa.kernels.choice import use_kernels
from zipa.losses.objective import Objective
from zipa.models.device import autocast, keep_freed_memory
from zipa.models.model import PhoneModel
from zipa.models.schedule import REFERENCE_BATCH_SECONDS, Pacer
from zipa.training.config import TrainConfig
from zipa.training.optim import Adam, FlatOptimiser, OptimiserConfig, ScaledAdam, ScaledMuon, learning_rate


def _body(model: PhoneModel) -> list[Tensor]:
    """The parameters that shape the encoder's stream, as opposed to those of the heads."""
    parts = [model.encoder, model.conditioning] if model.conditioning else [model.encoder]
    return [parameter for part in parts for parameter in part.parameters() if parameter.requires_grad]


def _optimiser(model: PhoneModel, config: OptimiserConfig) -> FlatOptimiser:
    front_end = model.encoder.front_end.requires_grad_(config.front_end_scale > 0)
    scales = dict.fromkeys(_body(model), config.encoder_scale)
    scales.update(dict.fromkeys(front_end.parameters(), config.encoder_scale * config.front_end_scale))
    kinds = {"scaled-adam": ScaledAdam, "scaled-muon": ScaledMuon, "adam": Adam}
    return kinds[config.kind](model.parameters(), config.clipping, scales)


class Learner:
    """A model with all that changes it. Nothing here reads a value back from the device."""

    def __init__(
        self, model: PhoneModel, config: TrainConfig, device: torch.device, epoch_seconds: float = 0.0
    ) -> None:
        keep_freed_memory()
        use_kernels()
        self.model, self.config, self.device = model.to(device), config, device
        self.objective = Objective(model, config.loss)
        self.optimiser = _optimiser(model, config.optimiser)
        self._body = _body(model)
        self._forward: nn.Module = self.objective
        self._passes = config.passes(1)
        self._augment_from = max(
            config.augment.start, config.augment.start_epochs * epoch_seconds / config.batch_seconds
        )
        self._autocast = autocast(device, config.precision)
        blocks = model.encoder.blocks()
        self._pacer = Pacer(model, blocks)
        for block in blocks:
            if config.compile:
                # Each width of block needs a graph with its constraints due, and one without.
                torch._dynamo.config.cache_size_limit = max(torch._dynamo.config.cache_size_limit, 4 * len(blocks))
                block.forward = torch.compile(block.forward, fullgraph=True, dynamic=True)
            if config.recompute:
                block.forward = partial(checkpoint, block.forward, use_reentrant=False)

    def join_ranks(self, world_size: int) -> None:
        """From now on, average gradients over all ranks."""
        # With `device_ids`, DDP would move the lengths to the GPU as well.
        self._passes = self.config.passes(world_size)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its successor is not in torch 2.6
            self._forward = nn.parallel.DistributedDataParallel(self.objective, broadcast_buffers=False)

    def rehearse(self, batch: Batch, world_size: int) -> None:
        """Make a pass as it would be late in training, and discard it, so that a lack of memory shows at once."""
        self.model.train()
        self._pacer.advance(0, 0.0)
        try:
            buckets = [torch.empty_like(weights) for weights in self.model.parameters() if world_size > 1]  # as DDP's
            self._pass(batch, float("inf"))
            del buckets
        except (torch.OutOfMemoryError, RuntimeError) as error:
            if not isinstance(error, torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
                raise
            raise ZipaError(
                f"a batch of {len(batch.samples)} cuts does not fit in memory; lower --max-duration from "
                f"{self.config.max_duration:g} (passes are accumulated, so steps stay as large), or set recompute=true"
            ) from None
        self.optimiser.zero_grad()

    def learning_rate(self, audio_seconds: float, share_done: float) -> float:
        return learning_rate(self.config.optimiser, audio_seconds / self.config.batch_seconds, share_done)

    def step(
        self, batches: Sequence[Batch], audio_seconds: float, share_done: float = 0.0
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Learn from this rank's batches, given the audio seen so far and the share of the run that is done.

        Returns the sum of each loss, with the number of `tokens` it is over, and the gradient's norm.
        """
        if not self.model.training:
            self.model.train()
        self._pacer.advance(self.optimiser.steps, self.config.head_start + audio_seconds / REFERENCE_BATCH_SECONDS)
        shared = isinstance(self._forward, nn.parallel.DistributedDataParallel)
        frozen = audio_seconds / self.config.batch_seconds < self.config.optimiser.freeze_encoder
        # DDP needs the same parameters to have gradients in every step, so there they are computed and discarded.
        for parameter in self._body if self.config.optimiser.freeze_encoder and not shared else ():
            parameter.requires_grad_(not frozen)
        sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self.device))
        for number, batch in enumerate(batches, start=1):
            postponed = shared and number < len(batches)
            with self._forward.no_sync() if postponed else contextlib.nullcontext():  # type: ignore[operator]
                losses = self._pass(batch, audio_seconds / self.config.batch_seconds)
            for name, value in (losses | {"tokens": int(batch.label_lengths.sum())}).items():
                sums[name] += batch.weight * value
        if frozen and shared:
            torch._foreach_zero_([parameter.grad for parameter in self._body if parameter.grad is not None])
        # The sum over `batch_seconds` of audio, so that the optimiser's moments hold on any number of ranks.
        scale = self.config.batch_seconds / (self._passes * self.config.max_duration)
        return sums, self.optimiser.step(self.learning_rate(audio_seconds, share_done), scale)

    def _pass(self, batch: Batch, batch_count: float) -> dict[str, Tensor]:
        # Seeding by batch makes masks and dropout the same on whichever rank, and after whatever resumption.
        generators = torch.cuda.default_generators if self.device.type == "cuda" else [torch.default_generator]
        generators[self.device.index or 0].manual_seed(batch.seed)
        waveforms, samples = (x.to(self.device, non_blocking=True) for x in (batch.waveforms, batch.samples))
        features, lengths = self.model.features(waveforms, samples)
        if batch_count >= self._augment_from:
            features = spec_augment(features, lengths, self.config.augment, self.objective.views)
        with self._autocast:
            losses = self._forward(
                features, self.model.features.lengths(batch.samples), batch.labels, batch.label_lengths, batch.spellings
            )
        weights = self.objective.weights(batch_count)
        total = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()
        (batch.weight * total).backward()
        return {name: loss.detach() for name, loss in {"loss": total, **losses}.items()}
