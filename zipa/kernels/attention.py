"""Attention weights with relative positions.

The arguments are the same throughout:

- `scores`, (batch, head, query, key), by content alone. They are overwritten.
- `seekers`, (batch, query, head, dim): what each query asks of a key's position.
- `positions`, (head, dim, offset), where offset = key − query + frames − 1.
- `lengths`, (batch): the keys that are not padding.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from zipa.kernels.choice import kernels_for

_MOST_FRAMES = 8192
"""A GPU's kernel holds a whole row at once."""


def attention_weights(
    scores: Tensor, seekers: Tensor, positions: Tensor, lengths: Tensor, hook: Callable[[Tensor], Tensor] | None = None
) -> Tensor:
    """The softmax over keys. A `hook` is passed the whole scores, which the kernels never write out."""
    batch, heads, frames, _ = scores.shape
    if hook is None and (kernels := kernels_for(scores)) and frames <= _MOST_FRAMES:
        inputs = scores, seekers.contiguous(), positions.contiguous(), lengths
        return _Weights.apply(*inputs, kernels) if scores.requires_grad else kernels.attention_weights(*inputs)
    by_offset = seekers.permute(2, 0, 1, 3).flatten(1, 2) @ positions
    scores = scores.add_(_by_key(by_offset.view(heads, batch, frames, -1)).transpose(0, 1))
    padding = torch.arange(frames, device=lengths.device) >= lengths[:, None, None, None]
    return ((hook(scores) if hook else scores) + (padding * -1e4).to(scores.dtype)).softmax(-1, scores.dtype)


def _by_key(by_offset: Tensor) -> Tensor:
    """From (..., query, offset) to (..., query, key): each row begins one place further left than the last."""
    *outer, frames, offsets = by_offset.shape
    if torch.onnx.is_in_onnx_export():  # which has no strides
        padded = torch.nn.functional.pad(by_offset, (0, 1)).flatten(2)
        return padded.narrow(2, frames - 1, frames * offsets).view(*outer, frames, offsets).narrow(3, 0, frames)
    return by_offset.as_strided((*outer, frames, frames), (*by_offset.stride()[:2], offsets - 1, 1), frames - 1)


class _Weights(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, seekers: Tensor, positions: Tensor, lengths: Tensor, kernels: Any) -> Tensor:
        weights = kernels.attention_weights(scores, seekers, positions, lengths).detach()
        ctx.save_for_backward(weights, seekers, positions)
        ctx.kernels = kernels
        return weights

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *ctx.kernels.attention_weights_backward(gradient.contiguous(), *ctx.saved_tensors), None, None
