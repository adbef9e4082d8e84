"""What `features` computes, for a whole batch on any of PyTorch's devices."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.audio import whisper_features as whisper
from zipa.audio.features import (
    FFT,
    HOP,
    LEAST_ENERGY,
    LEAST_VARIANCE,
    MARGIN,
    PRE_EMPHASIS,
    WINDOW,
    WINDOW_POWER,
    mel_filters,
)

_FRAMES_AT_ONCE = 256


def pad_waveforms(waveforms: Sequence[np.ndarray], pinned: bool = False) -> tuple[Tensor, Tensor]:
    """Stack waveforms, or frames, along a new first axis. A GPU can fetch `pinned` ones while it works."""
    lengths = [len(waveform) for waveform in waveforms]
    batch = torch.empty(len(waveforms), max(lengths), *waveforms[0].shape[1:], pin_memory=pinned)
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
            self.register_buffer("window", torch.hann_window(WINDOW, periodic=False) ** WINDOW_POWER, persistent=False)
            self.register_buffer("filters", torch.tensor(mel_filters()), persistent=False)

    @staticmethod
    def lengths(samples: Tensor) -> Tensor:
        return (samples + HOP // 2) // HOP

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Map (batch, samples) to (batch, frames, `MEL_BINS`). Call it outside autocast."""
        frames = _mirror_ends(waveforms, lengths).unfold(1, WINDOW, HOP)[:, : (waveforms.shape[1] + HOP // 2) // HOP]
        # On a CPU, a few frames at a time stay in the cache from one operation to the next.
        parts = frames.split(max(1, _FRAMES_AT_ONCE // len(frames)), 1) if frames.is_cpu else [frames]
        return torch.cat([self._log_energies(part) for part in parts], 1), self.lengths(lengths)

    def _log_energies(self, frames: Tensor) -> Tensor:
        frames = frames - frames.mean(-1, keepdim=True)
        # The window is zero at its first sample, so that sample's missing predecessor does not matter.
        shaped = frames.new_zeros(*frames.shape[:2], FFT)
        # Not fused with `alpha`: a quiet band's energy depends on this rounding, and models were trained with it.
        torch.sub(frames[..., 1:], PRE_EMPHASIS * frames[..., :-1], out=shaped[..., 1:WINDOW])
        shaped[..., :WINDOW] *= self.window
        squares = torch.view_as_real(torch.fft.rfft(shaped)).square_()
        energies = (squares[..., 0] + squares[..., 1]) @ self.filters
        return energies.clamp_(min=LEAST_ENERGY).log_()


def _mirror_ends(waveforms: Tensor, lengths: Tensor) -> Tensor:
    """Extend each utterance by its own reflection at both ends, so that the padding beyond it is never read."""
    steps = torch.arange(WINDOW, device=waveforms.device)
    ends = lengths[:, None]
    extended = F.pad(waveforms, (MARGIN, WINDOW))
    extended[:, :MARGIN] = extended[:, MARGIN : 2 * MARGIN].flip(1)
    return extended.scatter_(1, MARGIN + ends + steps, waveforms.gather(1, (ends - 1 - steps).clamp(min=0)))


class WhisperMel(nn.Module):
    window: Tensor
    filters: Tensor

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.kind = f"{whisper.KIND} {bins}"
        self.register_buffer("window", torch.tensor(whisper.hann(), device="cpu"), persistent=False)
        self.register_buffer("filters", torch.tensor(whisper.mel_filters(bins), device="cpu"), persistent=False)

    @staticmethod
    def lengths(samples: Tensor) -> Tensor:
        return samples // whisper.HOP

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Map (batch, samples) to (batch, frames, bins). Call it outside autocast."""
        steps, frame_counts = torch.arange(waveforms.shape[1], device=lengths.device), self.lengths(lengths)
        silenced = F.pad(waveforms * (steps < lengths[:, None]), (0, whisper.WINDOW))
        extended = F.pad(silenced, (whisper.WINDOW // 2, 0), "reflect")
        frames = extended.unfold(1, whisper.WINDOW, whisper.HOP)[:, : len(steps) // whisper.HOP]
        energies = torch.view_as_real(torch.fft.rfft(frames * self.window)).square_().sum(-1) @ self.filters
        valid = steps[: frames.shape[1], None] < frame_counts[:, None, None]
        decades = (energies * valid).clamp_(min=whisper.LEAST_ENERGY).log10_()
        return decades.maximum(decades.amax((1, 2), keepdim=True) - whisper.DECADES) / 4 + 1, frame_counts


class Waveform(nn.Module):
    """The input of encoders that read samples."""

    def __init__(self, normalise: bool = True) -> None:
        super().__init__()
        self.normalise = normalise
        self.kind = "normalised waveform" if normalise else "waveform"

    @staticmethod
    def lengths(samples: Tensor) -> Tensor:
        return samples

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Give each utterance a mean of 0 and a variance of 1 over its own length."""
        if self.normalise:
            valid = torch.arange(waveforms.shape[1], device=lengths.device) < lengths[:, None]
            centred = (waveforms - (waveforms * valid).sum(1, keepdim=True) / lengths[:, None]) * valid
            waveforms = centred * (centred.square().sum(1, keepdim=True) / lengths[:, None] + LEAST_VARIANCE).rsqrt()
        return waveforms, lengths


Features = Fbank | WhisperMel | Waveform
