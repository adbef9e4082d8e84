"""Giving phones their durations.

A model marks each phone with a frame or two, somewhere within it. Between two marks, the boundary is put where the
spectrum changes most. If there is a pause between them, one phone ends where it begins and the other begins at its end.
"""

import dataclasses

import numpy as np

from zipa.audio.cues import HOP_SECONDS, Cues
from zipa.formats.timed import Phone

_FURTHEST_HOPS = 30
"""Phones whose marks are over twice this apart do not touch, so none is stretched over music or unwritten speech."""
_LEAST_HOPS = 2


def with_boundaries(marked: list[Phone], cues: Cues, seconds: float) -> list[Phone]:
    """The same phones, in order and within the recording. They touch, except across a pause."""
    if not marked:
        return []
    marks = np.array([(phone.start, phone.end) for phone in marked]) / HOP_SECONDS
    count = min(len(cues.level), int(seconds / HOP_SECONDS + 1e-6))
    hops, pauses = np.arange(len(cues.level)), cues.pauses()
    last_pause = np.maximum.accumulate(np.where(pauses, hops, -1))
    next_pause = np.minimum.accumulate(np.where(pauses, hops, count)[::-1])[::-1]
    # A diacritic that comes long after its letter must not draw the phone into a pause.
    reach = np.minimum(next_pause[marks[:, 0].astype(int).clip(0, count - 1)], marks[:, 0] + _FURTHEST_HOPS)
    marks[:, 1] = np.minimum(marks[:, 1], np.maximum(reach, marks[:, 0] + _LEAST_HOPS))
    centres = _spaced(np.round(marks.mean(1)).astype(int), count)
    within = centres.clip(0, count - 1)
    starts = np.maximum(last_pause[within] + 1, np.minimum(np.floor(marks[:, 0]), centres) - _FURTHEST_HOPS)
    ends = np.minimum(next_pause[within], np.maximum(np.ceil(marks[:, 1]), centres) + _FURTHEST_HOPS)
    starts, ends = np.minimum(starts, centres - 1), np.maximum(ends, centres + 1)

    touching = np.flatnonzero(ends[:-1] >= starts[1:])
    ends[touching] = starts[touching + 1] = _greatest_change(cues.change, centres[touching], centres[touching + 1])
    edges = np.stack([starts, ends], axis=1)
    if edges[0, 0] < 0 or edges[-1, 1] > count:  # more phones than the recording has room for
        edges = (edges - edges[0, 0]) * count / (edges[-1, 1] - edges[0, 0])
    times = (edges * HOP_SECONDS).round(4).clip(0, seconds).tolist()
    return [dataclasses.replace(phone, start=start, end=end) for phone, (start, end) in zip(marked, times, strict=True)]


def _spaced(centres: np.ndarray, count: int) -> np.ndarray:
    """Moved as far as it takes to leave each phone some room."""
    room = _LEAST_HOPS * np.arange(len(centres)) + 1
    return np.minimum(np.maximum.accumulate((centres - room).clip(min=0)), count - 1 - room[-1]) + room


def _greatest_change(change: np.ndarray, lefts: np.ndarray, rights: np.ndarray) -> np.ndarray:
    """A hop between each left and right, with those near the middle preferred."""
    hops = (lefts + rights)[:, None] // 2 + np.arange(-_FURTHEST_HOPS, _FURTHEST_HOPS + 1)
    nearness = (hops - lefts[:, None]) * (rights[:, None] - hops)
    merit = np.sqrt(nearness.clip(min=0)) * (change.take(hops, mode="clip") + 1e-3)
    return hops[np.arange(len(hops)), merit.argmax(1)]
