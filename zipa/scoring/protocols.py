"""From transcripts to phone ids, by our rules or by a paper's."""

import itertools
import string
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numba
import numpy as np

from zipa.errors import ZipaError
from zipa.ipa.normalise import ATTACHED, Normalised, Style, normalise, segment
from zipa.ipa.symbols import TIES, VOWELS
from zipa.scoring.clusters import CODE_POINTS, Ragged, Splitter
from zipa.scoring.features import Vector, feature_vector, panphon_segments

MOST_DISTINCT_PHONES = 20_000
SUPERSCRIPT_TONES = dict(zip("¹²³⁴⁵", "˩˨˧˦˥", strict=True))
_TEXTS_AT_ONCE = 4096
"""Few enough for the arrays to stay in the processor's cache, and for their memory to be used again."""
_REMOVED_BY = {"zipa": TIES, "prism": " " + string.punctuation}
_LAST_SPACE, _LAST_COMBINING = 0x3000, 0x1FFFF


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
    clusters: list[str] = field(default_factory=list)
    """Those of the texts as they were given, each once."""

    def as_strings(self, start: int = 0, stop: int | None = None) -> list[str]:
        """These transcripts with one character for each phone, which is the form that RapidFuzz is quick on."""
        bounds = self.bounds[start : None if stop is None else stop + 1]
        joined = self.ids[bounds[0] : bounds[-1]].astype("<u2").tobytes().decode("utf-16-le")
        return [joined[first:last] for first, last in itertools.pairwise((bounds - bounds[0]).tolist())]


def normalised_phones(texts: Sequence[str], keep_tones: bool = False, ties: bool = False) -> Phones:
    """Normalise, then keep every symbol. With `ties`, tied consonants are one phone. PanPhon has no diphthongs."""
    names: dict[str, int] = {}

    @cache
    def normalised(cluster: str) -> Normalised:
        keeps_ties = ties and set(VOWELS).isdisjoint(unicodedata.normalize("NFD", cluster))
        return normalise(cluster, Style(keeps_ties, keep_tones, stacked_diacritics=True))

    @cache
    def phone_ids(cluster: str) -> list[int]:
        return [names.setdefault(phone, len(names)) for phone in segment(normalised(cluster).text)]

    blocks = []
    counts: Counter[str] = Counter()
    for clusters in map(_our_splitter(), _blocks(texts)):
        counts.update(dict(zip(clusters.names, clusters.counts, strict=True)))
        ids, bounds = clusters.replaced_by(Ragged.of_lists(list(map(phone_ids, clusters.names))))
        blocks.append(Ragged(ids.astype(np.uint16), bounds))
    if len(names) > MOST_DISTINCT_PHONES:
        raise ZipaError(f"found {len(names)} different phones, over the limit of {MOST_DISTINCT_PHONES}; is this IPA?")

    phones = Phones(*_joined(blocks), list(names), [feature_vector(name) for name in names])
    phones.clusters = list(counts)
    for cluster, count in counts.items():
        phones.changes.update({rule: times * count for rule, times in normalised(cluster).changes.items()})
        phones.foreign.update({symbol: times * count for symbol, times in normalised(cluster).foreign.items()})
    return phones


def panphon_phones(texts: Sequence[str], protocol: str, superscript_tones: bool = False) -> Phones:
    """A paper's protocol: take PanPhon's longest known segment at each point, and skip what is unknown."""
    respelling = str.maketrans({"g": "ɡ"} | (SUPERSCRIPT_TONES if superscript_tones else {}))
    segments = panphon_segments()
    found = np.zeros(len(segments), bool)
    skipped = np.zeros(CODE_POINTS, np.int32)
    blocks = []
    for clusters in map(_paper_splitter(protocol), _blocks(texts)):
        decomposed = [unicodedata.normalize("NFD", name.translate(respelling)) for name in clusters.names]
        code = clusters.replaced_by(Ragged.of_texts(decomposed))
        blocks.append(Ragged(*_longest_matches(*code, *_segment_trie(), found, skipped)))

    renumbered = (np.cumsum(found) - 1).astype(np.uint16)
    ids, bounds = _joined([Ragged(renumbered[block.values], block.bounds) for block in blocks])
    names = list(itertools.compress(segments, found))
    foreign = Counter({chr(c): int(skipped[c]) for c in np.flatnonzero(skipped) if not chr(c).isspace()})
    return Phones(ids, bounds, names, [segments[name] for name in names], foreign=foreign)


def _blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    return (texts[start : start + _TEXTS_AT_ONCE] for start in range(0, max(len(texts), 1), _TEXTS_AT_ONCE))


def _joined(blocks: Sequence[Ragged]) -> Ragged:
    lengths = np.concatenate([[0], *(np.diff(block.bounds) for block in blocks)])
    return Ragged(np.concatenate([block.values for block in blocks]), np.cumsum(lengths))


@cache
def _our_splitter() -> Splitter:
    return Splitter(ATTACHED, ignored=filter(str.isspace, map(chr, range(_LAST_SPACE + 1))))


@cache
def _paper_splitter(protocol: str) -> Splitter:
    """NFD reorders only Unicode's marks, so it gives the same cluster by cluster as on a whole text."""
    marks = (c for c in map(chr, range(_LAST_COMBINING + 1)) if unicodedata.category(c) in ("Mn", "Mc"))
    return Splitter(marks, ignored=_REMOVED_BY[protocol])


@cache
def _segment_trie() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column of each code point, the child of each node by column (0 for none), and each node's segment."""
    segments = list(panphon_segments())
    alphabet = sorted(set("".join(segments)))
    columns = np.zeros(CODE_POINTS, np.uint8)
    columns[[ord(character) for character in alphabet]] = np.arange(1, len(alphabet) + 1)
    prefixes = sorted({ipa[:end] for ipa in segments for end in range(len(ipa) + 1)})
    node = {prefix: i for i, prefix in enumerate(prefixes)}
    children = np.zeros((len(prefixes), len(alphabet) + 1), np.uint16)
    for prefix in prefixes[1:]:
        children[node[prefix[:-1]], columns[ord(prefix[-1])]] = node[prefix]
    segment_at = np.full(len(prefixes), -1, np.int32)
    segment_at[[node[ipa] for ipa in segments]] = np.arange(len(segments))
    return columns, children, segment_at


@numba.njit(cache=True)
def _longest_matches(
    code: np.ndarray,
    bounds: np.ndarray,
    columns: np.ndarray,
    children: np.ndarray,
    segment_at: np.ndarray,
    found: np.ndarray,
    skipped: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The segments, and their bounds by text. It marks them in `found`, and counts other characters in `skipped`."""
    ids = np.empty(len(code), np.uint16)
    new_bounds = np.zeros_like(bounds)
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
                found[match] = True
                count += 1
            else:
                skipped[code[start]] += 1
            start = after
        new_bounds[text + 1] = count
    return ids[:count], new_bounds
