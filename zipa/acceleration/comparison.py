"""Whether a fast path gives the plain model's results."""

from collections.abc import Mapping

import torch
from torch import Tensor

Results = Mapping[str, Tensor]

_TOLERANCE = 0.02
"""Of a result's norm."""
_ROUNDINGS = 4
"""A fast path may also be this many times as far from float32 as the plain model is in the same precision."""
_NEGLIGIBLE = 1e-5
"""Of the typical result's size. A gradient that should be zero holds nothing but rounding errors."""


def disagreement(fast: Results, plain: Results, exact: Results) -> str | None:
    """In words, the worst difference that rounding does not explain. `exact` are the plain model's in float32."""
    sizes = torch.stack([_rms(exact[name]) for name in exact])
    errors = torch.stack([_rms(fast[name] - exact[name]) for name in exact]).nan_to_num(torch.inf, torch.inf)
    rounding = torch.stack([_rms(plain[name] - exact[name]) for name in exact])
    allowed = _TOLERANCE * sizes + _ROUNDINGS * rounding + _NEGLIGIBLE * sizes.median()
    if not allowed.isfinite().all():
        return "the plain model's results are not finite"
    if (errors <= allowed).all():
        return None
    worst = int((errors / (allowed + 1e-30)).argmax())
    return f"{list(exact)[worst]} differs by {errors[worst] / sizes[worst]:.0%}"


def sample(x: Tensor, count: int = 4096) -> Tensor:
    """About `count` entries of `x`, then one for its norm. Whole gradients would take as much memory as the model."""
    stride = x.numel() // count | 1
    return torch.cat([x.flatten()[::stride], x.norm()[None] / stride**0.5])


def _rms(x: Tensor) -> Tensor:
    return x.double().square().mean().sqrt()
