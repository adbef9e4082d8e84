"""The k2 back end, with the same three functions as `native`."""

from __future__ import annotations

import k2
import torch
import torch.nn.functional as F
from torch import Tensor

NAME = "k2"
_BLANK = 0


def check_device(device_type: str) -> None:
    if device_type != "cpu" and not (device_type == "cuda" and k2.with_cuda):
        raise RuntimeError(f"this build has no support for {device_type}")


def simple_loss(
    am: Tensor, lm: Tensor, labels: Tensor, frames: Tensor, label_lengths: Tensor, am_scale: float, lm_scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    time = am.shape[1]
    loss, (symbol_use, blank_use) = k2.rnnt_loss_smoothed(
        lm, _lengthened(am, labels.shape[1]), labels, _BLANK, lm_scale, am_scale, _boundary(frames, label_lengths),
        reduction="none", return_grad=True,
    )  # fmt: skip
    return loss, blank_use.mT[:, :time], F.pad(symbol_use.mT[:, :time], (0, 1))


def prune_ranges(blank_use: Tensor, symbol_use: Tensor, frames: Tensor, label_lengths: Tensor, width: int) -> Tensor:
    time, tokens = blank_use.shape[1], blank_use.shape[2] - 1
    symbols = F.pad(_lengthened(symbol_use[:, :, :-1], tokens).mT, (0, 1)).contiguous()
    blanks = _lengthened(blank_use, tokens).mT.contiguous()
    return k2.get_rnnt_prune_ranges(symbols, blanks, _boundary(frames, label_lengths), width)[:, :time]


def pruned_loss(logits: Tensor, labels: Tensor, ranges: Tensor, frames: Tensor, label_lengths: Tensor) -> Tensor:
    logits, ranges = _lengthened(logits, labels.shape[1]), _lengthened(ranges, labels.shape[1])
    return k2.rnnt_loss_pruned(logits, labels, ranges, _BLANK, _boundary(frames, label_lengths), reduction="none")


def _boundary(frames: Tensor, label_lengths: Tensor) -> Tensor:
    return F.pad(torch.stack([label_lengths, frames], dim=1), (2, 0))


def _lengthened(x: Tensor, least: int) -> Tensor:
    """Repeat the last frame as padding, because k2 before 1.24 refuses a batch with more tokens than frames."""
    return x if x.shape[1] >= least else x[:, torch.arange(least, device=x.device).clamp(max=x.shape[1] - 1)]
