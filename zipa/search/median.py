"""The median string of weighted draws: the one with the least summed edit distance, as far as local edits find it.

A string is a list of *units*, and a unit is one or more segments. The distance between two strings is the cost of
deleting one and inserting the other, less what substitutions save (as in `scoring/distance.py`). So a string's *gain*,
its savings less its own gaps, differs from its negated distance only by a constant.

A *row* has, for each column of one draw, the most that a prefix of the string saves against the segments before that
column, or that a suffix saves against the rest. With the rows of all prefixes and suffixes, an edit is judged without
aligning the string again. All costs are integers, so sums are exact.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numba
import numpy as np

_MOST_REPLACED = 2
"""An edit puts one unit, or none, in place of up to this many."""

_kernel = numba.njit(cache=True, nogil=True)


class Problem(NamedTuple):
    """All arrays are int64. Lists of segments lie end to end, each between two of their bounds."""

    savings: np.ndarray
    """(drawn segment, written segment): what a substitution saves over a deletion and an insertion."""
    draws: np.ndarray
    draw_bounds: np.ndarray
    weights: np.ndarray
    """How often each draw was drawn."""
    units: np.ndarray
    unit_bounds: np.ndarray
    gaps: np.ndarray
    """The cost of inserting each unit, times the sum of the weights."""


class _Edit(NamedTuple):
    start: int
    end: int
    units: tuple[int, ...]


def median_string(problem: Problem, starts: Iterable[Sequence[int]]) -> list[int]:
    """Go on from the best of `starts` until no insertion, deletion, substitution or merging of two units helps."""
    string = list(max(starts, key=lambda start: _gain_of(problem, start)))
    while (better := _improved(problem, string)) is not None:
        string = better
    return string


def _gain_of(problem: Problem, string: Sequence[int]) -> int:
    units = np.array(string, np.int64)
    return _saved(problem, units) - int(problem.gaps[units].sum())


def _improved(problem: Problem, string: list[int]) -> list[int] | None:
    """Make the best edit, and then each of the next best that still helps."""
    gain = _gain_of(problem, string)
    made: list[_Edit] = []
    for edit in _helpful_edits(problem, string, gain):
        if any(edit.start < other.end and other.start < edit.end for other in made):
            continue
        if (new_gain := _gain_of(problem, _edited(string, [*made, edit]))) > gain:
            gain = new_gain
            made.append(edit)
    return _edited(string, made) if made else None


def _helpful_edits(problem: Problem, string: list[int], gain: int) -> list[_Edit]:
    """The best edit that starts at each place, if it beats `gain`. The best of all comes first."""
    units = np.array(string, np.int64)
    saved = np.zeros((len(string) + 1, _MOST_REPLACED + 1, len(problem.gaps) + 1), np.int64)
    _saved_after_edits(problem, units, saved)
    gaps_before = np.append(0, problem.gaps[units].cumsum())
    ends = np.add.outer(np.arange(len(saved)), np.arange(_MOST_REPLACED + 1)).clip(max=len(string))
    kept_gaps = gaps_before[:, None] + gaps_before[-1] - gaps_before[ends]
    gains = (saved - kept_gaps[:, :, None] - np.append(problem.gaps, 0)).reshape(len(saved), -1)

    best = gains.max(1)
    edits = []
    for start in sorted(np.flatnonzero(best > gain).tolist(), key=lambda start: -best[start]):
        replaced, unit = divmod(int(gains[start].argmax()), saved.shape[2])
        edits.append(_Edit(start, start + replaced, (unit,) if unit < len(problem.gaps) else ()))
    return edits


def _edited(string: list[int], edits: list[_Edit]) -> list[int]:
    string = string.copy()
    for edit in sorted(edits, reverse=True):
        string[edit.start : edit.end] = edit.units
    return string


@_kernel
def _saved(problem: Problem, string: np.ndarray) -> int:
    """What the string saves against all the draws."""
    savings, draws, draw_bounds, weights, units, unit_bounds, _ = problem
    total = 0
    for number in range(len(weights)):
        draw = draws[draw_bounds[number] : draw_bounds[number + 1]]
        row = np.zeros(len(draw) + 1, np.int64)
        for unit in string:
            for position in range(unit_bounds[unit], unit_bounds[unit + 1]):
                _append(row, savings, draw, units[position])
        total += weights[number] * row[-1]
    return total


@_kernel
def _saved_after_edits(problem: Problem, string: np.ndarray, saved: np.ndarray) -> None:
    """Fill in `saved` by an edit's start, how many units it replaces, and its unit. The last unit stands for none."""
    savings, draws, draw_bounds, weights, units, unit_bounds, gaps = problem
    most_saved = np.zeros(len(savings), np.int64)
    for drawn in range(len(savings)):
        for written in range(savings.shape[1]):
            most_saved[drawn] = max(most_saved[drawn], savings[drawn, written])
    by_segment = np.zeros(savings.shape[1], np.int64)

    for number in range(len(weights)):
        draw, weight = draws[draw_bounds[number] : draw_bounds[number + 1]], weights[number]
        suffixes = _suffix_rows(problem, string, draw)
        prefix, longer = np.zeros(len(draw) + 1, np.int64), np.zeros(len(draw) + 1, np.int64)
        for start in range(len(string) + 1):
            for replaced in range(min(_MOST_REPLACED, len(string) - start) + 1):
                suffix = suffixes[start + replaced]
                without = _joined(prefix, suffix)
                saved[start, replaced, len(gaps)] += weight * without

                # A segment between the two either stands against a column, or saves nothing. Few columns can pay.
                for written in range(len(by_segment)):
                    by_segment[written] = without
                for column in range(len(draw)):
                    around, drawn = prefix[column] + suffix[column + 1], draw[column]
                    if around + most_saved[drawn] > without:
                        for written in range(len(by_segment)):
                            by_segment[written] = max(by_segment[written], around + savings[drawn, written])

                for unit in range(len(gaps)):
                    first, last = unit_bounds[unit], unit_bounds[unit + 1]
                    if last - first == 1:
                        saved[start, replaced, unit] += weight * by_segment[units[first]]
                        continue
                    for column in range(len(prefix)):
                        longer[column] = prefix[column]
                    for position in range(first, last):
                        _append(longer, savings, draw, units[position])
                    saved[start, replaced, unit] += weight * _joined(longer, suffix)
            if start < len(string):
                for position in range(unit_bounds[string[start]], unit_bounds[string[start] + 1]):
                    _append(prefix, savings, draw, units[position])


@_kernel
def _suffix_rows(problem: Problem, string: np.ndarray, draw: np.ndarray) -> np.ndarray:
    """Row i is that of the string from unit i on."""
    savings, units, unit_bounds = problem.savings, problem.units, problem.unit_bounds
    rows = np.zeros((len(string) + 1, len(draw) + 1), np.int64)
    for place in range(len(string) - 1, -1, -1):
        source = place + 1
        for position in range(unit_bounds[string[place] + 1] - 1, unit_bounds[string[place]] - 1, -1):
            written, diagonal, right = units[position], 0, 0
            for column in range(len(draw) - 1, -1, -1):
                below = rows[source, column]
                right = max(right, max(below, diagonal + savings[draw[column], written]))
                rows[place, column], diagonal = right, below
            source = place
    return rows


@_kernel
def _append(row: np.ndarray, savings: np.ndarray, draw: np.ndarray, written: int) -> None:
    """Turn a prefix's row into that of the prefix with one more segment."""
    diagonal = left = 0
    for column in range(len(draw)):
        above = row[column + 1]
        left = max(left, max(above, diagonal + savings[draw[column], written]))
        row[column + 1], diagonal = left, above


@_kernel
def _joined(prefix: np.ndarray, suffix: np.ndarray) -> int:
    most = 0
    for column in range(len(prefix)):
        most = max(most, prefix[column] + suffix[column])
    return most
