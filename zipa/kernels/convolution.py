"""Convolutions over tensors whose channels come last."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.kernels.choice import kernels_for


def convolve(x: Tensor, convolution: nn.Conv1d | nn.Conv2d) -> Tensor:
    """`x` is (batch, time, channel) or (batch, time, band, channel). A depthwise convolution must keep its shape."""
    weight, bias, groups = convolution.weight, convolution.bias, convolution.groups
    if groups > 1 and (kernels := kernels_for(x)):
        bands = x.contiguous().view(*x.shape[:2], -1, groups)
        taps = weight.view(groups, weight.shape[2], -1).permute(1, 2, 0)
        run: Any = _Depthwise.apply if torch.is_grad_enabled() else _depthwise
        return run(bands, taps, bias, kernels).view(x.shape)
    if groups > 1 and x.is_cpu and torch.is_autocast_enabled("cpu"):
        # The CPU's bf16 kernel for a wide depthwise convolution can loop for ever.
        with torch.autocast("cpu", enabled=False):
            return convolve(x.float(), convolution).to(x.dtype)
    if x.ndim == 4:
        return convolution(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    # As a channels-last 2-D convolution it needs no copies, and has much faster kernels.
    stride, padding = (1, convolution.stride[0]), (0, int(convolution.padding[0]))
    y = F.conv2d(x[:, None].permute(0, 3, 1, 2), weight[:, :, None], bias, stride, padding, 1, groups)
    return y.permute(0, 2, 3, 1)[:, 0]


def _depthwise(x: Tensor, taps: Tensor, bias: Tensor, kernels: Any) -> Tensor:
    return kernels.depthwise(x, taps.contiguous(), bias)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, bias: Tensor, kernels: Any) -> Tensor:
        ctx.save_for_backward(x, taps)
        ctx.kernels = kernels
        return _depthwise(x, taps, bias, kernels)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, taps), gradient = ctx.saved_tensors, gradient.contiguous()
        for_x = _depthwise(gradient, taps.flip(0, 1), taps.new_zeros(taps.shape[2]), ctx.kernels)
        for_taps = ctx.kernels.depthwise_tap_gradient(gradient, x, *taps.shape[:2])
        return for_x, for_taps, gradient.flatten(0, 2).sum(0, dtype=torch.float32), None
