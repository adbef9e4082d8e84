"""CTC prefix beam search (Hannun et al., arXiv 1408.2873), compiled.

Each prefix has two scores: for its alignments that end on a blank, and for those that end on its last token. Each score
remembers its largest contributor, which gives the tokens' times.
"""

import numba
import numpy as np

from zipa.ipa.tokens import BLANK
from zipa.search.beam import NO_SLOT, best_candidates, empty_prefixes, extended, parent_slots, whole_slots
from zipa.search.inventory import Automaton

_ON_BLANK, _ON_TOKEN = 0, 1
_STEP = np.dtype([("token", np.int32), ("source", np.int32)])
"""What an alignment has at one frame, and where it was at the frame before, as 2 × slot + ending."""


def best_paths(scores: np.ndarray, automaton: Automaton, width: int, nbest: int) -> list[tuple[np.ndarray, float]]:
    """An alignment (a token for each frame) of each of the best prefixes, with that prefix's score."""
    steps = np.zeros((len(scores), width, 2), _STEP)
    prefixes, endings = _search(scores, empty_prefixes(1), automaton.moves, automaton.whole, steps)
    return [
        (_trace_back(steps, slot, endings[slot].argmax()), float(np.logaddexp(*endings[slot])))
        for slot in whole_slots(prefixes, automaton.whole)[:nbest]
    ]


@numba.njit(cache=True, nogil=True)
def _search(
    scores: np.ndarray, prefixes: np.ndarray, moves: np.ndarray, whole: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in `steps` (frame, slot, ending). Returns the last beam, and its scores by slot and ending."""
    width, token_count = steps.shape[1], scores.shape[1]
    candidates = np.empty((width, token_count))
    endings = np.zeros((width, 2))
    endings[0, _ON_TOKEN] = -np.inf
    following = np.empty((width, 2))
    # By slot and ending, the score and the source of the candidate that leaves the prefix as it is.
    staying = np.empty((width, 2))
    staying_source = np.empty((width, 2), np.int64)

    for t, frame in enumerate(scores):
        for slot in range(len(prefixes)):
            last = prefixes[slot].last_token
            total = np.logaddexp(endings[slot, _ON_BLANK], endings[slot, _ON_TOKEN])
            for token in range(token_count):
                candidates[slot, token] = total + frame[token]
            candidates[slot, last] = endings[slot, _ON_BLANK] + frame[last]  # a repeat needs a blank before it
            staying[slot, _ON_BLANK] = total + frame[BLANK]
            staying[slot, _ON_TOKEN] = endings[slot, _ON_TOKEN] + frame[last]
            staying_source[slot, _ON_BLANK] = _source(endings, slot, False)
            staying_source[slot, _ON_TOKEN] = 2 * slot + _ON_TOKEN

        for slot, parent in enumerate(parent_slots(prefixes)):
            if parent != NO_SLOT:  # the parent's extension is this same prefix
                last = prefixes[slot].last_token
                arriving = candidates[parent, last]
                candidates[parent, last] = -np.inf
                if arriving > staying[slot, _ON_TOKEN]:
                    staying_source[slot, _ON_TOKEN] = _source(endings, parent, prefixes[parent].last_token == last)
                staying[slot, _ON_TOKEN] = np.logaddexp(staying[slot, _ON_TOKEN], arriving)
            candidates[slot, BLANK] = np.logaddexp(staying[slot, _ON_BLANK], staying[slot, _ON_TOKEN])

        chosen = best_candidates(candidates[: len(prefixes)], prefixes, moves, whole, width)
        for rank, candidate in enumerate(chosen):
            slot, token = divmod(candidate, token_count)
            last = prefixes[slot].last_token
            if token == BLANK:
                for ending in (_ON_BLANK, _ON_TOKEN):
                    following[rank, ending] = staying[slot, ending]
                    steps[t, rank, ending].source = staying_source[slot, ending]
                steps[t, rank, _ON_TOKEN].token = last
            else:
                following[rank, _ON_BLANK] = -np.inf
                following[rank, _ON_TOKEN] = candidates[slot, token]
                steps[t, rank, _ON_TOKEN].source = _source(endings, slot, token == last)
                steps[t, rank, _ON_TOKEN].token = token
        prefixes = extended(prefixes, chosen, moves)
        endings, following = following, endings
    return prefixes, endings


@numba.njit(cache=True, nogil=True)
def _source(endings: np.ndarray, slot: int, repeats: bool) -> int:
    """The likelier ending from which a slot's prefix goes on, as 2 × slot + ending."""
    from_token = not repeats and endings[slot, _ON_TOKEN] > endings[slot, _ON_BLANK]
    return 2 * slot + (_ON_TOKEN if from_token else _ON_BLANK)


@numba.njit(cache=True, nogil=True)
def _trace_back(steps: np.ndarray, slot: int, ending: int) -> np.ndarray:
    path = np.empty(len(steps), np.int64)
    for t in range(len(steps) - 1, -1, -1):
        step = steps[t, slot, ending]
        path[t] = step.token
        slot, ending = divmod(step.source, 2)
    return path
