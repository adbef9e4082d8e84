"""Voting among several transcripts of one utterance. In each string, a character stands for a phone."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

UNDECIDED = 0.5
"""The confidence of a model in having heard nothing at a place. It also stands in for confidences that are unknown."""
Confidences = Sequence[Sequence[float]]
"""By model, and by position in its string."""


class Candidate(NamedTuple):
    """What some of the models have at one place."""

    text: str
    positions: dict[int, Sequence[int]]
    """By model, where its string has this text."""
    confidence: float
    """The mean over all models, counting 0 for those that heard something else."""


class Election:
    """The strings are aligned with the pivot, which is the one nearest to the others, or the earliest such.

    Place 2i is the gap before the pivot's character i, and place 2i + 1 is that character.
    """

    def __init__(self, strings: Sequence[str]) -> None:
        self._strings = strings
        totals = [0] * len(strings)
        for one, other in itertools.combinations(range(len(strings)), 2):
            distance = Levenshtein.distance(strings[one], strings[other])
            totals[one] += distance
            totals[other] += distance
        self.pivot = totals.index(min(totals))
        self.changes: dict[int, dict[int, list[int]]] = defaultdict(dict)
        """By place and by model, the positions in that model's string of what it has there instead."""
        self._shifts: dict[int, tuple[list[int], list[int]]] = {self.pivot: ([], [0])}
        changes = self.changes
        for model, string in enumerate(strings):
            edits: list[Any] = Levenshtein.editops(strings[self.pivot], string).as_list()
            for kind, i, j in edits:
                if kind == "insert":
                    changes[2 * i].setdefault(model, []).append(j)
                else:
                    changes[2 * i + 1][model] = [j] if kind == "replace" else []

    def candidates(self, place: int, confidences: Confidences) -> list[Candidate]:
        """The best first: the one with most votes, then the most confident, then the pivot's."""
        changed = self.changes.get(place, {})
        by_text: dict[str, dict[int, Sequence[int]]] = defaultdict(dict)
        certainty: dict[str, float] = defaultdict(float)
        for model, string in enumerate(self._strings):
            positions = changed[model] if model in changed else self._unchanged(place, model)
            text = "".join([string[j] for j in positions])
            by_text[text][model] = positions
            certainty[text] += min([confidences[model][j] for j in positions], default=UNDECIDED)
        found = [Candidate(text, own, certainty[text] / len(self._strings)) for text, own in by_text.items()]
        return sorted(found, key=lambda x: (len(x.positions), x.confidence, self.pivot in x.positions), reverse=True)

    def winner(self, place: int, confidences: Confidences) -> str:
        """The text of the best candidate. Counting votes is quicker, and mostly enough."""
        changed, strings = self.changes[place], self._strings
        texts = ["".join([strings[model][j] for j in positions]) for model, positions in changed.items()]
        texts += [strings[self.pivot][place // 2 : (place + 1) // 2]] * (len(strings) - len(texts))
        votes = list(map(texts.count, texts))
        if votes.count(most := max(votes)) == most:  # no other text has as many
            return texts[votes.index(most)]
        return self.candidates(place, confidences)[0].text

    def _unchanged(self, place: int, model: int) -> Sequence[int]:
        if not place % 2:
            return ()
        if model not in self._shifts:
            places = sorted(where for where, changed in self.changes.items() if model in changed)
            gains = (len(self.changes[where][model]) - where % 2 for where in places)
            self._shifts[model] = places, [0, *itertools.accumulate(gains)]
        places, shifts = self._shifts[model]
        return (place // 2 + shifts[bisect.bisect_left(places, place)],)


def vote(strings: Sequence[str], confidences: Confidences) -> str:
    election = Election(strings)
    voted = strings[election.pivot]
    enough = len(strings) / 2
    contested = [place for place, changed in election.changes.items() if len(changed) >= enough]
    for place in sorted(contested, reverse=True):
        voted = voted[: place // 2] + election.winner(place, confidences) + voted[(place + 1) // 2 :]
    return voted
