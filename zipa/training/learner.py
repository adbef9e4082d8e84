"""One optimiser step."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from zipa.data.batches import Batch
from zipa.errors import ZipaError
from zipa.models.model import PhoneModel
from zipa.models.schedule import REFERENCE_BATCH_SECONDS
from zipa.training.config import TrainConfig
from zipa.training.optim import Adam, FlatOptimiser, ScaledAdam, ScaledMuon, learning_rate
from zipa.training.passes import Passes, Phase, is_out_of_memory
from zipa.training.stored_frames import head_alone

_PROJECTIONS = "projection", "model.feature_projection"
"""The layer after the front end, in an E-Branchformer and in a model of Transformers."""


def _body(model: PhoneModel) -> list[Tensor]:
    """The parameters that shape the encoder's stream, as opposed to those of the heads."""
    parts = [model.encoder, model.conditioning] if model.conditioning else [model.encoder]
    return [parameter for part in parts for parameter in part.parameters() if parameter.requires_grad]


def _optimiser(model: PhoneModel, training: TrainConfig) -> FlatOptimiser:
    config = training.optimiser
    front_end = model.encoder.front_end.requires_grad_(config.front_end_scale > 0)
    if config.freeze_pretrained_front_end and training.pretrained:
        for name, module in model.encoder.named_modules():
            if module is front_end or name in _PROJECTIONS:
                module.requires_grad_(False)
    scales = dict.fromkeys(_body(model), config.encoder_scale)
    scales.update(dict.fromkeys(front_end.parameters(), config.encoder_scale * config.front_end_scale))
    if config.kind == "adam":
        return Adam(model.parameters(), config.clipping, scales, config.adam_beta2)
    kind = ScaledMuon if config.kind == "scaled-muon" else ScaledAdam
    return kind(model.parameters(), config.clipping, scales)


class Learner:
    """A model with all that changes it. Nothing here reads a value back from the device."""

    def __init__(
        self,
        model: PhoneModel,
        config: TrainConfig,
        device: torch.device,
        epoch_seconds: float = 0.0,
        on_stored_frames: bool = False,
    ) -> None:
        self.model, self.config, self.device = model.to(device), config, device
        self.optimiser = _optimiser(model, config)
        self.passes = Passes(head_alone(model) if on_stored_frames else model, config, device)
        self._body = _body(model)
        self._augment_from = max(
            config.augment.start, config.augment.start_epochs * epoch_seconds / config.batch_seconds
        )

    def prepare(self, hardest: list[Batch], run_steps: float) -> None:
        """Before the first step: choose the path, and try the batches that need most memory."""
        try:
            self.passes.prepare(hardest, run_steps)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise ZipaError(
                f"a batch does not fit in memory; lower --max-duration from {self.config.max_duration:g} "
                "(passes are accumulated, so steps stay as large), or set recompute=true"
            ) from None
        self.optimiser.zero_grad()

    def learning_rate(self, audio_seconds: float, share_done: float) -> float:
        return learning_rate(self.config.optimiser, self._batch_count(audio_seconds), share_done)

    def _batch_count(self, audio_seconds: float) -> float:
        return self.optimiser.steps if self.config.schedule_by == "steps" else audio_seconds / self.config.batch_seconds

    def step(
        self, batches: Sequence[Batch], audio_seconds: float, share_done: float = 0.0
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Learn from this rank's batches, if any, given the audio seen so far and the share of the run that is done.

        Returns the sum of each loss, with the number of `tokens` it is over, and the gradient's norm.
        """
        batch_count = self._batch_count(audio_seconds)
        phase = Phase(
            step=self.optimiser.steps,
            regulariser_batches=self.config.head_start + audio_seconds / REFERENCE_BATCH_SECONDS,
            loss_batches=batch_count,
            augmenting=batch_count >= self._augment_from,
        )
        for parameter in self._body if self.config.optimiser.freeze_encoder else ():
            parameter.requires_grad_(batch_count >= self.config.optimiser.freeze_encoder)
        sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self.device))
        for batch in batches:
            losses = self.passes.accumulate(batch, phase)
            for name, value in (losses | {"tokens": int(batch.label_lengths.sum())}).items():
                sums[name] += batch.weight * value
        self.optimiser.sum_over_ranks()
        return sums, self.optimiser.step(self.learning_rate(audio_seconds, share_done), 1.0)
