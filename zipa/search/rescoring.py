"""Joint decoding: ranking CTC's hypotheses again with an attention decoder."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from zipa.search.hypothesis import Hypothesis

_LABELS_AT_ONCE = 16


class AttentionDecoder(Protocol):
    """What rescoring needs of an attention decoder."""

    @property
    def share(self) -> float:
        """Its weight in the mixed score. CTC has the rest."""

    def losses(self, frames: np.ndarray, labels: list[np.ndarray]) -> np.ndarray:
        """The negative log probability of each label, given one chunk's encoder frames (time, width)."""


def rescore(decoder: AttentionDecoder, frames: np.ndarray, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Rank one chunk's hypotheses by a mix of their scores and the decoder's."""
    labels = [hypothesis.token_ids for hypothesis in hypotheses]
    losses: list[float] = []
    for start in range(0, len(labels), _LABELS_AT_ONCE):
        losses += decoder.losses(frames, labels[start : start + _LABELS_AT_ONCE]).tolist()

    share = decoder.share
    mixed = [
        hypothesis._replace(
            score=(1 - share) * hypothesis.score - share * loss,
            search_score=(1 - share) * hypothesis.search_score - share * loss,
        )
        for hypothesis, loss in zip(hypotheses, losses, strict=True)
    ]
    return sorted(mixed, key=lambda hypothesis: -hypothesis.search_score)
