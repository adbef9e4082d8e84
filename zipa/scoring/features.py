"""PanPhon's articulatory features, and the edit costs that follow from them."""

import csv
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from zipa.extras import package_data
from zipa.ipa.normalise import FULL, normalise
from zipa.ipa.symbols import LETTERS, PRENASALS, TIE

FEATURES = 24
UNIT = 2 * FEATURES
"""Every cost is a whole number of half features, so distances are summed exactly, in integers."""

Vector = tuple[int, ...]
# IPA letters that PanPhon lacks, each with the nearest one that it has.
_STAND_INS = {"ʜ": "ħ", "ʢ": "ʕ", "ʡ": "ʔ", "ᶑ": "ɗ", "ⱱ": "ʋ"}


class Costs(NamedTuple):
    """In `UNIT`s, by phone id."""

    substitution: np.ndarray
    gap: np.ndarray


def _panphon_table() -> Iterator[list[str]]:
    """It is read directly because importing PanPhon takes seconds."""
    with (package_data("panphon") / "ipa_all.csv").open(encoding="utf-8") as file:
        yield from csv.reader(file)


@cache
def feature_table_name() -> str:
    return f"PanPhon {version('panphon')}, ipa_all.csv"


@cache
def feature_names() -> list[str]:
    return next(_panphon_table())[1:]


@cache
def panphon_segments() -> dict[str, Vector]:
    """PanPhon's table, keyed as PanPhon keys it."""
    value = {"+": 1, "0": 0, "-": -1}.__getitem__
    _, *rows = _panphon_table()
    return {unicodedata.normalize("NFD", ipa): tuple(map(value, values)) for ipa, *values in rows}


@cache
def _normalised_segments() -> dict[str, Vector]:
    return {normalise(ipa, FULL).text: vector for ipa, vector in panphon_segments().items()}


def feature_vector(phone: str) -> Vector | None:
    """The features of a normalised phone, or None if it has no IPA letter.

    A phone that PanPhon does not list starts from its letter, and each mark changes what it would change alone.
    """
    known = _normalised_segments()
    letter = next((character for character in phone if character in LETTERS), None)
    if phone in known or letter is None:
        return known.get(phone)
    tied = "".join(character for character in phone if character in LETTERS or character == TIE)
    letter = tied if tied in known else _STAND_INS.get(letter, letter)
    plain = vector = known[letter]
    for mark in phone:
        marked = known.get(letter + mark, plain)
        vector = tuple(new if new != old else now for now, old, new in zip(vector, plain, marked, strict=True))
    if phone[0] in PRENASALS:
        nasal = feature_names().index("nas")
        vector = (*vector[:nasal], 1, *vector[nasal + 1 :])
    return vector


def feature_costs(vectors: Sequence[Vector | None]) -> Costs:
    """The costs of `feature_edit_distance`. A phone with no features costs a whole unit to change, add or remove."""
    values = _as_array(vectors)
    substitution = sum(np.abs(column[:, None] - column) for column in values.T)
    gap = UNIT - (values == 0).sum(axis=1)
    featureless = np.array([vector is None for vector in vectors], bool)
    substitution = np.where(featureless[:, None] | featureless, UNIT, substitution).astype(np.int8)
    np.fill_diagonal(substitution, 0)
    return Costs(substitution, np.where(featureless, UNIT, gap).astype(np.int32))


def hamming_costs(vectors: Sequence[Vector | None]) -> Costs:
    """The costs of `hamming_feature_edit_distance`."""
    differing = sum((column[:, None] != column).astype(np.int8) for column in _as_array(vectors).T)
    return Costs(np.asarray(2 * differing, np.int8), np.full(len(vectors), UNIT, np.int32))


def _as_array(vectors: Sequence[Vector | None]) -> np.ndarray:
    return np.array([vector or (0,) * FEATURES for vector in vectors], np.int8).reshape(-1, FEATURES)
