"""Weighted edit distance, for many pairs at once."""

import numba
import numpy as np

from zipa.scoring.features import UNIT, Costs
from zipa.scoring.protocols import Phones

_FIRST_REACH = 3


def paired_distances(phones: Phones, costs: Costs) -> np.ndarray:
    """The distance from each transcript in the first half of `phones` to its partner in the second half."""
    rows = np.arange(len(phones.bounds) - 1).reshape(2, -1)
    return distances_between(phones, costs, rows[0], rows[1])


def distances_between(phones: Phones, costs: Costs, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The distance from each transcript whose number is in `firsts` to its partner in `seconds`."""
    # What a substitution saves over a deletion and an insertion. It is at most two units.
    gap = costs.gap.astype(np.int8)
    saving = gap[:, None] + gap - costs.substitution
    return _distances(phones.ids, phones.bounds, firsts, seconds, saving, costs.gap) / UNIT


@numba.njit(cache=True, nogil=True)
def _distances(
    ids: np.ndarray, bounds: np.ndarray, firsts: np.ndarray, seconds: np.ndarray, saving: np.ndarray, gap: np.ndarray
) -> np.ndarray:
    """Start from deleting all of one and inserting all of the other, and find the most that substitutions save."""
    distances = np.empty(len(firsts), np.int64)
    cheapest_gap = gap.min() if len(gap) else 1
    for pair in range(len(firsts)):
        first = ids[bounds[firsts[pair]] : bounds[firsts[pair] + 1]]
        second = ids[bounds[seconds[pair]] : bounds[seconds[pair] + 1]]
        all_gaps = _gaps(first, gap) + _gaps(second, gap)
        # To stray further from the diagonal takes two more gaps for each step, so a first distance shows how wide a
        # band can hold a better one (Ukkonen 1985).
        distances[pair] = all_gaps - _most_saved(first, second, saving, _FIRST_REACH)
        reach = (distances[pair] // cheapest_gap - abs(len(first) - len(second))) // 2
        if reach > _FIRST_REACH:
            distances[pair] = all_gaps - _most_saved(first, second, saving, reach)
    return distances


@numba.njit(cache=True, nogil=True)
def _gaps(phones: np.ndarray, gap: np.ndarray) -> int:
    total = 0
    for phone in phones:
        total += gap[phone]
    return total


@numba.njit(cache=True, nogil=True)
def _most_saved(first: np.ndarray, second: np.ndarray, saving: np.ndarray, reach: int) -> int:
    """Within a band about the diagonal. Gaps save nothing, which leaves one comparison between a cell and the next."""
    surplus = len(second) - len(first)
    saved = np.zeros(len(second) + 1, np.int32)
    after = saved[1:]
    for row, phone in enumerate(first):
        # Unsigned, so that no index is checked for counting from the end.
        start = np.uint64(max(0, row + min(surplus, 0) - reach))
        end = np.uint64(min(len(second), row + max(surplus, 0) + reach + 1))
        diagonal = left = saved[start]
        for column in range(start, end):
            above = after[column]
            left = max(left, max(above, diagonal + saving[phone, second[column]]))
            after[column], diagonal = left, above
    return saved[-1]
