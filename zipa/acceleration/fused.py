"""Modules that run as fused kernels on a CPU. Each gives the results of the plain module that it derives from."""

from typing import Any

import torch
from torch import Tensor, nn

from zipa.acceleration import loops
from zipa.acceleration.int8 import Int8Linear
from zipa.acceleration.products import OneDnnLinear, product, weight_gradient
from zipa.acceleration.twin import Replacements
from zipa.models.constraints import Balancer, ScorePenalty, Whitener
from zipa.models.convolution import Depthwise1d, Depthwise2d
from zipa.models.zipformer.attention import RelativeSoftmax, Weights
from zipa.models.zipformer.swoosh import Swoosh


class FusedSwoosh(Swoosh):
    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            return _Activated.apply(x.contiguous(), self._shape())
        return loops.swoosh(x.contiguous(), None, *self._shape())

    def into(self, layer: nn.Linear, x: Tensor, scales: Tensor | None = None) -> Tensor:
        if x.requires_grad:
            return _ActivatedProduct.apply(x.contiguous(), scales, layer.weight, layer.bias, self._shape())
        return super().into(layer, x, scales)

    def _shape(self) -> tuple[float, ...]:
        return self.shift, self.slope, self.offset


class _Activated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, shape: tuple[float, ...]) -> Tensor:
        ctx.save_for_backward(x)
        ctx.shape = shape
        return loops.swoosh(x, None, *shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        return loops.swoosh_backward(gradient.contiguous(), x, None, None, *ctx.shape), None


class _ActivatedProduct(torch.autograd.Function):
    """The activations are the largest tensors in the model, so they are made again on the way back, not kept."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scales: Tensor | None, weight: Tensor, bias: Tensor, shape: tuple[float, ...]
    ) -> Tensor:
        weight = weight.to(x.dtype)
        ctx.save_for_backward(x, scales, weight)
        ctx.shape = shape
        return product(loops.swoosh(x, scales, *shape), weight, bias.to(x.dtype)).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, scales, weight = ctx.saved_tensors
        gradient, activations = gradient.to(x.dtype).contiguous(), torch.empty_like(x)
        for_x = loops.swoosh_backward(product(gradient, weight.T), x, scales, activations, *ctx.shape)
        for_bias = gradient.flatten(0, -2).sum(0, dtype=torch.float32)
        return for_x, None, weight_gradient(gradient, activations), for_bias, None


class FusedDepthwise1d(Depthwise1d):
    def forward(self, x: Tensor) -> Tensor:
        return _filtered(x, self.weight, self.bias)


class FusedDepthwise2d(Depthwise2d):
    def forward(self, x: Tensor) -> Tensor:
        return _filtered(x, self.weight, self.bias)


def _filtered(x: Tensor, weight: Tensor, bias: Any) -> Tensor:
    channels = len(weight)
    bands = x.contiguous().view(*x.shape[:2], -1, channels)
    taps = weight.view(channels, weight.shape[2], -1).permute(1, 2, 0).contiguous()
    run: Any = _Depthwise.apply if torch.is_grad_enabled() else loops.depthwise
    return run(bands, taps, bias).view(x.shape)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, taps)
        return loops.depthwise(x, taps, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        (x, taps), gradient = ctx.saved_tensors, gradient.contiguous()
        for_x = loops.depthwise(gradient, taps.flip(0, 1), taps.new_zeros(taps.shape[2]))
        for_taps = loops.depthwise_tap_gradient(gradient, x, *taps.shape[:2])
        return for_x, for_taps, gradient.flatten(0, 2).sum(0, dtype=torch.float32)


class FusedRelativeSoftmax(RelativeSoftmax):
    def forward(self, scores: Tensor, position_queries: Tensor, positions: Tensor, lengths: Tensor) -> Weights:
        inputs = scores, position_queries.contiguous(), positions.contiguous(), lengths
        if not scores.requires_grad:
            weights, _ = loops.attention_weights(*inputs)
            return Weights(weights, weights[:, 0])
        return Weights(*_Weights.apply(*inputs, bool(self.penalty and self.penalty.acts)))


class _Weights(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, position_queries: Tensor, positions: Tensor, lengths: Tensor, penalised: bool
    ) -> tuple[Tensor, Tensor]:
        limit = ScorePenalty.LIMIT if penalised else None
        weights, excess = loops.attention_weights(scores.detach(), position_queries, positions, lengths, limit)
        ctx.save_for_backward(weights, position_queries, positions, excess)
        return weights, weights[:, 0].detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, for_first_head: Tensor) -> tuple[Tensor | None, ...]:
        gradient[:, 0] += for_first_head  # autograd would fill it up to all heads with zeros, and add into a copy
        weights, position_queries, positions, excess = ctx.saved_tensors
        gradients = loops.attention_weights_backward(
            gradient.contiguous(), weights, position_queries, positions, excess, ScorePenalty.STRENGTH
        )
        return *gradients, None, None


class FusedBalancer(Balancer):
    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return loops.moments(x.reshape(-1, x.shape[-1]).contiguous())

    def push(self, gradient: Tensor, x: Tensor, at_zero: Tensor, slope: Tensor) -> Tensor:
        return loops.push(gradient.contiguous(), x.contiguous(), at_zero, slope)


class FusedWhitener(Whitener):
    def gram(self, centred: Tensor) -> Tensor:
        return weight_gradient(centred, centred)[None] if self.groups == 1 else super().gram(centred)

    def project(self, centred: Tensor, direction: Tensor) -> Tensor:
        return product(centred, direction[0].T) if self.groups == 1 else super().project(centred, direction)

    def push(self, gradient: Tensor, centred: Tensor, direction: Tensor, strength: Tensor) -> Tensor:
        """Most are within their limit most of the time, and a CPU can ask at no cost."""
        return super().push(gradient, centred, direction, strength) if strength else gradient


class FusedInt8Linear(Int8Linear):
    def as_bytes(self, x: Tensor, rows: int) -> tuple[Tensor, Tensor]:
        return loops.quantise(x.contiguous(), rows)


FUSED: Replacements = {
    nn.Linear: OneDnnLinear,
    Swoosh: FusedSwoosh,
    Depthwise1d: FusedDepthwise1d,
    Depthwise2d: FusedDepthwise2d,
    RelativeSoftmax: FusedRelativeSoftmax,
    Balancer: FusedBalancer,
    Whitener: FusedWhitener,
    Int8Linear: FusedInt8Linear,
}
