"""What a recording itself shows of where phones begin and end."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zipa.audio import SAMPLE_RATE
from zipa.audio.fbank import HOP

HOP_SECONDS = HOP / SAMPLE_RATE
_SIDE_HOPS = 3
_STRETCH_HOPS, _LEAST_PAUSE_HOPS = 1500, 20
_QUIET_SHARE, _LEAST_DROP, _MOST_DROP = 0.3, 4.0, 8.0


def measure(filterbanks: Tensor, lengths: Tensor) -> Tensor:
    """(batch, hop, 2): each hop's log energy, and how much the spectrum changes at its start."""
    hops = torch.arange(-_SIDE_HOPS, filterbanks.shape[1] + _SIDE_HOPS - 1, device=lengths.device)
    bands = filterbanks.unflatten(2, (-1, 4)).mean(3)
    extended = bands.gather(
        1, hops.clamp(min=0).minimum(lengths[:, None] - 1)[..., None].expand(-1, -1, bands.shape[2])
    )
    means = F.avg_pool1d(extended.mT, _SIDE_HOPS, 1)
    change = (means[..., _SIDE_HOPS:] - means[..., :-_SIDE_HOPS]).abs().mean(1)
    return torch.stack([bands[..., 1:].logsumexp(2), change], dim=2)  # the lowest band holds rumble and hum


class Cues(NamedTuple):
    """Each has an entry for each hop of a recording."""

    level: np.ndarray
    change: np.ndarray

    def pauses(self) -> np.ndarray:
        """Whether each hop is in a quiet run that is too long for a stop's closure, or that touches an end."""
        quiet = []
        for stretch in np.array_split(self.level, max(1, len(self.level) // _STRETCH_HOPS)):
            floor, peak = np.percentile(stretch, [2, 98])
            quiet.append(stretch < peak - np.clip((1 - _QUIET_SHARE) * (peak - floor), _LEAST_DROP, _MOST_DROP))
        is_quiet = np.concatenate(quiet)
        sizes = np.diff(np.flatnonzero(np.diff(is_quiet, prepend=~is_quiet[0], append=~is_quiet[-1])))
        counts = sizes >= _LEAST_PAUSE_HOPS
        counts[[0, -1]] = True
        return is_quiet & counts.repeat(sizes)
