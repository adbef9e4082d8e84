"""Zipformer's small building blocks."""

import torch
from torch import Tensor, nn

from zipa.models.constraints import within
from zipa.models.schedule import Curve, Schedule
from zipa.models.zipformer.config import ZipformerConfig

DROPOUT = ((0, 0.3), (20_000, 0.1))


def small_linear(inputs: int, outputs: int, scale: float, bias: bool = True) -> nn.Linear:
    """A linear layer that starts `scale` times as large as usual."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.uniform_(layer.weight, -scale * inputs**-0.5, scale * inputs**-0.5)
    if bias:
        nn.init.uniform_(layer.bias, -0.1 * scale, 0.1 * scale)
    return layer


def rising(start: float, factor: float = 2.0) -> Curve:
    """A Whitener's limit, which is relaxed over the first 20,000 batches."""
    return (0, start), (20_000, start * factor)


def constrained(config: ZipformerConfig, *constraints: nn.Module) -> nn.Module:
    return nn.Sequential(*constraints) if config.constraints else nn.Identity()


class Noise:
    """Uniform random numbers for each utterance. A layer's are drawn in one operation, and handed out in turn."""

    def __init__(self, x: Tensor, count: int) -> None:
        self._left = torch.rand(x.shape[0], 1, count, device=x.device)

    def take(self, count: int) -> Tensor:
        taken, self._left = self._left[..., :count], self._left[..., count:]
        return taken


class Skip(nn.Module):
    """Draws, for each utterance, whether something is used in this step."""

    def __init__(self, config: ZipformerConfig, rate: Curve) -> None:
        super().__init__()
        self.enabled = config.dropout > 0
        corners = [(0.0, rate)] if isinstance(rate, int | float) else rate
        self.rate = Schedule([(count, value * config.dropout) for count, value in corners])

    @property
    def acts(self) -> bool:
        return self.enabled and self.training

    def draw(self, x: Tensor, noise: Noise | None = None, channels: int = 1) -> Tensor | None:
        """Ones and zeros of shape (batch, 1, channels), or None when nothing is skipped."""
        if not self.acts:
            return None
        return ((noise or Noise(x, channels)).take(channels) >= self.rate.values).to(x.dtype)

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        keep = self.draw(x, noise)
        return x if keep is None else x * keep


class ChannelDropout(Skip):
    """Dropout that drops a channel at all times of an utterance."""

    def scales(self, x: Tensor, noise: Noise | None = None) -> Tensor | None:
        """(batch, 1, channels), in float32."""
        keep = self.draw(x, noise, x.shape[-1])
        return None if keep is None else keep / (1 - self.rate.values)

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        scales = self.scales(x, noise)
        return x if scales is None else x * scales.to(x.dtype)


def add_kept(x: Tensor, branch: Tensor, keep: Tensor | None) -> Tensor:
    return x + branch if keep is None else torch.addcmul(x, branch, keep)


class BiasNorm(nn.Module):
    """Divides by the root mean square of `x - bias`. Unlike LayerNorm, it can let a frame's length through."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.tensor(1.0))
        self.bias = nn.Parameter(torch.empty(dim).uniform_(-2e-4, 2e-4))
        self.limits = Schedule(-1.5, 1.5)

    def forward(self, x: Tensor) -> Tensor:
        log_scale = within(self.log_scale, self.limits.values) if self.training else self.log_scale
        return x * ((x - self.bias).square().mean(-1, keepdim=True).rsqrt() * log_scale.exp())


class Bypass(nn.Module):
    """Mixes a block's input and output, channel by channel."""

    def __init__(self, config: ZipformerConfig, dim: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((dim,), 0.5))
        # Kept near 1 at first: a block that is bypassed before it has learnt anything never recovers.
        self.limits = Schedule(((0, 0.9), (20_000, 0.2)), 1.0) if config.constraints else None

    def forward(self, before: Tensor, after: Tensor, keep: Tensor | None = None) -> Tensor:
        scale = within(self.scale, self.limits.values) if self.training and self.limits else self.scale
        return torch.addcmul(before, after - before, scale if keep is None else scale * keep)


class Downsample(nn.Module):
    """A learnt weighted mean of each `factor` frames. An utterance's last group is filled with its own last frame."""

    def __init__(self, factor: int) -> None:
        super().__init__()
        self.factor = factor
        self.logits = nn.Parameter(torch.zeros(factor))

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        batch, frames, dim = x.shape
        groups = (frames + self.factor - 1) // self.factor
        times = torch.arange(groups * self.factor, device=x.device).minimum(lengths[:, None] - 1)
        rows = times + frames * torch.arange(batch, device=x.device)[:, None]
        grouped = x.reshape(-1, dim).index_select(0, rows.flatten()).view(batch, groups, self.factor, dim)
        return (grouped * self.logits.softmax(0)[:, None]).sum(2), (lengths + self.factor - 1) // self.factor
