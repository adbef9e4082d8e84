"""A small head that learns, over chosen stages of an encoder that does not."""

from collections.abc import Iterable
from typing import Any, Self

import msgspec
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.audio import SAMPLE_RATE
from zipa.audio.torch_features import Waveform, pad_waveforms
from zipa.errors import ZipaError
from zipa.models.bases import BaseConfig, base_encoder
from zipa.models.convolution import Depthwise1d
from zipa.models.encoder import Encoder, Tap, valid_frames
from zipa.models.intermediate import InnerCtc
from zipa.models.whisper import WhisperConfig
from zipa.settings import Count, Settings, Share, Whole

_LEAST_SPREAD = 0.05


class FrozenConfig(Settings, frozen=True, tag="frozen", tag_field="kind"):
    stages: tuple[Count, ...] = (4, 6, 8)
    """Those of the frozen encoder that the head reads, counted from 1."""
    layers: Count = 1
    dim: Count = 256
    feedforward_dim: Count = 512
    kernel: Count = 3
    channel_dropout: Share = 0.4
    frame_dropout: Share = 0.15
    """The shares of the frozen channels, and of the frames, that an utterance loses in training."""

    # The rest is set from `pretrained`, or from the model that a run starts from.
    base: BaseConfig = msgspec.field(default_factory=WhisperConfig)
    origin: str = ""
    """The base's id on the hub. If it has one, a saved model leaves its weights out."""
    digest: str = ""
    """Of those weights."""
    residual: bool = False
    """The head also reads the base's output, and adds to it. So a trained model's heads still fit."""
    conditioned_after: tuple[Count, ...] = ()
    conditioning_units: Whole = 0
    """For a base that was trained with self-conditioning."""

    def __post_init__(self) -> None:
        if self.kernel % 2 == 0:
            raise ValueError("kernel must be odd")
        if list(self.stages) != sorted(set(self.stages)) or not (self.stages or self.residual):
            raise ValueError("stages needs one or more numbers, in rising order")


class Base(nn.Module):
    """Gives the frames that the head reads: each chosen stage, normalised, and then any output that it adds to."""

    def __init__(self, config: FrozenConfig) -> None:
        super().__init__()
        self.config, self.encoder = config, base_encoder(config.base)
        stage_dims, dim, units = self.encoder.stage_dims, self.encoder.output_dim, config.conditioning_units
        if max(config.stages, default=0) > len(stage_dims):
            raise ZipaError(f"model.encoder.stages goes past the frozen encoder's last, which is {len(stage_dims)}")
        self.predictor = nn.Linear(dim, units) if units else None
        self.conditioning = nn.Linear(units, dim) if units else None
        self.width = sum(stage_dims[stage - 1] for stage in config.stages) + dim * config.residual
        probe = torch.tensor(SAMPLE_RATE, device="cpu")
        self.stride = round(int(self.encoder.stage_lengths(probe)) / int(self.encoder.output_lengths(probe)))
        """How many frames of a stage there are to one of the output."""
        self.requires_grad_(False).eval()

    @property
    def inner_ctc(self) -> InnerCtc | None:
        return InnerCtc(self.config.conditioned_after, self.predictor, self.conditioning) if self.predictor else None

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        inner, parts = self.inner_ctc, []

        def tap(stage: int, x: Tensor, _lengths: Tensor) -> Tensor:
            if inner and stage in inner.after:
                x = inner.conditioned(x, inner.log_probs(x))
            if stage in self.config.stages:
                parts.append(F.layer_norm(x[:, :: self.stride], [self.encoder.stage_dims[stage - 1]]))
            return x

        output, lengths = self.encoder(features, lengths, tap)
        return torch.cat([*parts, output] if self.config.residual else parts, dim=-1), lengths


class Block(nn.Module):
    """A convolution over time and then a feed-forward layer, as in ConvNeXt (Liu et al., arXiv 2201.03545)."""

    def __init__(self, config: FrozenConfig) -> None:
        super().__init__()
        self.mix, self.norm = Depthwise1d(config.dim, config.kernel), nn.LayerNorm(config.dim)
        self.widen = nn.Linear(config.dim, config.feedforward_dim)
        self.narrow = nn.Linear(config.feedforward_dim, config.dim)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return x + self.narrow(F.gelu(self.widen(self.norm(self.mix(x * valid)))))


class Head(Encoder):
    """An encoder in its own right, whose input is the frames of a `Base`. Its stages are its blocks."""

    centre: Tensor
    scale: Tensor

    def __init__(self, config: FrozenConfig, base: Base) -> None:
        super().__init__()
        self.features, self.front_end = Waveform(normalise=False), nn.Identity()
        self.frame_samples, self.period_samples = base.encoder.frame_samples, base.encoder.period_samples
        self.first_frame_seconds = base.encoder.first_frame_seconds
        self.output_dim = base.encoder.output_dim if config.residual else config.dim
        self.stage_dims = (config.dim,) * config.layers
        self.register_buffer("centre", torch.zeros(base.width))
        self.register_buffer("scale", torch.ones(base.width))
        self.channel_dropout, self.frame_dropout = nn.Dropout(config.channel_dropout), config.frame_dropout
        self.projection = nn.Linear(base.width, config.dim)
        self.layers = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.dim)
        self.correction = nn.Linear(config.dim, self.output_dim) if config.residual else None
        for parameter in self.correction.parameters() if self.correction else ():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, lengths: Tensor, tap: Tap | None = None) -> tuple[Tensor, Tensor]:
        valid = valid_frames(lengths, features.shape[1])[..., None]
        scales = self.channel_dropout(self.scale.expand(len(features), 1, -1))
        x = self.projection((features - self.centre).mul_(scales))
        if self.training:
            x = x * (torch.rand_like(x[..., :1]) >= self.frame_dropout)
        for number, layer in enumerate(self.layers, start=1):
            x = layer(x, valid)
            if tap:
                x = tap(number, x, lengths)
        x = self.norm(x)
        return features[..., -self.output_dim :] + self.correction(x) if self.correction else x, lengths

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return lengths

    def blocks(self) -> list[nn.Module]:
        return list(self.layers)


class Frozen(Encoder):
    """Its stages are those of its head."""

    def __init__(self, config: FrozenConfig) -> None:
        super().__init__()
        self.base = Base(config)
        self.head = head = Head(config, self.base)
        self.features, self.front_end = self.base.encoder.features, head.front_end
        self.output_dim, self.stage_dims = head.output_dim, head.stage_dims
        self.frame_samples, self.period_samples = head.frame_samples, head.period_samples
        self.first_frame_seconds, self.whole_seconds = head.first_frame_seconds, self.base.encoder.whole_seconds
        if config.origin:
            self.register_state_dict_post_hook(_leave_out_base)
            self.register_load_state_dict_pre_hook(_keep_base)

    @torch.no_grad()
    def standardise(self, waveforms: Iterable[np.ndarray]) -> None:
        """Have a new head see each channel with a mean of 0 and a variance of 1, as it is in these waveforms."""
        inputs = (self.features(*pad_waveforms([waveform])) for waveform in waveforms)
        if frames := [self.base(*own)[0][0] for own in inputs if self.output_lengths(own[1]) > 1]:
            spread, self.head.centre = torch.std_mean(torch.cat(frames), dim=0)
            self.head.scale = 1 / spread.clamp(min=_LEAST_SPREAD)

    def forward(self, features: Tensor, lengths: Tensor, tap: Tap | None = None) -> tuple[Tensor, Tensor]:
        return self.head(*self.base(features, lengths), tap)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return self.base.encoder.output_lengths(lengths)

    def blocks(self) -> list[nn.Module]:
        return self.head.blocks()


def _leave_out_base(module: Frozen, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in module.base.state_dict(prefix=f"{prefix}base."):
        del weights[name]


def _keep_base(module: Frozen, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    weights.update(module.base.state_dict(prefix=f"{prefix}base."))
