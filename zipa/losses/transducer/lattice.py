"""The sum over all paths through a band of a transducer's lattice.

At frame t the band holds the label positions from `starts[t]` on. A path begins at position 0 of frame 0. A symbol
arc leads to the next position, a blank arc to the next frame, and the last blank leaves from the end of the label.

The forward sweep notes what share of each node's probability came by its symbol arc. The backward sweep then only
has to divide up each node's traffic by that share, and needs no exponentials.
"""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from zipa.console import log
from zipa.errors import first_words

_NODES_WORTH_THREADS = 200_000


def sum_over_paths(
    blank: Tensor, symbol: Tensor, starts: Tensor, frames: Tensor, label_lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """From arc scores (batch, time, band): the log of each utterance's sum, and the probability of each arc's use."""
    return _SumOverPaths.apply(blank, symbol, starts, frames, label_lengths)


class _SumOverPaths(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        score, blank_use, symbol_use = _sweep_anywhere(*(tensor.detach().contiguous() for tensor in inputs))
        ctx.save_for_backward(blank_use, symbol_use)
        ctx.mark_non_differentiable(blank_use, symbol_use)
        ctx.set_materialize_grads(False)
        return score, blank_use, symbol_use

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *_: None) -> tuple[Tensor | None, ...]:
        blank_use, symbol_use = ctx.saved_tensors
        return blank_use * gradient[:, None, None], symbol_use * gradient[:, None, None], None, None, None


def _sweep_anywhere(*inputs: Tensor) -> tuple[Tensor, ...]:
    device = inputs[0].device
    if device.type == "cuda" and _gpu_sweep_works(device):
        from zipa.losses.transducer.lattice_gpu import sweep_on_gpu

        return sweep_on_gpu(*inputs)
    return tuple(tensor.to(device) for tensor in _sweep_on_cpu(*(tensor.cpu() for tensor in inputs)))


@cache
def _gpu_sweep_works(device: torch.device) -> bool:
    """Triton needs a C compiler and a recent GPU. Only a launch shows that it has them, and gives the CPU's results."""
    scores = torch.randn(2, 2, 50, 40, generator=torch.Generator().manual_seed(0))
    lattice = *scores, torch.zeros(2, 50, dtype=torch.long), torch.tensor([50, 31]), torch.tensor([39, 7])
    try:
        from zipa.losses.transducer.lattice_gpu import sweep_on_gpu

        found = [x.cpu() for x in sweep_on_gpu(*(x.to(device) for x in lattice))]
        torch.testing.assert_close(found, list(_sweep_on_cpu(*lattice)), atol=1e-3, rtol=1e-3)
    except Exception as error:
        log.warning("the transducer's lattice is summed on the CPU, which is slower: %s", first_words(error))
        return False
    return True


def _sweep_on_cpu(blank: Tensor, *others: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    blank_use, symbol_use = torch.zeros_like(blank), torch.zeros_like(blank)
    utterances = list(zip(*(tensor.numpy() for tensor in (blank, *others, blank_use, symbol_use))))  # noqa: B905
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        each = pool.map if blank.numel() > _NODES_WORTH_THREADS else map
        scores = list(each(lambda arrays: _sweep(*arrays), utterances))
    return torch.tensor(scores, dtype=blank.dtype), blank_use, symbol_use


@numba.njit(cache=True, nogil=True)
def _sweep(
    blank: np.ndarray,
    symbol: np.ndarray,
    starts: np.ndarray,
    frames: int,
    length: int,
    blank_use: np.ndarray,
    symbol_use: np.ndarray,
) -> float:
    band = blank.shape[1]
    by_symbol = np.zeros((frames, band))
    # Indexed by label position: the score of all paths that enter this frame there.
    entering = np.full(length + 1, -np.inf)
    entering[0] = 0.0
    for t in range(frames):
        start, from_below = starts[t], -np.inf
        for place in range(min(band, length + 1 - start)):
            score = entering[start + place]
            lead = from_below - score
            if lead > 30:  # the smaller is lost in rounding
                score, by_symbol[t, place] = from_below, 1.0
            elif lead > -30:
                ratio = math.exp(lead)
                score, by_symbol[t, place] = score + math.log(1 + ratio), ratio / (1 + ratio)
            elif math.isnan(from_below):
                score = from_below
            entering[start + place] = score + blank[t, place]
            from_below = score + symbol[t, place]
    total = entering[length]

    leaving = np.zeros(length + 1)
    leaving[length] = total > -np.inf
    for t in range(frames - 1, -1, -1):
        start, upward = starts[t], 0.0
        for place in range(min(band, length + 1 - start) - 1, -1, -1):
            blank_use[t, place], symbol_use[t, place] = leaving[start + place], upward
            traffic = leaving[start + place] + upward
            if traffic < 1e-20:  # denormal numbers would slow every later step on the CPU
                traffic = 0.0
            upward = traffic * by_symbol[t, place]
            leaving[start + place] = traffic - upward
    return total
