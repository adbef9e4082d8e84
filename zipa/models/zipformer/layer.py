"""One Zipformer layer: about two Conformer layers that share their attention weights."""

from typing import NamedTuple

from torch import Tensor, nn

from zipa.models.constraints import Balancer, Whitener
from zipa.models.convolution import Depthwise1d
from zipa.models.schedule import Curve
from zipa.models.zipformer.attention import AttentionWeights, NonlinearAttention, SelfAttention
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.parts import (
    DROPOUT,
    BiasNorm,
    Bypass,
    ChannelDropout,
    Noise,
    Skip,
    add_kept,
    constrained,
    rising,
    small_linear,
)
from zipa.models.zipformer.swoosh import swoosh_l, swoosh_r

_SKIPS = 8
"""How many times a layer, with its modules, draws whether to skip something."""


class FeedForward(nn.Module):
    def __init__(self, config: ZipformerConfig, dim: int, hidden: int, *on_output: Balancer) -> None:
        super().__init__()
        self.input = nn.Linear(dim, hidden)
        self.constrain_hidden = constrained(config, Balancer((0.3, 1.0), (0.75, 5.0)))
        self.activation = swoosh_l()
        self.dropout = ChannelDropout(config, DROPOUT)
        self.output = small_linear(hidden, dim, 0.1)
        self.constrain_output = constrained(config, Whitener(rising(7.5)), *on_output)

    def forward(self, x: Tensor, noise: Noise | None) -> Tensor:
        hidden = self.constrain_hidden(self.input(x))
        return self.constrain_output(self.activation.into(self.output, hidden, self.dropout.scales(hidden, noise)))


class Convolution(nn.Module):
    def __init__(self, config: ZipformerConfig, dim: int, kernel: int) -> None:
        super().__init__()
        self.input = nn.Linear(dim, 2 * dim)
        self.constrain_gate = constrained(
            config, Balancer((((0, 0.05), (8000, 0.025)), 1.0), (1.5, ((0, 5.0), (8000, 10.0))))
        )
        self.depthwise = Depthwise1d(dim, kernel)
        self.constrain_hidden = constrained(
            config, Balancer((((0, 0.1), (8000, 0.05)), 1.0), (((0, 0.2), (20_000, 0.5)), 10.0)), Whitener(rising(7.5))
        )
        self.activation = swoosh_r()
        self.output = small_linear(dim, dim, 0.05)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        values, gate = self.input(x).chunk(2, dim=-1)
        x = values * self.constrain_gate(gate).sigmoid() * valid.to(values.dtype)
        return self.activation.into(self.output, self.constrain_hidden(self.depthwise(x)))


class LayerContext(NamedTuple):
    """What is the same for all the layers of a stack."""

    positions: Tensor
    lengths: Tensor
    valid: Tensor
    """(batch, time, 1), with 0 for padding."""
    channel_mask: Tensor | None
    """(batch, 1, channels), with 0 for the channels that are left out in this step."""


class Layer(nn.Module):
    def __init__(self, config: ZipformerConfig, stack: int, skip_rate: Curve) -> None:
        super().__init__()
        dim, hidden, heads = config.dims[stack], config.feedforward_dims[stack], config.heads[stack]

        def keep_alive(least: float, most: float) -> Balancer:
            return Balancer((0.3, 0.7), (((0, 0.0), (4000, least)), most), rate=0.05)

        self.attention_weights = AttentionWeights(config, dim, heads)
        self.feed_forward1 = FeedForward(config, dim, hidden * 3 // 4)
        self.nonlinear_attention = NonlinearAttention(config, dim)
        self.attention1 = SelfAttention(config, dim, heads)
        self.convolution1 = Convolution(config, dim, config.kernels[stack])
        self.feed_forward2 = FeedForward(config, dim, hidden, keep_alive(0.1, 2.0))
        self.middle_bypass = Bypass(config, dim)
        self.attention2 = SelfAttention(config, dim, heads)
        self.convolution2 = Convolution(config, dim, config.kernels[stack])
        self.feed_forward3 = FeedForward(config, dim, hidden * 5 // 4, keep_alive(0.2, 4.0))
        self.constrain_sum = constrained(config, Balancer((0.45, 0.55), (0.2, 4.0)))
        self.norm = BiasNorm(dim)
        self.bypass = Bypass(config, dim)
        self.constrain_output = constrained(config, Balancer((0.45, 0.55), (0.1, 4.0)), Whitener(rising(4.0, 3.0)))

        self.skip_mixing = Skip(config, ((0, 0.2), (4000, 0.05), (16_000, 0.0)))
        self.skip_feed_forward = Skip(config, ((0, 0.1), (4000, 0.01), (50_000, 0.0)))
        self.skip_layer = Skip(config, skip_rate)
        feed_forwards = self.feed_forward1, self.feed_forward2, self.feed_forward3
        self.noise_count = _SKIPS + sum(module.input.out_features for module in feed_forwards)

    def forward(self, x: Tensor, context: LayerContext) -> Tensor:
        positions, lengths, valid, channel_mask = context
        entering = x
        noise = Noise(x, self.noise_count) if self.skip_layer.acts else None
        weights, first_head = self.attention_weights(x, positions, lengths, noise)
        attend = self.skip_mixing.draw(x, noise)

        x = x + self.feed_forward1(x, noise)
        x = add_kept(x, self.nonlinear_attention(x, first_head, lengths, noise), attend)
        x = add_kept(x, self.attention1(x, weights), attend)
        x = add_kept(x, self.convolution1(x, valid), self.skip_mixing.draw(x, noise))
        x = add_kept(x, self.feed_forward2(x, noise), self.skip_feed_forward.draw(x, noise))
        x = self.middle_bypass(entering, x)

        x = add_kept(x, self.attention2(x, weights), attend)
        x = add_kept(x, self.convolution2(x, valid), self.skip_mixing.draw(x, noise))
        x = add_kept(x, self.feed_forward3(x, noise), self.skip_feed_forward.draw(x, noise))
        x = self.bypass(entering, self.norm(self.constrain_sum(x)), self.skip_layer.draw(x, noise))
        x = self.constrain_output(x)
        return x if channel_mask is None else x * channel_mask
