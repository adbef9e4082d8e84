"""Whisper's encoder (Radford et al., arXiv 2212.04356), on the audio's own length and cut after any layer."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.audio.torch_features import WhisperMel
from zipa.audio.whisper_features import HOP
from zipa.models.encoder import Encoder, Tap, valid_frames
from zipa.settings import Count, Settings

_LONGEST_WAVELENGTH = 10_000


class WhisperConfig(Settings, frozen=True, tag="whisper", tag_field="kind"):
    """The defaults are those of `openai/whisper-small`."""

    layers: Count = 12
    dim: Count = 768
    heads: Count = 12
    feedforward_dim: Count = 3072
    mel_bins: Count = 80

    def __post_init__(self) -> None:
        if self.dim % self.heads or self.dim % 2 or self.dim < 4:
            raise ValueError("dim must be an even multiple of heads, and at least 4")


def position_rates(dim: int) -> Tensor:
    """In radians a frame. A frame's position is their sines and then their cosines, which Whisper never trains."""
    return torch.linspace(0, -math.log(_LONGEST_WAVELENGTH), dim // 2, device="cpu").exp()


class FrontEnd(nn.Module):
    rates: Tensor

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        self.first = nn.Conv1d(config.mel_bins, config.dim, 3, padding=1)
        self.second = nn.Conv1d(config.dim, config.dim, 3, stride=2, padding=1)
        self.register_buffer("rates", position_rates(config.dim), persistent=False)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        valid = valid_frames(lengths, features.shape[1])[:, None]
        x = F.gelu(self.first(features.transpose(1, 2) * valid))
        x = F.gelu(self.second(x * valid)).transpose(1, 2)
        angles = torch.arange(x.shape[1], device=x.device)[:, None] * self.rates
        return (x + torch.cat([angles.sin(), angles.cos()], dim=-1)).contiguous()


class Layer(nn.Module):
    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        dim, self.heads = config.dim, config.heads
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.query, self.value, self.attention_output = (nn.Linear(dim, dim) for _ in range(3))
        self.key = nn.Linear(dim, dim, bias=False)
        self.widen, self.narrow = nn.Linear(dim, config.feedforward_dim), nn.Linear(config.feedforward_dim, dim)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        """`valid` is (batch, time), and false for padding."""
        normalised = self.attention_norm(x)
        query, key, value = (
            part(normalised).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query, self.key, self.value)
        )
        attended = F.scaled_dot_product_attention(query, key, value, valid[:, None, None])
        x = x + self.attention_output(attended.transpose(1, 2).flatten(2))
        return x + self.narrow(F.gelu(self.widen(self.feed_forward_norm(x))))


class Whisper(Encoder):
    """Its stages are its Transformer layers."""

    whole_seconds = 24  # past 30 s it has learnt no positions, and gives nonsense

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        self.output_dim, self.stage_dims = config.dim, (config.dim,) * config.layers
        self.frame_samples = self.period_samples = 2 * HOP
        self.first_frame_seconds = 0.0
        self.features = WhisperMel(config.mel_bins)
        self.front_end: FrontEnd = FrontEnd(config)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.dim)

    def forward(self, features: Tensor, lengths: Tensor, tap: Tap | None = None) -> tuple[Tensor, Tensor]:
        x, lengths = self.front_end(features, lengths), self.output_lengths(lengths)
        valid = valid_frames(lengths, x.shape[1])
        for number, layer in enumerate(self.layers, start=1):
            x = layer(x, valid)
            if tap:
                x = tap(number, x, lengths)
        return self.norm(x), lengths

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return (lengths + 1) // 2

    def blocks(self) -> list[nn.Module]:
        return list(self.layers)
