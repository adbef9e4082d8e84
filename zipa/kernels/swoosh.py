"""Zipformer's activation functions."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.kernels.choice import kernels_for
from zipa.kernels.linear import product, weight_gradient


class Swoosh(NamedTuple):
    """softplus(x − shift) − slope × x − offset, for `x` of shape (batch, time, ...)."""

    shift: float
    slope: float
    offset: float

    def __call__(self, x: Tensor) -> Tensor:
        if kernels := kernels_for(x):
            x = x.contiguous()
            return _Activated.apply(x, self, kernels) if x.requires_grad else kernels.swoosh(x, None, *self)
        if torch.onnx.is_in_onnx_export():  # ONNX Runtime's own softplus would take two fifths of a model's time
            z, steep = x - self.shift, 1 - self.slope
            lines = F.leaky_relu(z, -self.slope / steep) * steep - (self.offset + self.slope * self.shift)
            return lines - z.abs().sigmoid().log()
        return F.softplus(x - self.shift).sub_(x, alpha=self.slope).sub_(self.offset)

    def into(self, layer: nn.Module, x: Tensor, scales: Tensor | None = None) -> Tensor:
        """A linear layer's output for the activations, which are multiplied by any `scales` (batch, 1, channel)."""
        if x.requires_grad and (kernels := kernels_for(x)):
            return _ActivatedProduct.apply(x.contiguous(), scales, layer.weight, layer.bias, self, kernels)
        return layer(self(x) if scales is None else self(x) * scales.to(x.dtype))


swoosh_l = Swoosh(4.0, 0.08, 0.035)
swoosh_r = Swoosh(1.0, 0.08, 0.313261687)


class _Activated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, swoosh: Swoosh, kernels: Any) -> Tensor:
        ctx.save_for_backward(x)
        ctx.swoosh, ctx.kernels = swoosh, kernels
        return kernels.swoosh(x, None, *swoosh)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        return ctx.kernels.swoosh_backward(gradient.contiguous(), x, None, None, *ctx.swoosh), None, None


class _ActivatedProduct(torch.autograd.Function):
    """The activations are the largest tensors in the model, so they are made again on the way back, not kept."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scales: Tensor | None, weight: Tensor, bias: Tensor, swoosh: Swoosh, kernels: Any
    ) -> Tensor:
        weight = weight.to(x.dtype)
        ctx.save_for_backward(x, scales, weight)
        ctx.swoosh, ctx.kernels = swoosh, kernels
        return product(kernels.swoosh(x, scales, *swoosh), weight, bias.to(x.dtype)).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, scales, weight = ctx.saved_tensors
        gradient, activations = gradient.to(x.dtype).contiguous(), torch.empty_like(x)
        for_x = ctx.kernels.swoosh_backward(product(gradient, weight.T), x, scales, activations, *ctx.swoosh)
        for_bias = gradient.flatten(0, -2).sum(0, dtype=torch.float32)
        return for_x, None, weight_gradient(gradient, activations), for_bias, None, None
