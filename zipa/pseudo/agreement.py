"""How far apart several transcripts of the same utterances are, and what they say in common."""

import itertools
import statistics
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from zipa.pseudo.hypotheses import Hypothesis
from zipa.scoring.distance import distances_between
from zipa.scoring.features import feature_costs
from zipa.scoring.protocols import normalised_phones
from zipa.search.consensus import UNDECIDED, vote


class Transcripts:
    """From each of several teachers, a transcript of each utterance."""

    def __init__(self, by_teacher: Sequence[Sequence[Hypothesis]]) -> None:
        self._hypotheses = list(itertools.chain(*by_teacher))
        self._phones = normalised_phones([hypothesis.text for hypothesis in self._hypotheses], keep_tones=True)
        self._rows = np.arange(len(self._hypotheses)).reshape(len(by_teacher), len(by_teacher[0]))
        self.lengths: np.ndarray = np.diff(self._phones.bounds).reshape(self._rows.shape)
        """In phones, by teacher and utterance."""

    def disagreement(self, pairs: Sequence[tuple[int, int]], per_phone: bool) -> np.ndarray:
        """The mean feature edit distance over these pairs of teachers, for each utterance.

        Two empty transcripts are no evidence, so such a pair does not count.
        """
        first, second = np.array(pairs, int).reshape(-1, 2).T
        rows = self._rows[first].ravel(), self._rows[second].ravel()
        distances = distances_between(self._phones, feature_costs(self._phones.vectors), *rows)
        sizes = (self.lengths[first] + self.lengths[second]) / 2
        weights = sizes if per_phone else sizes > 0
        return distances.reshape(sizes.shape).sum(0) / np.maximum(weights.sum(0), 1e-9)

    def doubt(self, per_phone: bool) -> np.ndarray:
        """For each utterance, the errors that its teachers expect of themselves, going by their confidences."""
        shares = [1 - sum(x.confidences) / (255 * len(x.confidences)) if x.confidences else 0 for x in self._hypotheses]
        return (np.reshape(shares, self._rows.shape) * (1 if per_phone else self.lengths)).mean(0)

    def errors(self, reference: int, hypothesis: int) -> np.ndarray:
        """Each utterance's edit distance in whole phones."""
        strings = self._phones.as_strings()
        pairs = zip(self._rows[reference].tolist(), self._rows[hypothesis].tolist(), strict=True)
        return np.array([Levenshtein.distance(strings[i], strings[j]) for i, j in pairs], int)

    def voted(self) -> list[str]:
        """Each utterance as most teachers have it, phone by phone. A tie goes to the more confident."""
        strings, confidences = self._phones.as_strings(), self._confidences()
        labels = []
        for rows in self._rows.T.tolist():
            label = vote([strings[i] for i in rows], [confidences[i] for i in rows])
            heard = [i for i in rows if strings[i]]
            if not label and 2 * len(heard) >= len(rows):  # or a language that one of two teachers misses would be lost
                label = strings[max(heard, key=lambda i: statistics.fmean(confidences[i]))]
            labels.append(label.translate(self._phones.names))
        return labels

    def _confidences(self) -> list[Sequence[float]]:
        """For each phone of each transcript."""
        levels = b"".join(
            hypothesis.confidences if len(hypothesis.confidences) == length else bytes(length)
            for hypothesis, length in zip(self._hypotheses, self.lengths.ravel().tolist(), strict=True)
        )
        shares = np.frombuffer(levels, np.uint8) / np.float32(255)
        shares[shares == 0] = UNDECIDED
        return [shares.data[start:end] for start, end in itertools.pairwise(self._phones.bounds.tolist())]
