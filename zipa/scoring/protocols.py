"""From transcripts to phone ids, by our rules or by a paper's. A whole corpus is split in one compiled pass."""

import itertools
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numba
import numpy as np

from zipa.errors import ZipaError
from zipa.ipa.normalise import ATTACHED, Style, normalise, segment
from zipa.scoring.features import Vector, feature_vector, panphon_segments

MOST_DISTINCT_PHONES = 20_000
_CODE_POINTS = 0x110000
_PRISM_REMOVES = re.compile(f"[ {re.escape(string.punctuation)}]")
SUPERSCRIPT_TONES = dict(zip("¹²³⁴⁵", "˩˨˧˦˥", strict=True))


@dataclass
class Phones:
    """Many transcripts end to end: number `i` is `ids[bounds[i]:bounds[i + 1]]`."""

    ids: np.ndarray
    bounds: np.ndarray
    names: list[str]
    vectors: list[Vector | None]
    changes: Counter[str] = field(default_factory=Counter)
    foreign: Counter[str] = field(default_factory=Counter)
    """Characters that are not IPA or, under a paper's protocol, that PanPhon skips."""

    def as_strings(self) -> list[str]:
        """Each transcript with one character for each phone, which is the form that RapidFuzz is quick on."""
        joined = self.ids.astype("<u2").tobytes().decode("utf-16-le")
        bounds = self.bounds.tolist()
        return [joined[start:end] for start, end in itertools.pairwise(bounds)]


def normalised_phones(texts: Sequence[str], keep_tones: bool = False) -> Phones:
    """Our protocol: normalise, then keep every symbol."""
    style = Style(tones=keep_tones, stacked_diacritics=True)
    code, bounds = _code_points(["".join(text.split()) for text in texts])
    attached = np.zeros(_CODE_POINTS, bool)
    attached[[ord(character) for character in ATTACHED]] = True
    clusters, bounds, spans = _find_clusters(code, bounds, attached)

    names: dict[str, int] = {}
    expansions: list[list[int]] = []
    changes: Counter[str] = Counter()
    foreign: Counter[str] = Counter()
    for (start, end), count in zip(spans, np.bincount(clusters, minlength=len(spans)).tolist(), strict=True):
        cluster = normalise("".join(map(chr, code[start:end])), style)
        expansions.append([names.setdefault(phone, len(names)) for phone in segment(cluster.text)])
        changes.update({rule: times * count for rule, times in cluster.changes.items()})
        foreign.update({character: times * count for character, times in cluster.foreign.items()})
    if len(names) > MOST_DISTINCT_PHONES:
        raise ZipaError(f"found {len(names)} different phones, over the limit of {MOST_DISTINCT_PHONES}; is this IPA?")
    flat = np.array([phone for phones in expansions for phone in phones], np.int32)
    ids, bounds = _expand(clusters, bounds, flat, np.cumsum([0, *map(len, expansions)]))
    return Phones(ids, bounds, list(names), [feature_vector(name) for name in names], changes, foreign)


def as_paper_scores(text: str, protocol: str) -> str:
    """What each paper's scorer hands to PanPhon."""
    return (_PRISM_REMOVES.sub("", text) if protocol == "prism" else text).replace("g", "ɡ")


def panphon_phones(texts: Sequence[str]) -> Phones:
    """PanPhon's reading: take the longest known segment at each point, and skip what is unknown."""
    code, bounds = _code_points([unicodedata.normalize("NFD", text) for text in texts])
    ids, bounds, skipped = _longest_matches(code, bounds, *_segment_trie())
    used = np.flatnonzero(np.bincount(ids))
    renumbered = np.zeros(len(panphon_segments()), np.int32)
    renumbered[used] = np.arange(len(used))
    names, vectors = zip(*panphon_segments().items(), strict=True)
    foreign = Counter({chr(c): int(skipped[c]) for c in np.flatnonzero(skipped) if not chr(c).isspace()})
    return Phones(renumbered[ids], bounds, [names[i] for i in used], [vectors[i] for i in used], foreign=foreign)


def _code_points(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    return np.frombuffer("".join(texts).encode("utf-32-le"), np.int32), np.cumsum([0, *map(len, texts)])


@cache
def _segment_trie() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column of each code point, the child of each node by column (0 for none), and each node's segment."""
    segments = list(panphon_segments())
    alphabet = sorted(set("".join(segments)))
    columns = np.zeros(_CODE_POINTS, np.uint8)
    columns[[ord(character) for character in alphabet]] = np.arange(1, len(alphabet) + 1)
    prefixes = sorted({ipa[:end] for ipa in segments for end in range(len(ipa) + 1)})
    node = {prefix: i for i, prefix in enumerate(prefixes)}
    children = np.zeros((len(prefixes), len(alphabet) + 1), np.int16)
    for prefix in prefixes[1:]:
        children[node[prefix[:-1]], columns[ord(prefix[-1])]] = node[prefix]
    segment_at = np.full(len(prefixes), -1, np.int32)
    segment_at[[node[ipa] for ipa in segments]] = np.arange(len(segments))
    return columns, children, segment_at


@numba.njit(cache=True)
def _longest_matches(
    code: np.ndarray, bounds: np.ndarray, columns: np.ndarray, children: np.ndarray, segment_at: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ids = np.empty(len(code), np.int32)
    new_bounds = np.zeros_like(bounds)
    skipped = np.zeros(_CODE_POINTS, np.int32)
    count = 0
    for text in range(len(bounds) - 1):
        start = bounds[text]
        while start < bounds[text + 1]:
            node, match, after = 0, -1, start + 1
            for position in range(start, bounds[text + 1]):
                node = children[node, columns[code[position]]]
                if node == 0:
                    break
                if segment_at[node] >= 0:
                    match, after = segment_at[node], position + 1
            if match >= 0:
                ids[count] = match
                count += 1
            else:
                skipped[code[start]] += 1
            start = after
        new_bounds[text + 1] = count
    return ids[:count], new_bounds, skipped


@numba.njit(cache=True)
def _find_clusters(
    code: np.ndarray, bounds: np.ndarray, attached: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int]]]:
    """Number the distinct clusters. Returns the numbers, their bounds by text, and one span of `code` for each."""
    clusters = np.empty(len(code), np.int32)
    new_bounds = np.zeros_like(bounds)
    # A trie that grows as it is read. A lone character is the node with its own code point.
    children = {-1: -1}
    number_of = [-1] * _CODE_POINTS
    spans = [(0, 0)][:0]
    count = 0
    for text in range(len(bounds) - 1):
        start = bounds[text]
        while start < bounds[text + 1]:
            node, end = int(code[start]), start + 1
            # Marks that open a text go with its first letter.
            while end < bounds[text + 1] and (attached[code[end]] or _only_marks(code, start, end, attached)):
                edge = node * _CODE_POINTS + code[end]
                if edge not in children:
                    children[edge] = len(number_of)
                    number_of.append(-1)
                node, end = children[edge], end + 1
            if number_of[node] < 0:
                number_of[node] = len(spans)
                spans.append((start, end))
            clusters[count] = number_of[node]
            count += 1
            start = end
        new_bounds[text + 1] = count
    return clusters[:count], new_bounds, spans


@numba.njit(cache=True, inline="always")
def _only_marks(code: np.ndarray, start: int, end: int, attached: np.ndarray) -> bool:
    while start < end and attached[code[start]]:
        start += 1
    return start == end


@numba.njit(cache=True)
def _expand(
    clusters: np.ndarray, bounds: np.ndarray, phones: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace cluster `c` by `phones[offsets[c]:offsets[c + 1]]`."""
    new_bounds = np.zeros_like(bounds)
    for text in range(len(bounds) - 1):
        new_bounds[text + 1] = new_bounds[text]
        for cluster in clusters[bounds[text] : bounds[text + 1]]:
            new_bounds[text + 1] += offsets[cluster + 1] - offsets[cluster]
    ids = np.empty(new_bounds[-1], np.int32)
    count = 0
    for cluster in clusters:
        for position in range(offsets[cluster], offsets[cluster + 1]):
            ids[count] = phones[position]
            count += 1
    return ids, new_bounds
