"""Our own back end. Sizes: N utterances, T frames, U label tokens, V tokens in all, R positions in a range."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from zipa.losses.transducer.lattice import sum_over_paths

NAME = "native"
_TINY = torch.finfo(torch.float32).tiny


def simple_loss(
    am: Tensor, lm: Tensor, labels: Tensor, frames: Tensor, label_lengths: Tensor, am_scale: float, lm_scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss of a joiner that adds its inputs, and how much its blank and symbol arcs (N, T, U + 1) are used.

    An arc's score mixes three log probabilities: the joiner's, the decoder's alone, and the encoder's with a unigram.
    Each is a sum of a term for the frame, a term for the position and a normaliser, so no (N, T, U, V) tensor is made.
    """
    joint_scale = 1 - am_scale - lm_scale
    am, lm = am.log_softmax(-1), lm.log_softmax(-1)
    am_probs, lm_probs = am.exp(), lm.exp()
    by_frame, by_position = (joint_scale + am_scale) * am, (joint_scale + lm_scale) * lm
    if am_scale:
        unigram = lm_probs.mean((0, 1)) + _TINY  # over the whole padded batch, as in k2
        by_frame = by_frame + am_scale * (unigram.log() - (am_probs @ unigram).log()[..., None])
    normaliser = (am_probs @ lm_probs.mT).add_(_TINY).log() * -joint_scale

    following = F.pad(labels, (0, 1))
    blank = (normaliser + by_frame[:, :, :1]).add_(by_position[:, None, :, 0])
    symbol = normaliser + by_frame.gather(2, following[:, None].expand(-1, am.shape[1], -1))
    symbol += by_position.gather(2, following[..., None]).mT
    score, blank_use, symbol_use = sum_over_paths(blank, symbol, labels.new_zeros(am.shape[:2]), frames, label_lengths)
    return -score, blank_use, symbol_use


def prune_ranges(blank_use: Tensor, symbol_use: Tensor, frames: Tensor, label_lengths: Tensor, width: int) -> Tensor:
    """For each frame, the `width` consecutive label positions that hold most of the paths: (N, T, R)."""
    # Paths that leave a frame from within the range, less those that entered the range from below during it.
    kept = blank_use.unfold(2, width, 1).sum(-1)
    kept[:, :, 1:] -= symbol_use[:, :, : kept.shape[2] - 1]
    times = torch.arange(kept.shape[1], device=kept.device)
    last = (label_lengths[:, None] - width + 1).clamp(min=0)
    starts = kept.argmax(2).where(times < frames[:, None] - 1, last)

    # A path needs ranges that never go back, that overlap from frame to frame, and that begin at 0.
    furthest = (width - 1) * times
    starts = furthest - _least_from_here_on(furthest - _least_from_here_on(starts)).clamp(min=0)
    return starts[..., None] + torch.arange(width, device=kept.device)


def _least_from_here_on(x: Tensor) -> Tensor:
    return x.flip(1).cummin(1).values.flip(1)


def pruned_loss(logits: Tensor, labels: Tensor, ranges: Tensor, frames: Tensor, label_lengths: Tensor) -> Tensor:
    """The loss over the paths that stay within `ranges`, from logits (N, T, R, V)."""
    following = F.pad(labels, (0, 1)).gather(1, ranges.flatten(1)).view(*ranges.shape, 1)
    blank, symbol = logits.log_softmax(-1).gather(3, F.pad(following, (1, 0))).unbind(3)
    return -sum_over_paths(blank, symbol, ranges[:, :, 0], frames, label_lengths)[0]
