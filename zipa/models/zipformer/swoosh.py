"""Zipformer's activation functions."""

import torch.nn.functional as F
from torch import Tensor, nn


class Swoosh(nn.Module):
    """softplus(x − shift) − slope × x − offset, for `x` of shape (batch, time, ...)."""

    def __init__(self, shift: float, offset: float) -> None:
        super().__init__()
        self.shift, self.slope, self.offset = shift, 0.08, offset

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x - self.shift).sub_(x, alpha=self.slope).sub_(self.offset)

    def into(self, layer: nn.Linear, x: Tensor, scales: Tensor | None = None) -> Tensor:
        """A linear layer's output for the activations, which are multiplied by any `scales` (batch, 1, channel)."""
        return layer(self(x) if scales is None else self(x) * scales.to(x.dtype))


def swoosh_l() -> Swoosh:
    return Swoosh(shift=4.0, offset=0.035)


def swoosh_r() -> Swoosh:
    return Swoosh(shift=1.0, offset=0.313261687)
