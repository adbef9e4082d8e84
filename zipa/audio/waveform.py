"""The input of encoders that read samples."""

import torch
from torch import Tensor, nn


class Waveform(nn.Module):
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
            waveforms = centred * (centred.square().sum(1, keepdim=True) / lengths[:, None] + 1e-5).rsqrt()
        return waveforms, lengths
