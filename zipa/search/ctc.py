"""Searches over one utterance's CTC log probabilities, (time, token)."""

import numpy as np

from zipa.ipa.tokens import BLANK
from zipa.search.hypothesis import Hypothesis
from zipa.search.inventory import Automaton


def greedy_search(log_probs: np.ndarray, blank_penalty: float = 0.0) -> Hypothesis:
    scores = _penalised(log_probs, blank_penalty) if blank_penalty else log_probs
    path = scores.argmax(1)
    return _collapse(path, log_probs, float(scores[np.arange(len(path)), path].sum()))


def prefix_beam_search(
    log_probs: np.ndarray, automaton: Automaton, width: int, nbest: int = 1, blank_penalty: float = 0.0
) -> list[Hypothesis]:
    """The best token sequences, each scored by the sum over its alignments, best first."""
    from zipa.search.prefix_beam import best_paths  # greedy search should not have to wait for numba

    paths, scores = best_paths(_penalised(log_probs, blank_penalty), *automaton, width, nbest)
    return [_collapse(path, log_probs, float(score)) for path, score in zip(paths, scores, strict=True)]


def _penalised(log_probs: np.ndarray, blank_penalty: float) -> np.ndarray:
    scores = log_probs.copy()
    scores[:, BLANK] -= blank_penalty
    return scores


def _collapse(path: np.ndarray, log_probs: np.ndarray, score: float) -> Hypothesis:
    """Merge the repeats of a token for each frame, and drop its blanks."""
    firsts = np.flatnonzero(np.diff(path, prepend=-1))
    lasts = np.append(firsts[1:], len(path)) - 1
    # Sorting by run, then by probability, brings each run's most confident frame to its first place.
    runs = np.repeat(np.arange(len(firsts)), lasts + 1 - firsts)
    peaks = np.lexsort((-log_probs[np.arange(len(path)), path], runs))[firsts]
    spoken = path[firsts] != BLANK
    return Hypothesis.of(path[firsts[spoken]], firsts[spoken], lasts[spoken], log_probs[peaks[spoken]], score)
