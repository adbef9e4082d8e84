"""Weighted edit distance, for many pairs at once."""

import numba
import numpy as np

from zipa.scoring.features import UNIT, Costs
from zipa.scoring.protocols import Phones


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
    for pair in range(len(firsts)):
        first = ids[bounds[firsts[pair]] : bounds[firsts[pair] + 1]]
        second = ids[bounds[seconds[pair]] : bounds[seconds[pair] + 1]]
        # Start from deleting all of one and inserting all of the other, and find the most that substitutions save.
        # Gaps then cost nothing, which leaves a single comparison between one cell and the next.
        second_gaps = gap[second]
        saved = np.zeros(len(second), np.int32)
        for phone in first:
            costs, first_gap = substitution[phone], gap[phone]
            diagonal = left = 0
            for column in range(len(second)):
                above = saved[column]
                left = max(left, max(above, diagonal + first_gap + second_gaps[column] - costs[second[column]]))
                saved[column], diagonal = left, above
        distances[pair] = gap[first].sum() + second_gaps.sum() - (saved[-1] if len(second) else 0)
    return distances
