"""Kaldi's log-mel filterbank with Lhotse's defaults, for a whole batch on any device."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.audio import SAMPLE_RATE

MEL_BINS = 80
HOP = 160
_WINDOW = 400
_FFT = 512
_PRE_EMPHASIS = 0.97
_BAND_HZ = (20.0, 7600.0)
_FRAMES_AT_ONCE = 256
_MARGIN = (_WINDOW - HOP) // 2


def pad_waveforms(waveforms: Sequence[np.ndarray], pinned: bool = False) -> tuple[Tensor, Tensor]:
    """Stack waveforms as (batch, samples), with their lengths. A GPU can fetch `pinned` ones while it works."""
    lengths = [len(waveform) for waveform in waveforms]
    batch = torch.empty(len(waveforms), max(lengths), pin_memory=pinned)
    for row, waveform in zip(batch.numpy(), waveforms, strict=True):
        row[: len(waveform)], row[len(waveform) :] = waveform, 0
    return batch, torch.tensor(lengths, pin_memory=pinned)


class Fbank(nn.Module):
    kind = "fbank"
    window: Tensor
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        with torch.device("cpu"):  # these are not among the weights, so they must be real even in a meta model
            self.register_buffer("window", torch.hann_window(_WINDOW, periodic=False) ** 0.85, persistent=False)
            self.register_buffer("filters", _mel_filters(), persistent=False)

    @staticmethod
    def lengths(samples: Tensor) -> Tensor:
        return (samples + HOP // 2) // HOP

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Map (batch, samples) to (batch, frames, `MEL_BINS`). Call it outside autocast."""
        frames = _mirror_ends(waveforms, lengths).unfold(1, _WINDOW, HOP)[:, : (waveforms.shape[1] + HOP // 2) // HOP]
        # On a CPU, a few frames at a time stay in the cache from one operation to the next.
        parts = frames.split(max(1, _FRAMES_AT_ONCE // len(frames)), 1) if frames.is_cpu else [frames]
        return torch.cat([self._log_energies(part) for part in parts], 1), self.lengths(lengths)

    def _log_energies(self, frames: Tensor) -> Tensor:
        frames = frames - frames.mean(-1, keepdim=True)
        # The window is zero at its first sample, so that sample's missing predecessor does not matter.
        shaped = frames.new_zeros(*frames.shape[:2], _FFT)
        # Not fused with `alpha`: a quiet band's energy depends on this rounding, and models were trained with it.
        torch.sub(frames[..., 1:], _PRE_EMPHASIS * frames[..., :-1], out=shaped[..., 1:_WINDOW])
        shaped[..., :_WINDOW] *= self.window
        squares = torch.view_as_real(torch.fft.rfft(shaped)).square_()
        energies = (squares[..., 0] + squares[..., 1]) @ self.filters
        return energies.clamp_(min=torch.finfo(torch.float32).eps).log_()


def _mirror_ends(waveforms: Tensor, lengths: Tensor) -> Tensor:
    """Extend each utterance by its own reflection at both ends, so that the padding beyond it is never read."""
    steps = torch.arange(_WINDOW, device=waveforms.device)
    ends = lengths[:, None]
    extended = F.pad(waveforms, (_MARGIN, _WINDOW))
    extended[:, :_MARGIN] = extended[:, _MARGIN : 2 * _MARGIN].flip(1)
    return extended.scatter_(1, _MARGIN + ends + steps, waveforms.gather(1, (ends - 1 - steps).clamp(min=0)))


def _mel_filters() -> Tensor:
    """Triangles, evenly spaced in mel."""

    def mel(hertz: Tensor) -> Tensor:
        return 1127 * torch.log1p(hertz.double() / 700)

    low, high = mel(torch.tensor(_BAND_HZ)).tolist()
    spacing = (high - low) / (MEL_BINS + 1)
    centres = low + spacing * torch.arange(1, MEL_BINS + 1, dtype=torch.float64)
    bins = mel(torch.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE))
    return (1 - (bins[:, None] - centres).abs() / spacing).clamp(min=0).float()
