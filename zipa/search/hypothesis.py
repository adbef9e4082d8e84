"""What every search takes and gives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zipa.errors import ZipaError, unknown

METHODS = ("greedy", "beam")
WIDEST_BEAM = 4096
RIVALS = 3
"""The most alternatives that are given for a phone."""


@dataclass(frozen=True)
class Search:
    method: str = "greedy"
    beam_size: int = 4
    blank_penalty: float = 0.0
    """Taken from the blank's log probability. Above 0, a model writes more phones."""
    nbest: int = 1

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        if not (1 <= self.beam_size <= WIDEST_BEAM and 1 <= self.nbest <= WIDEST_BEAM):
            raise ZipaError(f"the beam size and nbest must be from 1 to {WIDEST_BEAM}")
        if self.nbest > 1 and self.method == "greedy":
            raise ZipaError("greedy search gives one result; for an n-best list choose the method 'beam'")
        if not np.isfinite(self.blank_penalty):
            raise ZipaError("the blank penalty must be a finite number")


class Hypothesis(NamedTuple):
    """A token sequence. Its arrays have an entry for each token."""

    token_ids: np.ndarray
    first_frames: np.ndarray
    last_frames: np.ndarray
    confidences: np.ndarray
    """The model's probability for the token, at its most confident frame."""
    rivals: np.ndarray
    """(token, rival): the likeliest tokens at that frame, which may include this one and the blank."""
    rival_chances: np.ndarray
    score: float
    """The log probability of the alignments that the search kept, less blank penalties."""

    @classmethod
    def of(
        cls, token_ids: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, log_probs: np.ndarray, score: float
    ) -> "Hypothesis":
        """`log_probs` has a row for each token."""
        rows, left = np.arange(len(token_ids)), log_probs.copy()
        rivals, chances = np.empty((len(rows), RIVALS + 1), np.int32), np.empty((len(rows), RIVALS + 1), np.float32)
        for rank in range(RIVALS + 1):
            rivals[:, rank] = best = left.argmax(1)
            chances[:, rank], left[rows, best] = left[rows, best], -np.inf
        return cls(token_ids, firsts, lasts, np.exp(log_probs[rows, token_ids]), rivals, np.exp(chances), score)

    def later_by(self, frames: int) -> "Hypothesis":
        return (
            self._replace(first_frames=self.first_frames + frames, last_frames=self.last_frames + frames)
            if frames
            else self
        )


NO_HYPOTHESIS = Hypothesis.of(*np.zeros((3, 0), np.int64), np.zeros((0, 1), np.float32), 0.0)  # type: ignore[call-arg]
"""For audio that is silent, or too short to give a frame."""
