"""The compiled steps that the CTC and transducer beam searches share.

A beam is an array of `PREFIX` records, best first, and a place in it is a slot. At each frame, every slot and token
make a candidate, numbered slot × tokens + token. The blank's candidate is the prefix left as it is.
"""

import numba
import numpy as np

from zipa.ipa.tokens import BLANK
from zipa.search.inventory import BARRED

PREFIX = np.dtype([("hash", np.int64), ("parent_hash", np.int64), ("last_token", np.int64), ("state", np.int64)])
"""A token sequence. Its parent lacks the last token, and `state` is where it leads in the inventory's automaton."""
NO_SLOT = -1
_HASH_FACTOR = 6364136223846793005
"""Token sequences are compared by a 64-bit hash, which takes constant time at any length."""


def empty_prefixes(shape: int | tuple[int, int]) -> np.ndarray:
    prefixes = np.zeros(shape, PREFIX)
    prefixes["hash"] = 1
    prefixes["last_token"] = BLANK
    return prefixes


@numba.njit(cache=True, nogil=True)
def parent_slots(prefixes: np.ndarray) -> np.ndarray:
    """The slot of each prefix's parent, or `NO_SLOT`."""
    size = 2 * len(prefixes) + 1
    table = np.full(size, NO_SLOT)  # a hash table with linear probing, as a dict takes too long to make at each frame
    for slot in range(len(prefixes)):
        place = prefixes[slot].hash % size
        while table[place] != NO_SLOT:
            place = (place + 1) % size
        table[place] = slot

    parents = np.empty(len(prefixes), np.int64)
    for slot in range(len(prefixes)):
        wanted = prefixes[slot].parent_hash
        place = wanted % size
        while table[place] != NO_SLOT and prefixes[table[place]].hash != wanted:
            place = (place + 1) % size
        parents[slot] = table[place]
    return parents


@numba.njit(cache=True, nogil=True)
def best_candidates(
    scores: np.ndarray, prefixes: np.ndarray, moves: np.ndarray, whole: np.ndarray, width: int
) -> np.ndarray:
    """The numbers of up to `width` candidates that the inventory allows, best first. `scores` is (slot, token).

    The best one that ends on a whole phone is always among them, so that a search has a hypothesis to return.
    """
    slots, token_count = scores.shape
    chosen = np.empty(width, np.int64)
    chosen_scores = np.empty(width)
    count = 0
    to_beat = -np.inf
    for slot in range(slots):
        state = prefixes[slot].state
        for token in range(token_count):
            score = scores[slot, token]
            if score > to_beat and moves[state, token] != BARRED:
                count = min(count + 1, width)
                rank = count - 1
                while rank and chosen_scores[rank - 1] < score:
                    chosen[rank], chosen_scores[rank] = chosen[rank - 1], chosen_scores[rank - 1]
                    rank -= 1
                chosen[rank], chosen_scores[rank] = slot * token_count + token, score
                if count == width:
                    to_beat = chosen_scores[-1]

    for candidate in chosen[:count]:
        slot, token = divmod(candidate, token_count)
        if whole[moves[prefixes[slot].state, token]]:
            return chosen[:count]
    count = min(count + 1, width)
    chosen[count - 1] = _best_whole_candidate(scores, prefixes, moves, whole)
    return chosen[:count]


@numba.njit(cache=True, nogil=True)
def _best_whole_candidate(scores: np.ndarray, prefixes: np.ndarray, moves: np.ndarray, whole: np.ndarray) -> int:
    """There is always one, whatever the scores: some prefix ends on a whole phone, and can stay as it is."""
    slots, token_count = scores.shape
    best, best_score = -1, -np.inf
    for slot in range(slots):
        for token in range(token_count):
            state = moves[prefixes[slot].state, token]
            if state != BARRED and whole[state] and (best < 0 or scores[slot, token] > best_score):
                best, best_score = slot * token_count + token, scores[slot, token]
    return best


@numba.njit(cache=True, nogil=True)
def extended(prefixes: np.ndarray, candidates: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The prefix of each candidate."""
    result = np.empty(len(candidates), prefixes.dtype)
    for i, candidate in enumerate(candidates):
        slot, token = divmod(candidate, moves.shape[1])
        source = prefixes[slot]
        result[i] = source
        if token != BLANK:
            result[i].hash = source.hash * _HASH_FACTOR + token
            result[i].parent_hash = source.hash
            result[i].last_token = token
            result[i].state = moves[source.state, token]
    return result


def whole_slots(prefixes: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The slots whose prefixes end on a whole phone."""
    return np.flatnonzero(whole[prefixes["state"]])
