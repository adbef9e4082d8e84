"""What several transcripts of one utterance say in common. In each string, a character stands for a phone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein

Changes = dict[int, dict[int, list[int]]]
"""By place and by voice, the positions in that voice's string of what it would put there.

Place 2i is the gap before the pivot's character i, and place 2i + 1 is that character.
"""


def proposed_changes(strings: Sequence[str]) -> tuple[int, Changes]:
    """The pivot, which is the string nearest to the others or the earliest such, and how the others differ from it."""
    totals = [sum([Levenshtein.distance(one, other) for other in strings]) for one in strings]
    pivot = totals.index(min(totals))
    changes: Changes = defaultdict(dict)
    for voice, other in enumerate(strings):
        edits: list[Any] = Levenshtein.editops(strings[pivot], other).as_list()
        for kind, i, j in edits:
            positions = changes[2 * i + (kind != "insert")].setdefault(voice, [])
            if kind != "delete":
                positions.append(j)
    return pivot, changes


def vote(strings: Sequence[str]) -> str:
    """Start from the pivot, and make each change that has more votes than leaving it."""
    pivot, changes = proposed_changes(strings)
    voted = strings[pivot]
    for place in sorted((place for place, voices in changes.items() if len(voices) > 1), reverse=True):
        texts = ["".join([strings[voice][j] for j in positions]) for voice, positions in changes[place].items()]
        ((text, votes),) = Counter(texts).most_common(1)
        if votes > len(strings) - len(texts):
            voted = voted[: place // 2] + text + voted[(place + 1) // 2 :]
    return voted
