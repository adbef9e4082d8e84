"""Stacks of layers, each at its own frame rate and width."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.audio.features import HOP
from zipa.audio.torch_features import Fbank
from zipa.models.encoder import Encoder, Tap, valid_frames
from zipa.models.zipformer.attention import relative_positions
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.front_end import ConvNeXtFrontEnd, LightFrontEnd, front_end_lengths
from zipa.models.zipformer.layer import Layer, LayerContext
from zipa.models.zipformer.parts import Bypass, Downsample, Skip

_WARM_UP_BATCHES = 4000


class Stack(nn.Module):
    def __init__(self, config: ZipformerConfig, number: int) -> None:
        super().__init__()
        self.dim, self.factor = config.dims[number], config.downsampling[number]
        self.unmasked_dim = min(config.unmasked_dims[number], self.dim)
        self.position_dim = config.position_dim
        self.position_dropout = nn.Dropout(0.15 * config.dropout)
        # Every layer is skipped half the time at first. They come fully into use one after another, from the bottom.
        count = config.layers[number]
        turns = [_WARM_UP_BATCHES * (number + 1 + i / count) / (len(config.layers) + 1) for i in range(count + 1)]
        rates = [((turns[i], 0.5), (turns[i + 1], 0.035 * math.sqrt(self.factor))) for i in range(count)]
        self.layers = nn.ModuleList(Layer(config, number, rate) for rate in rates)
        if self.factor > 1:
            self.downsample = Downsample(self.factor)
            self.bypass = Bypass(config, self.dim)

    def forward(self, x: Tensor, lengths: Tensor, keep_upper: Tensor | None) -> Tensor:
        """`keep_upper` is (batch, 1, 2): whether to use each half of the channels beyond `unmasked_dim`."""
        entering, x, context = self.enter(x, lengths, keep_upper)
        for layer in self.layers:
            x = layer(x, context)
        return self.leave(entering, x) if self.factor > 1 else x

    def enter(self, x: Tensor, lengths: Tensor, keep_upper: Tensor | None) -> tuple[Tensor, Tensor, LayerContext]:
        """`x` at this stack's width; the same at its rate too; and what its layers need beside."""
        x = entering = x if x.shape[-1] == self.dim else F.pad(x, (0, self.dim - x.shape[-1]))
        if self.factor > 1:
            x, lengths = self.downsample(x, lengths)
        valid = valid_frames(lengths, x.shape[1])[..., None].to(x.dtype)
        positions = self.position_dropout(relative_positions(x.shape[1], self.position_dim, x.device))
        mask = self._channel_mask(keep_upper)
        return entering, x if mask is None else x * mask, LayerContext(positions, lengths, valid, mask)

    def leave(self, entering: Tensor, x: Tensor) -> Tensor:
        return self.bypass(entering, x.repeat_interleave(self.factor, dim=1)[:, : entering.shape[1]])

    def _channel_mask(self, keep_upper: Tensor | None) -> Tensor | None:
        upper = self.dim - self.unmasked_dim
        if keep_upper is None or not upper:
            return None
        halves = [keep_upper[..., :1].expand(-1, 1, upper // 2), keep_upper[..., 1:].expand(-1, 1, upper - upper // 2)]
        return F.pad(torch.cat(halves, dim=-1), (self.unmasked_dim, 0), value=1.0)


class Zipformer(Encoder):
    """Its stages are its stacks, whose outputs are all at 50 Hz."""

    def __init__(self, config: ZipformerConfig) -> None:
        super().__init__()
        self.output_dim = max(config.dims)
        self.stage_dims = config.dims
        self.output_downsampling = config.output_downsampling
        self.frame_samples = 2 * HOP * config.output_downsampling
        self.first_frame_seconds = 0.035  # the first frame is centred on the fifth filterbank frame
        self.period_samples = 2 * HOP * math.lcm(*config.downsampling, config.output_downsampling)
        self.features = Fbank()
        self.front_end = (LightFrontEnd if config.front_end == "light" else ConvNeXtFrontEnd)(config)
        self.skip_channels = Skip(config, 0.125)
        self.stacks = nn.ModuleList(Stack(config, number) for number in range(len(config.layers)))
        self.downsample = Downsample(config.output_downsampling) if config.output_downsampling > 1 else None

    def forward(self, features: Tensor, lengths: Tensor, tap: Tap | None = None) -> tuple[Tensor, Tensor]:
        x, lengths = self.front_end(features, lengths), front_end_lengths(lengths)
        keep_upper = self.skip_channels.draw(x, channels=2)
        if keep_upper is not None:
            keep_upper = keep_upper.cummin(-1).values  # the top half goes whenever the half below it does
        outputs = []
        for number, stack in enumerate(self.stacks, start=1):
            x = stack(x, lengths, keep_upper)
            if tap:
                x = tap(number, x, lengths)
            outputs.append(x)
        # Each output channel comes from the last stack that is wide enough to have it.
        for earlier in reversed(outputs):
            if earlier.shape[-1] > x.shape[-1]:
                x = torch.cat([x, earlier[..., x.shape[-1] :]], dim=-1)
        return self.downsample(x, lengths) if self.downsample else (x, lengths)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return (front_end_lengths(lengths) + self.output_downsampling - 1) // self.output_downsampling

    def stage_lengths(self, lengths: Tensor) -> Tensor:
        return front_end_lengths(lengths)

    def blocks(self) -> list[nn.Module]:
        return [self.front_end, *(module for module in self.modules() if isinstance(module, Layer))]
