"""The transcript that is nearest to a set of drawn ones, by articulatory features."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from zipa.ipa.normalise import FULL, Style, normalise, segment
from zipa.ipa.symbols import VOWELS
from zipa.scoring.features import feature_costs, feature_vector
from zipa.search.median import Problem, median_string

_MOST_STARTS = 8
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
    gaps = _SCALE * costs.gap.astype(np.int64)
    differs = 1 - np.eye(len(names), len(own), dtype=np.int64)
    substitutions = _SCALE * costs.substitution[:, : len(own)].astype(np.int64) + differs
    savings = gaps[:, None] + gaps[: len(own)] - substitutions

    drawn_segments = _end_to_end([[*itertools.chain(*map(segments.__getitem__, draw))] for draw in draws])
    weights = np.array(list(draws.values()), np.int64)
    units, bounds = _end_to_end([segments[choice] for choice in choices])
    unit_gaps = np.add.reduceat(gaps[units], bounds[:-1])
    problem = Problem(savings, *drawn_segments, weights, units, bounds, weights.sum() * unit_gaps)

    # A start has a unit for each phone of a draw: the same one, or else the nearest to its first segment.
    nearest = (savings[:, units[bounds[:-1]]] - unit_gaps).argmax(1).tolist()
    unit_of = {phone: nearest[segments[phone][0]] for phone in drawn}
    unit_of |= {choice: unit for unit, choice in enumerate(choices)}
    starts = [[unit_of[phone] for phone in draw] for draw, _ in Counter(draws).most_common(_MOST_STARTS)]
    return [choices[unit] for unit in median_string(problem, starts)]


@lru_cache(maxsize=1 << 14)
def scored_segments(text: str) -> Phones:
    """The phones that scoring counts. Tied consonants are one, and tied vowels two."""
    styled = (normalise(phone, FULL if set(VOWELS).isdisjoint(phone) else _UNTIED) for phone in segment(text))
    return tuple(name for phone in styled for name in segment(phone.text))


def _end_to_end(lists: Sequence[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """The items of all the lists, and the bounds between the lists."""
    return np.fromiter(itertools.chain(*lists), np.int64), np.cumsum([0, *map(len, lists)])
