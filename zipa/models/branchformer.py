"""The E-Branchformer encoder (Kim et al., arXiv 2210.00077), as XEUS has it (Chen et al., arXiv 2407.00837)."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.audio.features import MEL_BINS
from zipa.audio.torch_features import Fbank, Waveform
from zipa.models.convolution import Conv1d, Depthwise1d
from zipa.models.encoder import Encoder, Tap, convolved_lengths, valid_frames
from zipa.settings import Count, Settings, Share

_EPSILON = 1e-12
_CONVOLUTIONS = {"waveform": ((10, 5), *[(3, 2)] * 4, *[(2, 2)] * 2), "fbank": ((3, 1), (3, 2), (3, 1))}
"""The front end's kernels and strides. Both give 50 frames a second."""


class BranchformerConfig(Settings, frozen=True, tag="e-branchformer", tag_field="kind"):
    """The defaults are XEUS's."""

    layers: Count = 19
    dim: Count = 1024
    heads: Count = 8
    feedforward_dim: Count = 4096
    gated_dim: Count = 2048
    kernel: Count = 31
    merge_kernel: Count = 31
    front_end: Literal["waveform", "fbank"] = "waveform"
    """A small model that starts from nothing learns much sooner from filterbanks."""
    front_end_dim: Count = 512
    position_kernel: Count = 128
    position_groups: Count = 16
    dropout: Share = 0.1
    attention_dropout: Share = 0.0

    def __post_init__(self) -> None:
        if self.dim % self.heads or self.dim % self.position_groups:
            raise ValueError("dim must be a multiple of heads and of position_groups")
        if self.kernel % 2 == 0 or self.merge_kernel % 2 == 0:
            raise ValueError("kernel and merge_kernel must be odd")


class FrontEnd(nn.Module):
    def __init__(self, config: BranchformerConfig) -> None:
        super().__init__()
        self.on_samples, width = config.front_end == "waveform", config.front_end_dim
        self.shapes = _CONVOLUTIONS[config.front_end]
        inputs = [1 if self.on_samples else MEL_BINS, *[width] * (len(self.shapes) - 1)]
        self.convolutions = nn.ModuleList(
            Conv1d(n, width, *shape) for n, shape in zip(inputs, self.shapes, strict=True)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.shapes)

    def forward(self, features: Tensor) -> Tensor:
        x = features[..., None] if self.on_samples else (features + 6) / 4  # about the mean and spread of speech
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = F.gelu(norm(convolution(x)))
        return x


class Position(nn.Module):
    """A wide convolution, from which attention can tell how far apart frames are. Each tap's size is learnt apart."""

    def __init__(self, config: BranchformerConfig) -> None:
        super().__init__()
        self.groups, kernel = config.position_groups, config.position_kernel
        bound = (12 / (kernel * config.dim)) ** 0.5
        self.direction = nn.Parameter(
            torch.empty(config.dim, config.dim // self.groups, kernel).uniform_(-bound, bound)
        )
        self.size = nn.Parameter(torch.full((1, 1, kernel), (4 * config.dim / self.groups / kernel) ** 0.5))
        self.bias = nn.Parameter(torch.zeros(config.dim))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.direction * (self.size / torch.linalg.vector_norm(self.direction, dim=(0, 1), keepdim=True))
        y = F.conv1d(x.transpose(1, 2), weight, self.bias, padding=weight.shape[-1] // 2, groups=self.groups)
        return F.gelu(y[..., : x.shape[1]].transpose(1, 2))


def _feed_forward(config: BranchformerConfig) -> nn.Module:
    dim, hidden = config.dim, config.feedforward_dim
    parts = (
        nn.LayerNorm(dim, _EPSILON),
        nn.Linear(dim, hidden),
        nn.SiLU(),
        nn.Dropout(config.dropout),
        nn.Linear(hidden, dim),
    )
    return nn.Sequential(*parts)


class Block(nn.Module):
    """Attention and a gated convolution side by side, merged, between two feed-forward halves."""

    def __init__(self, config: BranchformerConfig) -> None:
        super().__init__()
        dim, gated, self.heads = config.dim, config.gated_dim, config.heads
        self.feed_forward1, self.feed_forward2 = _feed_forward(config), _feed_forward(config)
        self.attention_norm, self.local_norm, self.norm = (nn.LayerNorm(dim, _EPSILON) for _ in range(3))
        self.query, self.key, self.value, self.attention_output = (nn.Linear(dim, dim) for _ in range(4))
        self.local_input, self.local_output = nn.Linear(dim, 2 * gated), nn.Linear(gated, dim)
        self.gate_norm = nn.LayerNorm(gated, _EPSILON)
        self.gate = Depthwise1d(gated, config.kernel)
        nn.init.ones_(self.gate.bias)  # type: ignore[arg-type]
        self.mix = Depthwise1d(2 * dim, config.merge_kernel)
        self.merge = nn.Linear(2 * dim, dim)
        self.dropout = nn.Dropout(config.dropout)
        self.attention_dropout = config.attention_dropout

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        """`valid` is (batch, time, 1), and false for padding."""
        x = x.add(self.dropout(self.feed_forward1(x)), alpha=0.5)
        both = self.dropout(torch.cat([self._attend(x, valid), self._convolve(x, valid)], dim=-1)) * valid
        x = x + self.dropout(self.merge(both + self.mix(both)))
        return self.norm(x.add(self.dropout(self.feed_forward2(x)), alpha=0.5))

    def _attend(self, x: Tensor, valid: Tensor) -> Tensor:
        x = self.attention_norm(x)
        query, key, value = (
            part(x).unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (self.query, self.key, self.value)
        )
        dropout = self.attention_dropout if self.training else 0.0
        attended = F.scaled_dot_product_attention(query, key, value, valid[:, None, None, :, 0], dropout)
        return self.attention_output(attended.transpose(1, 2).flatten(2))

    def _convolve(self, x: Tensor, valid: Tensor) -> Tensor:
        values, gate = F.gelu(self.local_input(self.local_norm(x))).chunk(2, dim=-1)
        return self.local_output(self.dropout(values * self.gate(self.gate_norm(gate) * valid)))


class Branchformer(Encoder):
    """Its stages are its blocks."""

    def __init__(self, config: BranchformerConfig) -> None:
        super().__init__()
        self.output_dim, self.stage_dims = config.dim, (config.dim,) * config.layers
        self.frame_samples = self.period_samples = 320
        self.first_frame_seconds = 0.0025 if config.front_end == "waveform" else 0.035
        self.front_end: FrontEnd = FrontEnd(config)
        self.features = Waveform() if self.front_end.on_samples else Fbank()
        self.projection = nn.Linear(config.front_end_dim, config.dim)
        self.position = Position(config)
        self.layers = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.dim, _EPSILON)

    def forward(self, features: Tensor, lengths: Tensor, tap: Tap | None = None) -> tuple[Tensor, Tensor]:
        x, lengths = self.projection(self.front_end(features)), self.output_lengths(lengths)
        valid = valid_frames(lengths, x.shape[1])[..., None]
        x = self.position(x * valid)
        for number, layer in enumerate(self.layers, start=1):
            x = layer(x, valid)
            if tap:
                x = tap(number, x, lengths)
        return self.norm(x), lengths

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return convolved_lengths(lengths, self.front_end.shapes)

    def blocks(self) -> list[nn.Module]:
        return [self.front_end, *self.layers]
