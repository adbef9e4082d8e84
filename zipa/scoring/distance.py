"""Weighted edit distance, for many pairs at once."""

import numba
import numpy as np

from zipa.scoring.features import UNIT, Costs
from zipa.scoring.protocols import Phones

_FIRST_REACH = 5


def paired_distances(phones: Phones, costs: Costs) -> np.ndarray:
    """The distance from each transcript in the first half of `phones` to its partner in the second half."""
    rows = np.arange(len(phones.bounds) - 1).reshape(2, -1)
    return distances_between(phones, costs, rows[0], rows[1])


def distances_between(phones: Phones, costs: Costs, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The distance from each transcript whose number is in `firsts` to its partner in `seconds`."""
    return _distances(phones.ids.view(np.uint32), phones.bounds, firsts, seconds, *costs) / UNIT


@numba.njit(cache=True, nogil=True)
def _distances(
    ids: np.ndarray,
    bounds: np.ndarray,
    firsts: np.ndarray,
    seconds: np.ndarray,
    substitution: np.ndarray,
    gap: np.ndarray,
) -> np.ndarray:
    distances = np.empty(len(firsts), np.int64)
    cheapest_gap = gap.min() if len(gap) else 1
    for pair in range(len(firsts)):
        first = ids[bounds[firsts[pair]] : bounds[firsts[pair] + 1]]
        second = ids[bounds[seconds[pair]] : bounds[seconds[pair] + 1]]
        # To stray further from the diagonal takes two more gaps for each step, so a first distance shows how wide a
        # band can hold a better one (Ukkonen 1985).
        distances[pair] = _within_band(first, second, substitution, gap, _FIRST_REACH)
        reach = (distances[pair] // cheapest_gap - abs(len(first) - len(second))) // 2
        if reach > _FIRST_REACH:
            distances[pair] = _within_band(first, second, substitution, gap, reach)
    return distances


@numba.njit(cache=True, nogil=True)
def _within_band(first: np.ndarray, second: np.ndarray, substitution: np.ndarray, gap: np.ndarray, reach: int) -> int:
    # Start from deleting all of one and inserting all of the other, and find the most that substitutions save.
    # Gaps then cost nothing, which leaves a single comparison between one cell and the next.
    surplus = len(second) - len(first)
    saved = np.zeros(len(second) + 1, np.int32)
    for row, phone in enumerate(first):
        start, end = max(0, row + min(surplus, 0) - reach), min(len(second), row + max(surplus, 0) + reach + 1)
        costs, first_gap = substitution[phone], gap[phone]
        others, band = second[start:end], saved[start + 1 : end + 1]
        diagonal = left = saved[start]
        for column in range(len(others)):
            above, other = band[column], others[column]
            left = max(left, max(above, diagonal + first_gap + gap[other] - costs[other]))
            band[column], diagonal = left, above
    return gap[first].sum() + gap[second].sum() - saved[-1]
