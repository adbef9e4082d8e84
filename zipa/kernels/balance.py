"""The two passes over its input that a Balancer needs. Channels come last."""

import torch
from torch import Tensor

from zipa.kernels.choice import kernels_for


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and mean square, in float32."""
    rows = x.reshape(-1, x.shape[-1])
    if x.is_cpu and (kernels := kernels_for(x)):
        return kernels.moments(rows.contiguous())
    return rows.mean(0, dtype=torch.float32), torch.linalg.vector_norm(rows, dim=0, dtype=torch.float32) ** 2 / len(
        rows
    )


def pushed(gradient: Tensor, x: Tensor, at_zero: Tensor, slope: Tensor) -> Tensor:
    """gradient + |gradient| × (at_zero + slope × x)."""
    if kernels := kernels_for(x):
        return kernels.pushed(gradient.contiguous(), x.contiguous(), at_zero, slope)
    return torch.addcmul(gradient, gradient.abs(), torch.addcmul(at_zero, x, slope).to(gradient.dtype))
