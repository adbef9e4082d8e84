"""The pruned transducer loss (Kuang et al., arXiv 2206.13236), from k2 or from our own code.

This folder also runs on Python 3.9 and PyTorch 1.13, the newest pair for which PyPI has a k2 to check it against.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import ModuleType

import torch
from torch import Tensor

from zipa.console import log
from zipa.errors import ZipaError, first_words
from zipa.losses.transducer import native


@cache
def choose_back_end(wanted: str, device_type: str) -> ModuleType:
    """`wanted` is `k2`, `native`, or `auto` for k2 wherever it works."""
    back_end: ModuleType = native
    aside = ""
    if wanted != "native":
        try:
            from zipa.losses.transducer import with_k2

            with_k2.check_device(device_type)
            back_end = with_k2
        except Exception as error:  # a k2 that was built for another torch fails in many ways
            reason = first_words(error)
            if wanted == "k2":
                raise ZipaError(f"k2 cannot be used: {reason}") from None
            aside = f" (k2 cannot be used: {reason})"
    log.info("transducer loss: %s%s", back_end.NAME, aside)
    return back_end


def transducer_losses(
    am: Tensor,
    lm: Tensor,
    join: Callable[[Tensor], Tensor],
    labels: Tensor,
    frames: Tensor,
    label_lengths: Tensor,
    prune_range: int = 5,
    am_scale: float = 0.0,
    lm_scale: float = 0.0,
    back_end: str = "auto",
) -> tuple[Tensor, Tensor]:
    """Each utterance's simple loss and pruned loss.

    Args:
        am: The simple joiner's logits from the encoder, (batch, time, token).
        lm: Its logits from the decoder, (batch, label position + 1, token).
        join: Maps label positions (batch, time, range) to the real joiner's logits (batch, time, range, token).
        labels: (batch, label position), padded with blanks.
        frames: Each utterance's number of frames.
        label_lengths: Each utterance's number of tokens.
        prune_range: How many label positions the real joiner is run on, for each frame. A label with more than
            `prune_range - 1` tokens a frame cannot be reached, and has a pruned loss of 0.
        am_scale: The simple loss's share for the encoder alone.
        lm_scale: Its share for the decoder alone.
        back_end: As for `choose_back_end`.
    """
    chosen = choose_back_end(back_end, am.device.type)
    lengths = frames.long(), label_lengths.long()
    with torch.autocast(am.device.type, enabled=False):
        simple, *occupancies = chosen.simple_loss(am.float(), lm.float(), labels, *lengths, am_scale, lm_scale)
        ranges = chosen.prune_ranges(*occupancies, *lengths, min(prune_range, lm.shape[1]))
    logits = join(ranges)
    with torch.autocast(am.device.type, enabled=False):
        reachable = label_lengths <= frames * (prune_range - 1)
        # An unreachable label is cut to a length that its range holds, so that no infinity enters the gradient.
        last_start = ranges[:, :, 0].gather(1, lengths[0][:, None] - 1)[:, 0]
        pruned = chosen.pruned_loss(logits.float(), labels, ranges, lengths[0], lengths[1].where(reachable, last_start))
    return simple, pruned * reachable
