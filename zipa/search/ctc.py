"""Searches over one chunk's CTC log probabilities, (time, token)."""

import numpy as np

from zipa.ipa.tokens import BLANK
from zipa.search.hypothesis import Hypothesis
from zipa.search.inventory import Automaton

_REACH_STATES = 32
"""How far an alignment may stray from a hypothesis's own and still count in its score. A token has two states."""


def greedy_search(log_probs: np.ndarray, blank_penalty: float = 0.0) -> Hypothesis:
    scores = penalised(log_probs, blank_penalty)
    path = scores.argmax(1)
    return collapse(path, log_probs, float(scores[np.arange(len(path)), path].sum()))


def prefix_beam_search(
    log_probs: np.ndarray, automaton: Automaton, width: int, nbest: int = 1, blank_penalty: float = 0.0
) -> list[Hypothesis]:
    """The best token sequences, each scored by the sum over its alignments, best first."""
    from zipa.search.prefix_beam import best_paths  # greedy search should not have to wait for numba

    # Each type of array would be compiled for afresh.
    scores = np.require(penalised(log_probs, blank_penalty), np.float32, ["C", "W"])
    return [collapse(path, log_probs, score) for path, score in best_paths(scores, automaton, width, nbest)]


def sequence_score(log_probs: np.ndarray, hypothesis: Hypothesis, combine: np.ufunc) -> float:
    """The log probability of a hypothesis's tokens, over the alignments that stay near its own.

    `combine` is `np.logaddexp` for their sum, or `np.maximum` for the best of them.
    """
    tokens = hypothesis.token_ids
    labels = np.full(2 * len(tokens) + 1, BLANK)
    labels[1::2] = tokens
    skipping = np.full(len(labels), -np.inf)  # added for passing over the blank before a state
    skipping[3::2] = np.where(tokens[1:] == tokens[:-1], -np.inf, 0.0)
    own_states = 2 * np.searchsorted(hypothesis.first_frames, np.arange(len(log_probs)), side="right")

    padded = np.full(len(labels) + 2, -np.inf)
    skipped_from, moved_from, scores = padded[:-2], padded[1:-1], padded[2:]
    scores[0] = 0.0
    for frame, own_state in zip(log_probs, own_states.tolist(), strict=True):
        band = slice(max(own_state - _REACH_STATES, 0), own_state + _REACH_STATES)
        arriving = combine(moved_from[band], skipped_from[band] + skipping[band])
        scores[band] = combine(scores[band], arriving) + frame[labels[band]]
        scores[: band.start] = -np.inf
    return float(combine.reduce(scores[-2:]))


def penalised(scores: np.ndarray, blank_penalty: float) -> np.ndarray:
    """Log probabilities or logits, (row, token), with the penalty taken from the blank's."""
    if not blank_penalty:
        return scores
    scores = scores.copy()
    scores[:, BLANK] -= blank_penalty
    return scores


def collapse(path: np.ndarray, log_probs: np.ndarray, score: float) -> Hypothesis:
    """Merge the repeats of a token for each frame, and drop its blanks."""
    firsts = np.flatnonzero(np.diff(path, prepend=-1))
    lasts = np.append(firsts[1:], len(path)) - 1
    # Sorting by run, then by probability, brings each run's most confident frame to its first place.
    runs = np.repeat(np.arange(len(firsts)), lasts + 1 - firsts)
    peaks = np.lexsort((-log_probs[np.arange(len(path)), path], runs))[firsts]
    spoken = path[firsts] != BLANK
    return Hypothesis.of(path[firsts[spoken]], firsts[spoken], lasts[spoken], log_probs[peaks[spoken]], score)
