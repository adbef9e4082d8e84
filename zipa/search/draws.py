"""Drawing CTC paths, and cutting them into stretches that can be searched apart."""

from functools import lru_cache

import numba
import numpy as np

_PERIOD_FRAMES = 512
"""The random numbers repeat after so many frames."""
_FEWEST_PHONES, _MOST_PHONES = 12, 28
"""In a stretch, on average over the draws."""
_NEARNESS = np.array([1, 2, 4, 8, 16, 32, 32, 16, 8, 4, 2, 1])
"""How much each of the frames on either side of a cut counts against it."""


def draw_paths(scores: np.ndarray, count: int) -> np.ndarray:
    """(draw, frame): a token for each frame, drawn in proportion to `exp(scores)`. Every call gives the same.

    It is a Latin hypercube sample: at each frame, a token is in its share of the draws, to within one. A frame's draws
    depend on no other frame, so rounding errors in the scores, which differ from batch to batch, do not spread.
    """
    weights = np.exp(scores - scores.max(1, keepdims=True), dtype=np.float32)
    return _inverse_transform(np.ascontiguousarray(weights), *_strata(count))


def stretches(paths: np.ndarray, phones: np.ndarray, may_cut: np.ndarray) -> list[slice]:
    """Ranges of frames with a bounded number of phones each, cut where the fewest draws have a token nearby.

    Args:
        paths: (draw, frame).
        phones: How many phones each token begins.
        may_cut: Whether a stretch may begin at each frame. Another is taken only where there is no such frame.
    """
    count, frames = paths.shape
    begun = phones[paths] * (np.diff(paths, prepend=-1) != 0)
    before = np.append(0, begun.sum(0).cumsum())
    spoken = np.count_nonzero(phones[paths], axis=0)
    crowding = np.convolve(spoken, _NEARNESS)[len(_NEARNESS) // 2 - 1 :][:frames]
    crowding[~may_cut] += count * _NEARNESS.sum()

    found, start = [], 0
    while before[-1] - before[start] > _MOST_PHONES * count and start < frames - 1:
        reach = before[start] + count * np.array([_FEWEST_PHONES, _MOST_PHONES])
        first, last = np.minimum(np.searchsorted(before, reach), frames - 1).tolist()
        cut = first + int(crowding[first : last + 1].argmin())
        found.append(slice(start, cut))
        start = cut
    return [*found, slice(start, frames)]


@lru_cache(maxsize=4)
def _strata(count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, which draw takes each of `count` equal parts of the probability, and where in that part."""
    random = np.random.default_rng(0)
    return random.random((_PERIOD_FRAMES, count)).argsort(1), random.random(_PERIOD_FRAMES)


@numba.njit(cache=True, nogil=True)
def _inverse_transform(weights: np.ndarray, takers: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    count, token_count = takers.shape[1], weights.shape[1]
    paths = np.empty((count, len(weights)), np.int32)
    for t in range(len(weights)):
        total = 0.0
        for token in range(token_count):
            total += weights[t, token]
        token, reached = 0, np.float64(weights[t, 0])
        for part in range(count):
            point = total * (part + offsets[t % len(offsets)]) / count
            while reached <= point and token < token_count - 1:
                token += 1
                reached += weights[t, token]
            paths[takers[t % len(takers), part], t] = token
    return paths
