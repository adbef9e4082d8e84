"""One set of attention weights for each layer, and the two kinds of module that use it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from zipa.models.constraints import Balancer, ScorePenalty, Whitener
from zipa.models.encoder import valid_frames
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.parts import Noise, Skip, constrained, rising, small_linear


def relative_positions(frames: int, dim: int, device: torch.device) -> Tensor:
    """Encode the offsets from `1 - frames` to `frames - 1`, far ones more coarsely than near ones."""
    offsets = torch.arange(1 - frames, frames, device=device, dtype=torch.float32)
    compressed = offsets.sign() * torch.log1p(offsets.abs() / math.sqrt(dim))
    angles = torch.atan(compressed * (2 * math.pi / math.sqrt(dim)))[:, None] * torch.arange(
        1, dim // 2 + 1, device=device
    )
    waves = torch.stack([angles.cos(), angles.sin()], dim=-1).flatten(1)
    return nn.functional.pad(waves[:, :-1], (0, 1), value=1.0)


class Weights(NamedTuple):
    all_heads: Tensor
    """(batch, head, query, key)."""
    first_head: Tensor


class RelativeSoftmax(nn.Module):
    """Adds a score for each key's place relative to the query, and takes the softmax over the keys."""

    def __init__(self, config: ZipformerConfig) -> None:
        super().__init__()
        self.penalty = ScorePenalty() if config.constraints else None

    def forward(self, scores: Tensor, position_queries: Tensor, positions: Tensor, lengths: Tensor) -> Weights:
        """The weight of each key for each query.

        Args:
            scores: By content alone, (batch, head, query, key). They are overwritten.
            position_queries: (batch, query, head, dim).
            positions: (head, dim, offset), where offset = key − query + frames − 1.
            lengths: How many keys are not padding.
        """
        batch, heads, frames, _ = scores.shape
        by_offset = position_queries.permute(2, 0, 1, 3).flatten(1, 2) @ nn.functional.pad(positions, (0, 1))
        # Read back with rows that are one shorter, each query's offsets begin one place further left than the last's.
        by_key = by_offset.view(heads, batch, -1).narrow(2, frames - 1, frames * (2 * frames - 1))
        by_key = by_key.view(heads, batch, frames, 2 * frames - 1).narrow(3, 0, frames)
        scores = scores.add_(by_key.transpose(0, 1))
        if self.penalty:
            scores = self.penalty(scores)
        padding = ~valid_frames(lengths, frames)[:, None, None]
        weights = (scores + (padding * -1e4).to(scores.dtype)).softmax(-1, scores.dtype)
        return Weights(weights, weights[:, 0])


class AttentionWeights(nn.Module):
    def __init__(self, config: ZipformerConfig, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.widths = [heads * config.query_dim, heads * config.query_dim, heads * config.position_head_dim]
        # Starting small stands in for dividing the scores by √query_dim.
        self.input = small_linear(dim, sum(self.widths), config.query_dim**-0.25)
        self.position = small_linear(config.position_dim, self.widths[2], 0.05, bias=False)
        self.constrain_keys = constrained(
            config, Balancer((0.4, 0.6), (0.0, 100.0), rate=0.025), Whitener(rising(3.0), 0.025, groups=heads)
        )
        self.softmax = RelativeSoftmax(config)
        self.skip_position = Skip(config, ((0, 0.5), (4000, 0.0)))

    def forward(self, x: Tensor, positions: Tensor, lengths: Tensor, noise: Noise | None) -> Weights:
        batch, frames, _ = x.shape
        queries, keys, position_queries = self.input(x).split(self.widths, dim=-1)
        queries = queries.view(batch, frames, self.heads, -1).transpose(1, 2)
        keys = self.constrain_keys(keys).view(batch, frames, self.heads, -1).transpose(1, 2).contiguous()
        position_queries = self.skip_position(position_queries, noise).view(batch, frames, self.heads, -1)
        by_offset = self.position(positions).view(2 * frames - 1, self.heads, -1).permute(1, 2, 0)
        return self.softmax(queries @ keys.transpose(2, 3), position_queries, by_offset, lengths)


class SelfAttention(nn.Module):
    def __init__(self, config: ZipformerConfig, dim: int, heads: int) -> None:
        super().__init__()
        self.input = nn.Linear(dim, heads * config.value_dim)
        self.output = small_linear(heads * config.value_dim, dim, 0.05)
        self.constrain_output = constrained(config, Whitener(rising(7.5, 3.0)))

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        values = self.input(x).unflatten(-1, (weights.shape[1], -1)).transpose(1, 2)
        return self.constrain_output(self.output((weights @ values).transpose(1, 2).flatten(2)))


class NonlinearAttention(nn.Module):
    """Attends with the first head alone, to values that are gated before and after."""

    def __init__(self, config: ZipformerConfig, dim: int) -> None:
        super().__init__()
        hidden = 3 * dim // 4
        self.input = nn.Linear(dim, 3 * hidden)
        positive = ((0, 0.25), (20_000, 0.05)), ((0, 0.75), (20_000, 0.95))
        self.constrain_gate = constrained(config, Balancer(positive, (0.5, 5.0)))
        self.constrain_values = constrained(config, Whitener(rising(5.0)))
        self.skip_weights = Skip(config, ((0, 0.25), (4000, 0.025)))
        self.output = small_linear(hidden, dim, 0.05)
        self.constrain_output = constrained(
            config, Whitener(rising(5.0, 3.0)), Balancer((0.3, 0.7), (((0, 0.004), (4000, 0.02)), 100.0), rate=0.05)
        )

    def forward(self, x: Tensor, first_head: Tensor, lengths: Tensor, noise: Noise | None) -> Tensor:
        gate, values, output_gate = self.input(x).chunk(3, dim=-1)
        values = self.constrain_values(values) * self.constrain_gate(gate).tanh()
        if (keep := self.skip_weights.draw(values, noise)) is not None:
            # Attending evenly now and then teaches this module to sum up the whole utterance.
            evenly = valid_frames(lengths, x.shape[1]) / lengths[:, None]
            first_head = torch.where(keep > 0, first_head, evenly[:, None].to(first_head.dtype))
        return self.constrain_output(self.output((first_head @ values) * output_gate))
