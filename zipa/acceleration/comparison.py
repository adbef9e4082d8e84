"""Whether a fast path gives the plain model's results."""

from collections.abc import Mapping

import torch
from torch import Tensor

Results = Mapping[str, Tensor]

_TOLERANCE = 0.02
"""Of a result's norm."""
_ROUNDINGS = 4
"""A result may also differ by this many times the plain model's own distance from float32."""
_MOST_BY_ROUNDING = 0.25
"""That distance is not all rounding on a GPU, where dropout's masks depend on the precision."""
_NEGLIGIBLE = 1e-5
"""Of the typical result's size. A gradient that should be zero holds nothing but rounding errors."""
_SAMPLED_ENTRIES = 4096
_FEWEST_ENTRIES = 32
"""Smaller gradients are compared together: by chance, one number may have almost no rounding error."""


def disagreement(fast: Results, plain: Results, exact: Results) -> str | None:
    """In words, the worst difference that rounding does not explain. `exact` are the plain model's in float32."""
    sizes = torch.stack([_rms(exact[name]) for name in exact])
    errors = torch.stack([_rms(fast[name] - plain[name]) for name in exact]).nan_to_num(torch.inf, torch.inf)
    rounding = torch.stack([_rms(plain[name] - exact[name]) for name in exact])
    by_rounding = (_ROUNDINGS * rounding).minimum(_MOST_BY_ROUNDING * (sizes + sizes.median() / 10))
    allowed = _TOLERANCE * sizes + by_rounding + _NEGLIGIBLE * sizes.median()
    if not allowed.isfinite().all():
        return "the plain model's results are not finite"
    if (errors <= allowed).all():
        return None
    worst = int((errors / (allowed + 1e-30)).argmax())
    return f"{list(exact)[worst]} differs by {errors[worst] / sizes[worst]:.0%}"


def sampled(gradients: Results) -> dict[str, Tensor]:
    """What is compared of each parameter's gradient. All of them would take as much memory as the model."""
    found = {f"the gradient of {name}": _sample(x) for name, x in gradients.items() if x.numel() >= _FEWEST_ENTRIES}
    if small := [x.flatten() for x in gradients.values() if x.numel() < _FEWEST_ENTRIES]:
        found["the gradient of the smallest parameters"] = torch.cat(small)
    return found


def _sample(x: Tensor) -> Tensor:
    """Evenly spaced entries, then one for the norm of all."""
    stride = x.numel() // _SAMPLED_ENTRIES | 1
    return torch.cat([x.flatten()[::stride], x.norm()[None] / stride**0.5])


def _rms(x: Tensor) -> Tensor:
    return x.double().square().mean().sqrt()
