"""Splitting many texts into clusters (a character with the marks that follow it) in one compiled pass.

A corpus has few distinct clusters, so any rule that works within a cluster runs in Python once for each of them.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numba
import numpy as np

from zipa.ipa.normalise import CAN_BE_PRENASALISED, PRENASALS
from zipa.ipa.symbols import TIES

CODE_POINTS = 0x110000
_BASE, _OBSTRUENT, _MARK, _TIE, _PRENASAL, _IGNORED = range(6)


class Ragged(NamedTuple):
    """Many sequences end to end: number `i` is `values[bounds[i]:bounds[i + 1]]`."""

    values: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> "Ragged":
        """Their code points."""
        return cls(np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32), _bounds(texts))

    @classmethod
    def of_lists(cls, lists: Sequence[Sequence[int]]) -> "Ragged":
        return cls(np.array([value for values in lists for value in values], np.uint32), _bounds(lists))


class Clusters(NamedTuple):
    names: list[str]
    """The distinct clusters, in order of first appearance."""
    counts: list[int]
    texts: Ragged
    """Each text as positions in `names`."""

    def replaced_by(self, replacements: Ragged) -> Ragged:
        """Each text, with sequence `i` of `replacements` in the place of cluster `i`."""
        total = int(np.diff(replacements.bounds) @ np.array(self.counts, np.int64))
        return Ragged(*_replace(*self.texts, *replacements, total))


class Splitter:
    """Marks that open a text go with its first letter, and tied letters stay together.

    The `ignored` characters are as if they were not there.
    """

    def __init__(self, marks: Iterable[str], ignored: Iterable[str]) -> None:
        self._roles = np.full(CODE_POINTS, _BASE, np.uint8)
        roles = {_OBSTRUENT: CAN_BE_PRENASALISED, _MARK: marks, _TIE: TIES, _PRENASAL: PRENASALS, _IGNORED: ignored}
        for role, characters in roles.items():
            self._roles[list(map(ord, characters))] = role

    def __call__(self, texts: Sequence[str]) -> Clusters:
        nodes, bounds, edges = _walk_trie(*Ragged.of_texts(texts), self._roles)
        distinct, counts = _renumber(nodes)
        return Clusters([_spelling(node, edges) for node in distinct], counts, Ragged(nodes, bounds))


def _bounds(sequences: Sequence[Sequence[object]]) -> np.ndarray:
    return np.cumsum([0, *map(len, sequences)])


def _spelling(node: int, edges: list[int]) -> str:
    backwards = []
    while node >= CODE_POINTS:
        node, last = divmod(edges[node - CODE_POINTS], CODE_POINTS)
        backwards.append(last)
    return "".join(map(chr, [node, *reversed(backwards)]))


@numba.njit(cache=True)
def _walk_trie(code: np.ndarray, bounds: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Each cluster's node in a trie that grows as it is read, the clusters' bounds by text, and the trie's edges.

    A lone character is the node with its own code point. Edge `i` leads to node `CODE_POINTS + i`.
    """
    nodes = np.empty(len(code), np.uint32)
    new_bounds = np.zeros_like(bounds)
    children = {-1: -1}
    edges = [0][:0]
    count = 0
    for text in range(len(bounds) - 1):
        awaits_letter, end = False, bounds[text + 1]
        for position in range(bounds[text], end):
            character = code[position]
            role = roles[character]
            if role == _IGNORED:
                continue
            is_letter = role <= _OBSTRUENT
            leads = role == _PRENASAL and position + 1 < end and roles[code[position + 1]] == _OBSTRUENT
            if count == new_bounds[text] or ((is_letter or leads) and not awaits_letter):
                nodes[count] = character
                count += 1
                awaits_letter = not is_letter
                continue
            edge = int(np.int64(nodes[count - 1]) * CODE_POINTS + character)
            child = children.get(edge, -1)
            if child < 0:
                child = children[edge] = CODE_POINTS + len(edges)
                edges.append(edge)
            nodes[count - 1] = child
            awaits_letter = role == _TIE or (awaits_letter and not is_letter)
        new_bounds[text + 1] = count
    return nodes[:count], new_bounds, edges


@numba.njit(cache=True)
def _renumber(nodes: np.ndarray) -> tuple[list[int], list[int]]:
    """Number `nodes` in place, in order of first appearance. Returns the distinct nodes and their counts."""
    number_of = np.full(nodes.max() + 1 if len(nodes) else 0, -1, np.int32)
    distinct, counts = [0][:0], [0][:0]
    for position in range(len(nodes)):
        node = nodes[position]
        if number_of[node] < 0:
            number_of[node] = len(distinct)
            distinct.append(node)
            counts.append(0)
        nodes[position] = number_of[node]
        counts[number_of[node]] += 1
    return distinct, counts


@numba.njit(cache=True)
def _replace(
    clusters: np.ndarray, bounds: np.ndarray, replacements: np.ndarray, offsets: np.ndarray, total: int
) -> tuple[np.ndarray, np.ndarray]:
    values = np.empty(total, np.uint32)
    new_bounds = np.zeros_like(bounds)
    count = 0
    for text in range(len(bounds) - 1):
        for cluster in clusters[bounds[text] : bounds[text + 1]]:
            for position in range(offsets[cluster], offsets[cluster + 1]):
                values[count] = replacements[position]
                count += 1
        new_bounds[text + 1] = count
    return values, new_bounds
