"""Matrix products.

PyTorch gives those in float32 to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which PyTorch also
carries, is twice as fast there.
"""

from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.acceleration.rounding import round_up

# In multiplications. oneDNN takes half a millisecond to write the code for each new shape.
_WORTH_ONEDNN = 20_000_000
_WORTH_ITS_OWN_SHAPE = 400_000_000
_WORTH_TRANSPOSING = 100_000_000


class OneDnnLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if not _suits_onednn(x):
            return F.linear(x, self.weight, self.bias)
        if torch.is_grad_enabled():
            return _Product.apply(x, self.weight, self.bias)
        return product(x, self.weight, self.bias)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (for_x, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            product(gradient, weight.T) if for_x else None,
            weight_gradient(gradient, x) if for_weight else None,
            gradient.flatten(0, -2).sum(0) if for_bias else None,
        )


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`, with no gradient."""
    work = x.numel() * weight.shape[0]
    if work < _WORTH_ONEDNN or not _suits_onednn(x):
        return F.linear(x, weight, bias)
    rows = x.reshape(-1, x.shape[-1])
    count = rows.shape[0]
    if work < _WORTH_ITS_OWN_SHAPE and (spare := round_rows(count) - count):
        rows = torch.cat([rows, rows[:spare]])
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")[:count].view(*x.shape[:-1], -1)


def weight_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    gradient, x = gradient.flatten(0, -2), x.flatten(0, -2)
    if x.numel() * gradient.shape[1] < _WORTH_TRANSPOSING or not _suits_onednn(x):
        return gradient.T @ x
    # oneDNN reads its second matrix in either order. The first is transposed, in pieces that stay in the cache.
    narrow, wide = sorted((gradient, x), key=lambda matrix: matrix.shape[1])
    pieces = zip(narrow.split(1024), wide.split(1024), strict=True)
    first, *rest = (torch.ops.mkldnn._linear_pointwise(a.T, b.T, None, "none", [], "") for a, b in pieces)
    for piece in rest:
        first += piece
    return first if narrow is gradient else first.T


def round_rows(count: int) -> int:
    """At most 6% more, so that few different shapes occur."""
    return round_up(count, significant_bits=5)


def _suits_onednn(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and _mkl_is_slow() and not torch.is_autocast_enabled("cpu")


@cache
def _mkl_is_slow() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
