"""How far apart several transcripts of the same utterances are, and what they say in common."""

import itertools
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from zipa.scoring.distance import distances_between
from zipa.scoring.features import feature_costs
from zipa.scoring.protocols import normalised_phones
from zipa.search.consensus import vote


class Transcripts:
    """For each of several voices, such as teachers, a transcript of each utterance."""

    def __init__(self, voices: Sequence[Sequence[str]]) -> None:
        self._phones = normalised_phones(list(itertools.chain(*voices)), keep_tones=True)
        self._rows = np.arange(len(voices) * len(voices[0])).reshape(len(voices), -1)
        self.lengths: np.ndarray = np.diff(self._phones.bounds).reshape(self._rows.shape)
        """In phones, by voice and utterance."""

    def disagreement(self, pairs: Sequence[tuple[int, int]], per_phone: bool) -> np.ndarray:
        """The mean feature edit distance over these pairs of voices, for each utterance.

        Two empty transcripts are no evidence, so such a pair does not count.
        """
        first, second = np.array(pairs, int).reshape(-1, 2).T
        rows = self._rows[first].ravel(), self._rows[second].ravel()
        distances = distances_between(self._phones, feature_costs(self._phones.vectors), *rows)
        sizes = (self.lengths[first] + self.lengths[second]) / 2
        weights = sizes if per_phone else sizes > 0
        return distances.reshape(sizes.shape).sum(0) / np.maximum(weights.sum(0), 1e-9)

    def errors(self, reference: int, hypothesis: int) -> np.ndarray:
        """Each utterance's edit distance in whole phones."""
        strings = self._phones.as_strings()
        pairs = zip(self._rows[reference].tolist(), self._rows[hypothesis].tolist(), strict=True)
        return np.array([Levenshtein.distance(strings[i], strings[j]) for i, j in pairs], int)

    def voted(self) -> list[str]:
        """Each utterance as most voices have it, phone by phone."""
        strings = self._phones.as_strings()
        return [vote([strings[i] for i in rows]).translate(self._phones.names) for rows in self._rows.T.tolist()]
