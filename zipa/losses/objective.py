"""What a model is trained to minimise: a weighted sum of named losses."""

from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.ipa.tokens import BLANK
from zipa.losses.transducer import transducer_losses
from zipa.models.encoder import valid_frames
from zipa.models.model import PhoneModel
from zipa.settings import NonNegative, Positive, Settings, Share


class LossConfig(Settings, frozen=True):
    """The defaults are ZIPA's. Each head's losses count only if the model has that head."""

    ctc: Positive = 1.0
    consistency: NonNegative = 0.15
    """CR-CTC's weight. Above 0, a model with a CTC head sees two masked views of each utterance."""
    intermediate: Share = 0.3
    """The intermediate layers' share of CTC's weight."""
    decoder: Share = 0.7
    """The attention decoder's weight. The CTC losses share the rest."""
    label_smoothing: Share = 0.1
    """For the attention decoder."""
    simple: Positive = 0.5
    """The weight of the transducer's simple loss. The pruned loss has weight 1."""
    warm_up: NonNegative = 2000.0
    """Over this many batches the simple loss falls from weight 1, and the pruned loss rises from 0.1."""
    prune_range: Annotated[int, msgspec.Meta(ge=2)] = 5
    am_scale: Share = 0.1
    lm_scale: Share = 0.25
    back_end: Literal["auto", "k2", "native"] = "auto"

    def __post_init__(self) -> None:
        if self.am_scale + self.lm_scale >= 1:
            raise ValueError("am_scale and lm_scale must add up to less than 1")


class Objective(nn.Module):
    def __init__(self, model: PhoneModel, config: LossConfig) -> None:
        super().__init__()
        self.model, self.config = model, config
        self.views = 2 if model.ctc and config.consistency else 1

    def weights(self, batch_count: float) -> dict[str, float]:
        config = self.config
        # The ranges mean little until the simple joiner has learnt to align.
        warmth = min(batch_count / config.warm_up, 1.0) if config.warm_up else 1.0
        simple, pruned = 1 + warmth * (config.simple - 1), 0.1 + 0.9 * warmth
        ctc = config.ctc * (1 - config.decoder if self.model.decoder else 1)
        inner = config.intermediate if self.model.config.intermediate else 0
        by_ctc = {"ctc": ctc * (1 - inner), "intermediate": ctc * inner, "consistency": config.consistency}
        return by_ctc | {"decoder": config.decoder, "simple": simple, "pruned": pruned}

    def forward(
        self,
        features: Tensor,
        lengths: Tensor,
        labels: Tensor,
        label_lengths: Tensor,
        spellings: tuple[Tensor, Tensor] | None = None,
    ) -> dict[str, Tensor]:
        """Each loss, summed over utterances and averaged over views.

        `features` holds one or two views of the batch, one after the other. The other arguments describe one view,
        and are on the CPU, where CTC can read their lengths without waiting for the device.
        """
        views = len(features) // len(lengths)
        lengths, label_lengths = lengths.repeat(views), label_lengths.repeat(views)
        labels = labels.to(features.device, non_blocking=True).repeat(views, 1)
        frames, frame_lengths, inner = self.model.encode(features, lengths.to(features.device, non_blocking=True))
        losses = {}
        if self.model.ctc:
            log_probs = self.model.ctc_log_probs(frames)
            on_host = self.model.encoder.output_lengths(lengths)
            losses["ctc"] = F.ctc_loss(log_probs.transpose(0, 1), labels, on_host, label_lengths, BLANK, "sum")
            if views == 2:
                losses["consistency"] = consistency_loss(log_probs, frame_lengths)
        if inner:
            targets = (labels, label_lengths)
            if self.model.spelling and spellings:
                targets = (
                    spellings[0].to(features.device, non_blocking=True).repeat(views, 1),
                    spellings[1].repeat(views),
                )
            losses["intermediate"] = _intermediate_loss(inner, self.model.encoder.stage_lengths(lengths), *targets)
        on_device = label_lengths.to(features.device, non_blocking=True)
        if self.model.decoder:
            smoothing = self.config.label_smoothing
            losses["decoder"] = self.model.decoder(frames, frame_lengths, labels, on_device, smoothing)
        if self.model.transducer:
            losses["simple"], losses["pruned"] = self._transducer_losses(frames, frame_lengths, labels, on_device)
        return {name: loss.sum() / views for name, loss in losses.items()}

    def _transducer_losses(
        self, frames: Tensor, lengths: Tensor, labels: Tensor, label_lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        head, config = self.model.transducer, self.config
        assert head
        states = head.decode_labels(labels)

        def join(ranges: Tensor) -> Tensor:
            rows = ranges + states.shape[1] * torch.arange(len(ranges), device=ranges.device)[:, None, None]
            in_range = head.from_decoder(states).flatten(0, 1).index_select(0, rows.flatten())
            return head.join(head.from_encoder(frames)[:, :, None], in_range.view(*ranges.shape, -1))

        am, lm = head.simple_from_encoder(frames), head.simple_from_decoder(states)
        settings = config.prune_range, config.am_scale, config.lm_scale, config.back_end
        return transducer_losses(am, lm, join, labels, lengths, label_lengths, *settings)


def _intermediate_loss(log_probs: list[Tensor], lengths: Tensor, labels: Tensor, label_lengths: Tensor) -> Tensor:
    """The mean over stages. A spelling that is missing, or too long for its frames, counts for nothing."""
    losses = (F.ctc_loss(x.transpose(0, 1), labels, lengths, label_lengths, BLANK, "none", True) for x in log_probs)
    return torch.stack(list(losses)).mean(0) * (label_lengths > 0).to(labels.device, non_blocking=True)


def consistency_loss(log_probs: Tensor, lengths: Tensor) -> Tensor:
    """CR-CTC (Yao et al., arXiv 2410.05101): each view's KL divergence from the other, which is held fixed."""
    other_view = log_probs.detach().roll(len(log_probs) // 2, dims=0)
    divergence = (other_view.exp() * (other_view - log_probs)).sum(-1)
    return (divergence * valid_frames(lengths, log_probs.shape[1])).sum()
