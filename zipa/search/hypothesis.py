"""What every search gives."""

from typing import NamedTuple

import numpy as np

MOST_ALTERNATIVES = 3
"""The most alternatives that are given for a phone."""
PER_TOKEN = ("token_ids", "first_frames", "last_frames", "confidences", "top_ids", "top_probabilities")
"""The fields of a hypothesis that have an entry for each token."""


class Hypothesis(NamedTuple):
    """A token sequence, with its times and scores."""

    token_ids: np.ndarray
    first_frames: np.ndarray
    last_frames: np.ndarray
    confidences: np.ndarray
    """The model's probability for the token, at its most confident frame."""
    top_ids: np.ndarray
    """(token, rank): the likeliest tokens at that frame, which may include this one and the blank."""
    top_probabilities: np.ndarray
    score: float
    """The log probability that is reported. From a `Searcher`, it does not depend on the blank penalty."""
    search_score: float
    """What hypotheses are ranked by: the log probability of the alignments that were kept, less blank penalties."""

    @classmethod
    def of(
        cls, token_ids: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, log_probs: np.ndarray, score: float
    ) -> "Hypothesis":
        """`log_probs` has a row for each token."""
        rows = np.arange(len(token_ids))
        top_ids = np.empty((len(rows), MOST_ALTERNATIVES + 1), np.int32)
        top_log_probs = np.empty(top_ids.shape, np.float32)
        remaining = log_probs.copy()
        for rank in range(MOST_ALTERNATIVES + 1):  # several times faster than a partial sort
            best = remaining.argmax(1)
            top_ids[:, rank] = best
            top_log_probs[:, rank] = remaining[rows, best]
            remaining[rows, best] = -np.inf
        confidences = np.exp(log_probs[rows, token_ids])
        return cls(token_ids, firsts, lasts, confidences, top_ids, np.exp(top_log_probs), score, score)

    def later_by(self, frames: int) -> "Hypothesis":
        if not frames:
            return self
        return self._replace(first_frames=self.first_frames + frames, last_frames=self.last_frames + frames)


_EMPTY = np.zeros(0, np.int64)
NO_HYPOTHESIS = Hypothesis.of(_EMPTY, _EMPTY, _EMPTY, np.zeros((0, 1), np.float32), 0.0)
"""For audio that is silent, or too short to give a frame."""
