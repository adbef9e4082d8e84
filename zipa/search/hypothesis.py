"""What every search takes and gives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zipa.errors import ZipaError, unknown

METHODS = ("greedy", "beam")
WIDEST_BEAM = 4096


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
    score: float
    """The log probability of the alignments that the search kept, less blank penalties."""


NO_HYPOTHESIS = Hypothesis(*np.zeros((4, 0), np.int64), score=0.0)  # type: ignore[misc]
"""For audio that is too short to give a frame."""
