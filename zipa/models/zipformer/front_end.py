"""From filterbank frames at 100 Hz to the encoder's input at 50 Hz."""

import torch
from torch import Tensor, nn

from zipa.audio.features import MEL_BINS
from zipa.models.constraints import Balancer, Whitener, damped
from zipa.models.convolution import Conv2d, Depthwise2d
from zipa.models.encoder import valid_frames
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.parts import (
    DROPOUT,
    BiasNorm,
    ChannelDropout,
    Skip,
    constrained,
    rising,
    small_linear,
)
from zipa.models.zipformer.swoosh import swoosh_l, swoosh_r

CHANNELS = 128
BANDS = (MEL_BINS - 3) // 4


def front_end_lengths(lengths: Tensor) -> Tensor:
    """Both front ends have three unpadded convolutions of width 3, the second with stride 2."""
    return ((lengths - 7) // 2).clamp(min=0)


class ConvNeXtFrontEnd(nn.Module):
    """The paper's: three 2-D convolutions and a ConvNeXt block."""

    def __init__(self, config: ZipformerConfig) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            [Conv2d(1, 8, 3, padding=(0, 1)), Conv2d(8, 32, 3, stride=2), Conv2d(32, CHANNELS, 3, (1, 2))]
        )
        self.balancers = nn.ModuleList(constrained(config, Balancer(magnitude=(0.2, top))) for top in (1.0, 4.0, 4.0))
        self.activation = swoosh_r()
        self.depthwise = Depthwise2d(CHANNELS, 7)
        self.expand = nn.Linear(CHANNELS, 3 * CHANNELS)
        self.constrain_hidden = constrained(config, Balancer((0.3, 1.0), (0.75, 5.0)))
        self.hidden_activation = swoosh_l()
        self.contract = small_linear(3 * CHANNELS, CHANNELS, 0.01)
        self.skip = Skip(config, ((0, 0.2), (20_000, 0.015)))
        self.constrain_block = constrained(config, Balancer((0.4, 0.6), (1.0, 6.0)), Whitener(5.0))
        self.output = nn.Linear(BANDS * CHANNELS, config.dims[0])
        self.constrain_output = constrained(config, Whitener(rising(4.0), strength=0.02))
        self.norm = BiasNorm(config.dims[0])
        self.dropout = ChannelDropout(config, DROPOUT)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        x = features[..., None]
        for number, (convolution, balancer) in enumerate(zip(self.convolutions, self.balancers, strict=True)):
            x = convolution(x)
            if number == 0 and self.training:
                x = damped(x, 0.2)  # its inputs are large, and its gradient would otherwise dominate the clipping
            x = self.activation(balancer(x))
        x = x * valid_frames(front_end_lengths(lengths), x.shape[1])[:, :, None, None].to(x.dtype)
        mixed = self.hidden_activation.into(self.contract, self.constrain_hidden(self.expand(self.depthwise(x))))
        x = self.constrain_block(x + self.skip(mixed.flatten(2)).view(x.shape))
        return self.dropout(self.norm(self.constrain_output(self.output(x.flatten(2)))))


class LightFrontEnd(nn.Module):
    """Three 1-D convolutions. In a model of a few million parameters, the paper's would take most of the time."""

    def __init__(self, config: ZipformerConfig) -> None:
        super().__init__()
        dim = config.dims[0]
        self.first = nn.Conv1d(MEL_BINS, dim, 3)
        self.second = nn.Conv1d(dim, dim, 3, stride=2)
        self.third = nn.Conv1d(dim, dim, 3)
        self.activation = swoosh_r()
        self.norm = BiasNorm(dim)
        self.dropout = ChannelDropout(config, DROPOUT)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        x = (features + 6) / 4  # about the mean and spread of the log-mel energies of speech
        x = self.activation(_as_product(x, self.first))
        x = self.activation(_as_product(x, self.second))
        return self.dropout(self.norm(_as_product(x, self.third)))


def _as_product(x: Tensor, convolution: nn.Conv1d) -> Tensor:
    """At this size, setting up a real convolution for each new length costs more than running it."""
    (stride,), end = convolution.stride, x.shape[1] - 2
    windows = torch.cat([x[:, tap : end + tap : stride] for tap in range(3)], dim=-1)
    return nn.functional.linear(windows, convolution.weight.transpose(1, 2).flatten(1), convolution.bias)
