"""Convolutions over tensors whose channels come last."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Conv1d(nn.Conv1d):
    """Over (batch, time, channel)."""

    def forward(self, x: Tensor) -> Tensor:
        # As a channels-last 2-D convolution it needs no copies, and has much faster kernels.
        stride, padding = (1, self.stride[0]), (0, int(self.padding[0]))
        return _convolve(x[:, None], self.weight[:, :, None], self.bias, stride, padding, self.groups)[:, 0]


class Conv2d(nn.Conv2d):
    """Over (batch, time, band, channel)."""

    def forward(self, x: Tensor) -> Tensor:
        return _convolve(x, self.weight, self.bias, self.stride, self.padding, self.groups)


class Depthwise1d(Conv1d):
    """Filters each channel by itself, and keeps the shape."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__(channels, channels, kernel, padding=kernel // 2, groups=channels)


class Depthwise2d(Conv2d):
    """Filters each channel by itself, and keeps the shape."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__(channels, channels, kernel, padding=kernel // 2, groups=channels)


def _convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: tuple[int, ...], padding: tuple[int, ...] | str, groups: int
) -> Tensor:
    if groups > 1 and x.is_cpu and torch.is_autocast_enabled("cpu"):
        # The CPU's bf16 kernel for a wide depthwise convolution can loop for ever.
        with torch.autocast("cpu", enabled=False):
            return _convolve(x.float(), weight, bias, stride, padding, groups).to(x.dtype)
    return F.conv2d(x.permute(0, 3, 1, 2), weight, bias, stride, padding, 1, groups).permute(0, 2, 3, 1)
