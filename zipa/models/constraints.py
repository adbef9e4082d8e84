"""Zipformer's constraints on activations and parameters. Each leaves its input alone and adjusts its gradient.

The paper's code applies each one at random, with some probability. Here they come round regularly, at the strength
that gives the same mean effect, and their gradients are written out instead of taken from a nested backward pass.
"""

import math
from typing import Any

import torch
from torch import Tensor

from zipa.models.schedule import Curve, Periodic, Schedule

_TINY = 1e-20


class _Adjusted(torch.autograd.Function):
    """Passes `x` on. On the way back, `rule(gradient, x, values, option)` replaces the gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, values: Tensor | None, rule: Any, option: Any) -> Tensor:
        ctx.save_for_backward(x, values)
        ctx.rule, ctx.option = rule, option
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        x, values = ctx.saved_tensors
        return ctx.rule(gradient, x, values, ctx.option), None, None, None


class Balancer(Periodic):
    """Steers each channel's share of positive values, and its mean magnitude, into a range. Channels come last."""

    def __init__(
        self,
        positive: tuple[Curve, Curve] = (0.05, 0.95),
        magnitude: tuple[Curve, Curve] = (0.2, 100.0),
        rate: Curve = ((0, 0.5), (8000, 0.125)),
    ) -> None:
        super().__init__()
        self.limits = Schedule(*positive, *magnitude, rate)

    def forward(self, x: Tensor) -> Tensor:
        return _Adjusted.apply(x, self.limits.values, self._adjust, None) if self.acts else x

    def _adjust(self, gradient: Tensor, x: Tensor, limits: Tensor, _: None) -> Tensor:
        # The limits as they would show in a normal distribution's mean / deviation and root mean square.
        offset_limits = 0.8139535143 * torch.atanh(2 * limits[:2] - 1)
        rms_limits = math.sqrt(math.pi / 2) * limits[2:4]
        strength = 0.04 * Periodic.PERIOD * limits[4]

        mean, square = self.moments(x)
        square = square.clamp(min=_TINY)
        variance = (square - mean**2).clamp(min=1e-10)
        offset, rms = mean * variance.rsqrt(), square.sqrt()
        lower_offset = (offset - offset.clamp(offset_limits[0], offset_limits[1])).sign() * variance.rsqrt()
        lower_rms = (rms - rms.clamp(rms_limits[0], rms_limits[1])).sign() / square
        # The gradient of ±offset ± log rms is a line in x. It is scaled to a root mean square of `strength`.
        slope = lower_rms - lower_offset * mean / variance
        at_mean = lower_offset + lower_rms * mean
        scale = strength / torch.hypot(at_mean, slope * variance.sqrt()).clamp(min=_TINY)
        return self.push(gradient, x, (at_mean - slope * mean) * scale, slope * scale)

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each channel's mean and mean square, in float32."""
        rows = x.reshape(-1, x.shape[-1])
        norms = torch.linalg.vector_norm(rows, dim=0, dtype=torch.float32)
        return rows.mean(0, dtype=torch.float32), norms**2 / rows.shape[0]

    def push(self, gradient: Tensor, x: Tensor, at_zero: Tensor, slope: Tensor) -> Tensor:
        """gradient + |gradient| × (at_zero + slope × x)."""
        return torch.addcmul(gradient, gradient.abs(), torch.addcmul(at_zero, x, slope).to(gradient.dtype))


class Whitener(Periodic):
    """Acts when a few directions hold most of the variance: when mean(λ²) / mean(λ)² passes `limit`.

    λ are the eigenvalues of the covariance within each of `groups` groups of channels, which come last.
    """

    def __init__(self, limit: Curve, strength: float = 0.01, groups: int = 1) -> None:
        super().__init__()
        self.settings = Schedule(limit, strength)
        self.groups = groups

    def forward(self, x: Tensor) -> Tensor:
        return _Adjusted.apply(x, self.settings.values, self._adjust, None) if self.acts else x

    def _adjust(self, gradient: Tensor, x: Tensor, settings: Tensor, _: None) -> Tensor:
        grouped = x.reshape(-1, self.groups, x.shape[-1] // self.groups).transpose(0, 1)
        centred = grouped - grouped.mean(1, keepdim=True)
        covariance = self.gram(centred).float() / centred.shape[1]
        channels = torch.arange(covariance.shape[1], device=x.device)
        identity = channels[:, None] == channels
        trace = (covariance * identity).sum() + _TINY
        squares = covariance.square().sum()
        too_uneven = x.shape[-1] * squares >= settings[0] * trace**2
        direction = (covariance - squares / trace * identity) / trace
        return self.push(gradient, centred, direction.to(x.dtype), too_uneven * settings[1])

    def gram(self, centred: Tensor) -> Tensor:
        """From (group, row, channel) to (group, channel, channel)."""
        return centred.mT @ centred

    def project(self, centred: Tensor, direction: Tensor) -> Tensor:
        return centred @ direction

    def push(self, gradient: Tensor, centred: Tensor, direction: Tensor, strength: Tensor) -> Tensor:
        """Add `centred @ direction`, scaled to `strength` times the gradient's norm."""
        push = self.project(centred, direction).transpose(0, 1).reshape(gradient.shape)
        scale = strength * _norm(gradient) / (_norm(push) + _TINY)
        return torch.addcmul(gradient, push, scale.to(gradient.dtype))


def _norm(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dtype=torch.float32)


class ScorePenalty(Periodic):
    """Pulls attention scores back within ±25, where 16-bit floats still resolve them."""

    LIMIT = 25.0
    STRENGTH = 1e-5 * Periodic.PERIOD

    def forward(self, scores: Tensor) -> Tensor:
        return _Adjusted.apply(scores, None, _penalise, None) if self.acts else scores


def _penalise(gradient: Tensor, scores: Tensor, *_: None) -> Tensor:
    excess = torch.nn.functional.hardshrink(scores, ScorePenalty.LIMIT).sign()
    return torch.add(gradient, excess, alpha=ScorePenalty.STRENGTH)


def within(parameter: Tensor, limits: Tensor) -> Tensor:
    """Where a parameter is outside `limits` and its gradient leads further out, lead it gently back instead."""
    return _Adjusted.apply(parameter, limits, _turn_back, None)


def _turn_back(gradient: Tensor, parameter: Tensor, limits: Tensor, _: None) -> Tensor:
    outward = gradient * (parameter.clamp(limits[0], limits[1]) - parameter) > 0
    return torch.where(outward, -0.2 * gradient, gradient)


def damped(x: Tensor, factor: float) -> Tensor:
    """Scale the gradient of `x` by `factor`."""
    return _Adjusted.apply(x, None, _scale, factor)


def _scale(gradient: Tensor, _x: Tensor, _values: None, factor: float) -> Tensor:
    return gradient * factor
