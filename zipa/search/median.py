"""The median string of weighted draws: the one with the least summed edit distance, as far as local edits find it.

A string is a list of *units*, and a unit is one or more segments. The distance between two strings is the cost of
deleting one and inserting the other, less what substitutions save (as in `scoring/distance.py`). So a string's *gain*,
its savings less its own gaps, differs from its negated distance only by a constant.

Tables are (column, draw): the most that is saved against each draw's segments before, or from, that column. Their
values are whole numbers, so sums are exact in any order.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numba
import numpy as np

NOTHING = -1
"""Pads a row of segments, and is the unit that a deletion writes."""
_MOST_REPLACED = 2
"""An edit puts one unit, or none, in place of up to this many."""

_kernel = numba.njit(cache=True, nogil=True, fastmath=True)


class Problem(NamedTuple):
    savings: np.ndarray
    """(segment, column, draw), float32: what substituting a segment for the draw's saves. 0 past the draw's end."""
    weights: np.ndarray
    """(draw), float64: how often it was drawn."""
    units: np.ndarray
    """(unit, place), int64: its segments, then `NOTHING`."""
    gaps: np.ndarray
    """(unit), float64: the cost of inserting it, times the sum of the weights."""


class _Edit(NamedTuple):
    start: int
    end: int
    unit: int


def median_string(problem: Problem, starts: Iterable[Sequence[int]]) -> list[int]:
    """Go on from the best of `starts` until no insertion, deletion, substitution or merging of two units helps."""
    string = list(max(starts, key=lambda start: gain_of(problem, start)))
    while (better := _improved(problem, string)) is not None:
        string = better
    return string


def gain_of(problem: Problem, string: Sequence[int]) -> float:
    return _gain(*problem, np.array(string, np.int64))


def _improved(problem: Problem, string: list[int]) -> list[int] | None:
    """Make the best edit, and then each of the next best that still helps."""
    gains, ends, units = _best_edits(*problem, np.array(string, np.int64))
    gain = gain_of(problem, string)
    helpful = np.flatnonzero(gains > gain)
    made: list[_Edit] = []
    for start in sorted(helpful.tolist(), key=lambda start: -gains[start]):
        edit = _Edit(start, int(ends[start]), int(units[start]))
        if any(edit.start < other.end and other.start < edit.end for other in made):
            continue
        if (new_gain := gain_of(problem, _edited(string, [*made, edit]))) > gain:
            gain = new_gain
            made.append(edit)
    return _edited(string, made) if made else None


def _edited(string: list[int], edits: list[_Edit]) -> list[int]:
    string = string.copy()
    for edit in sorted(edits, reverse=True):
        string[edit.start : edit.end] = [] if edit.unit == NOTHING else [edit.unit]
    return string


@_kernel
def _gain(savings: np.ndarray, weights: np.ndarray, units: np.ndarray, gaps: np.ndarray, string: np.ndarray) -> float:
    before = np.zeros((savings.shape[1] + 1, len(weights)), np.float32)
    after = np.zeros(before.shape, np.float32)
    gain = 0.0
    for unit in string:
        _extend(before, savings, units[unit], after)
        before, after = after, before
        gain -= gaps[unit]
    for draw in range(len(weights)):
        gain += weights[draw] * before[-1, draw]
    return gain


@_kernel
def _best_edits(
    savings: np.ndarray, weights: np.ndarray, units: np.ndarray, gaps: np.ndarray, string: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each place at which an edit can start, the best one's gain, end and unit."""
    places = len(string) + 1
    suffixes = np.zeros((places, savings.shape[1] + 1, len(weights)), np.float32)
    suffix_gaps = np.zeros(places)
    for place in range(len(string) - 1, -1, -1):
        _prepend(suffixes[place + 1], savings, units[string[place]], suffixes[place])
        suffix_gaps[place] = suffix_gaps[place + 1] + gaps[string[place]]

    gains, ends, written = np.zeros(places), np.zeros(places, np.int64), np.zeros(places, np.int64)
    prefix, longer = np.zeros(suffixes.shape[1:], np.float32), np.zeros(suffixes.shape[1:], np.float32)
    most = np.zeros(len(weights), np.float32)
    for start in range(places):
        prefix_gaps = suffix_gaps[0] - suffix_gaps[start]
        end = min(start + 1, len(string))
        gains[start] = _joined(prefix, suffixes[end], weights, most) - prefix_gaps - suffix_gaps[end]
        ends[start], written[start] = end, NOTHING
        for unit in range(len(units)):
            _extend(prefix, savings, units[unit], longer)
            for end in range(start, min(start + _MOST_REPLACED + 1, places)):
                gain = _joined(longer, suffixes[end], weights, most) - prefix_gaps - gaps[unit] - suffix_gaps[end]
                if gain > gains[start]:
                    gains[start], ends[start], written[start] = gain, end, unit
        if start < len(string):
            _extend(prefix, savings, units[string[start]], longer)
            prefix, longer = longer, prefix
    return gains, ends, written


@_kernel
def _extend(prefix: np.ndarray, savings: np.ndarray, segments: np.ndarray, out: np.ndarray) -> None:
    """The table of a prefix with these segments after it."""
    for place in range(len(segments)):
        if segments[place] == NOTHING:
            break
        old, saving = out.copy() if place else prefix, savings[segments[place]]
        for column in range(len(saving)):
            for draw in range(out.shape[1]):
                unmatched = max(out[column, draw], old[column + 1, draw])
                out[column + 1, draw] = max(unmatched, old[column, draw] + saving[column, draw])


@_kernel
def _prepend(suffix: np.ndarray, savings: np.ndarray, segments: np.ndarray, out: np.ndarray) -> None:
    """The table of a suffix with these segments before it."""
    old = suffix
    for place in range(len(segments) - 1, -1, -1):
        if segments[place] == NOTHING:
            continue
        saving = savings[segments[place]]
        for column in range(len(saving) - 1, -1, -1):
            for draw in range(out.shape[1]):
                unmatched = max(out[column + 1, draw], old[column, draw])
                out[column, draw] = max(unmatched, old[column + 1, draw] + saving[column, draw])
        old = out.copy()


@_kernel
def _joined(prefix: np.ndarray, suffix: np.ndarray, weights: np.ndarray, most: np.ndarray) -> float:
    """What a prefix and a suffix save together, over all draws. `most` is scratch space."""
    for draw in range(len(weights)):
        most[draw] = 0
    for column in range(len(prefix)):
        for draw in range(len(weights)):
            most[draw] = max(most[draw], prefix[column, draw] + suffix[column, draw])
    saved = 0.0
    for draw in range(len(weights)):
        saved += weights[draw] * most[draw]
    return saved
