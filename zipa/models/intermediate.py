"""CTC on the stream inside an encoder (Lee and Watanabe, arXiv 2102.03216)."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn

from zipa.settings import Count, Settings, Whole


class IntermediateConfig(Settings, frozen=True):
    after: tuple[Count, ...]
    """The encoder's stages, counted from 1."""
    conditioning: bool = False
    """Feed each posterior back into the stream (Nozaki and Komatsu, arXiv 2104.02724)."""
    spelling_units: Whole = 0
    """Above 0, predict the orthography in up to this many SentencePiece units, instead of the phones."""


class InnerCtc(NamedTuple):
    """The layers that all chosen stages share. A stream that is narrower than they are uses their first channels."""

    after: tuple[int, ...]
    predictor: nn.Linear
    conditioning: nn.Linear | None

    def log_probs(self, x: Tensor) -> Tensor:
        return self.predictor(F.pad(x, (0, self.predictor.in_features - x.shape[-1]))).float().log_softmax(-1)

    def conditioned(self, x: Tensor, log_probs: Tensor) -> Tensor:
        return x + self.conditioning(log_probs.exp())[..., : x.shape[-1]] if self.conditioning else x
