"""The lattice sweeps as a Triton kernel: one program for each utterance, and one parallel scan for each frame."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

_IMPOSSIBLE = tl.constexpr(-1e30)
"""Finite, so that the difference of two impossible scores is a number."""


def sweep_on_gpu(
    blank: Tensor, symbol: Tensor, starts: Tensor, frames: Tensor, label_lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """As `lattice.sum_over_paths`, for contiguous tensors."""
    batch, time, band = blank.shape
    # For each direction: every node's score, and the part of it that goes through a blank arc.
    nodes, by_blank = blank.new_full((2, 2, *blank.shape), _IMPOSSIBLE.value)
    lanes = max(32, triton.next_power_of_2(band))
    _sweep[batch, 2](
        blank, symbol, starts, frames, label_lengths, nodes, by_blank, time, band, lanes, num_warps=min(lanes // 32, 8)
    )
    from_start, to_end = nodes
    total = to_end[:, 0, 0]
    possible = total.isnan() | (total > _IMPOSSIBLE.value / 2)
    arrived = from_start - total.where(possible, 0.0)[:, None, None]
    after_symbol = F.pad(to_end[:, :, 1:], (0, 1), value=_IMPOSSIBLE.value)
    return total.where(possible, -torch.inf), (arrived + by_blank[1]).exp(), (arrived + symbol + after_symbol).exp()


@triton.jit
def _chain(arcs: tl.tensor, score: tl.tensor, next_arcs: tl.tensor, next_score: tl.tensor) -> tuple:
    """Join two runs of nodes. A run is the sum of its symbol arcs, and its last node's score from within the run."""
    carried = score + next_arcs
    return arcs + next_arcs, tl.maximum(carried, next_score) + tl.log(1 + tl.exp(-tl.abs(carried - next_score)))


@triton.jit
def _sweep(
    blank: tl.tensor,
    symbol: tl.tensor,
    starts: tl.tensor,
    frames: tl.tensor,
    label_lengths: tl.tensor,
    nodes: tl.tensor,
    by_blank: tl.tensor,
    time: int,
    band: int,
    LANES: tl.constexpr,
) -> None:
    utterance, backward = tl.program_id(0).to(tl.int64), tl.program_id(1)
    count, length = tl.load(frames + utterance), tl.load(label_lengths + utterance)
    inputs = utterance * time * band
    outputs = inputs + backward.to(tl.int64) * tl.num_programs(0) * time * band
    # Going backward, the lanes hold the band from the top down, so that the same scan serves.
    places = tl.where(backward == 1, LANES - 1 - tl.arange(0, LANES), tl.arange(0, LANES))
    for step in range(count):
        t = tl.where(backward == 1, count - 1 - step, step)
        neighbour = t - 1 + 2 * backward
        positions = tl.load(starts + utterance * time + t) + places
        inside = (places < band) & (positions <= length)
        here = t * band + places

        shifted = positions - tl.load(starts + utterance * time + neighbour, step > 0, 0)
        linked = inside & (step > 0) & (shifted >= 0) & (shifted < band)
        there = neighbour * band + shifted
        origin = inside & (step == 0) & (positions == backward * length)
        across = tl.where(origin, 0.0, tl.load(nodes + outputs + there, linked, _IMPOSSIBLE))
        if backward == 1:
            across += tl.load(blank + inputs + here, inside, 0)
        else:
            across += tl.load(blank + inputs + there, linked, 0)
        along = tl.load(symbol + inputs + here - 1 + backward, inside & (places + backward > 0), 0)

        _, scores = tl.associative_scan((along, across), 0, _chain)
        tl.store(nodes + outputs + here, scores, inside)
        tl.store(by_blank + outputs + here, across, inside)
        tl.debug_barrier()  # the next frame reads what other threads have just written
