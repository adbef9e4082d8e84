"""The transcript that is nearest to a set of drawn ones, by articulatory features."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from zipa.ipa.normalise import FULL, Style, normalise, segment
from zipa.ipa.symbols import VOWELS
from zipa.scoring.features import feature_costs, feature_vector
from zipa.search.median import NOTHING, Problem, median_string

_MOST_STARTS = 16
"""The medoid is sought among this many of the commonest draws."""
_SCALE = 16
"""Costs are multiplied by this, and 1 is added between different phones. Of phones with the same features, such as
those that differ only in tone, the commoner then wins."""
_UNTIED = Style(tones=True, stacked_diacritics=True)

_vector = lru_cache(maxsize=1 << 14)(feature_vector)

type Phones = tuple[str, ...]


def nearest_transcript(draws: Mapping[Phones, int], choices: Sequence[str]) -> list[str]:
    """The string of `choices` with the least summed feature distance to the draws, as far as local edits find it.

    Args:
        draws: How often each transcript was drawn.
        choices: What may be written. Each is a phone, or several that go together.
    """
    drawn = list(dict.fromkeys(itertools.chain.from_iterable(draws)))
    if not drawn or not choices:
        return []
    own = list(dict.fromkeys(itertools.chain.from_iterable(map(scored_segments, choices))))
    names = list(dict.fromkeys(itertools.chain(own, *map(scored_segments, drawn))))
    numbers = {name: number for number, name in enumerate(names)}
    segments = {phone: [numbers[name] for name in scored_segments(phone)] for phone in (*choices, *drawn)}

    costs = feature_costs(list(map(_vector, names)))
    # One more column and one more gap, both 0, are what `NOTHING` finds.
    gaps = np.append(_SCALE * costs.gap, 0)
    substitutions = _SCALE * costs.substitution[: len(own)].astype(np.int32) + 1 - np.eye(len(own), len(names))
    savings = np.zeros((len(own), len(names) + 1), np.float32)
    savings[:, :-1] = gaps[: len(own), None] + gaps[:-1] - substitutions

    columns = _padded([[*itertools.chain.from_iterable(map(segments.__getitem__, draw))] for draw in draws]).T
    units = _padded([segments[choice] for choice in choices])
    weights = np.array(list(draws.values()), np.float64)
    unit_gaps = gaps[units].sum(1)
    problem = Problem(savings.take(columns, axis=1), weights, units, weights.sum() * unit_gaps)

    # A start has a unit for each phone of a draw: the same one, or else the nearest to its first segment.
    nearest = (savings[units[:, 0]] - unit_gaps[:, None]).argmax(0).tolist()
    unit_of = {phone: nearest[segments[phone][0]] for phone in drawn}
    unit_of |= {choice: unit for unit, choice in enumerate(choices)}
    starts = [[unit_of[phone] for phone in draw] for draw, _ in Counter(draws).most_common(_MOST_STARTS)]
    return [choices[unit] for unit in median_string(problem, starts)]


@lru_cache(maxsize=1 << 14)
def scored_segments(text: str) -> Phones:
    """The phones that scoring counts. Tied consonants are one, and tied vowels two."""
    styled = (normalise(phone, FULL if set(VOWELS).isdisjoint(phone) else _UNTIED) for phone in segment(text))
    return tuple(name for phone in styled for name in segment(phone.text))


def _padded(rows: Sequence[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([row + [NOTHING] * (width - len(row)) for row in rows], np.int64)
