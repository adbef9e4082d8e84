"""From tokens to whole phones."""

from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.backends.base import Timing
from zipa.formats.timed import Alternative, Phone
from zipa.ipa.normalise import FULL, normalise, segment
from zipa.ipa.symbols import LETTERS, PRENASALS, TIE
from zipa.ipa.tokens import BLANK, TokenList
from zipa.search.hypothesis import MOST_ALTERNATIVES, PER_TOKEN, Hypothesis
from zipa.search.inventory import MOST_LETTERS

_LEAST_PROBABILITY = 0.01


class _Token(NamedTuple):
    """One entry of each of a hypothesis's `PER_TOKEN` fields."""

    id: int
    first_frame: int
    last_frame: int
    confidence: float
    top_ids: list[int]
    top_probabilities: list[float]


class _Character(NamedTuple):
    token: int
    """Its token's position in the hypothesis."""
    start: float
    end: float


class Detokeniser:
    def __init__(self, tokens: TokenList, timing: Timing, inventory: Sequence[str] | None) -> None:
        self._spellings, self._timing = tokens.spellings, timing
        self._listed = None if inventory is None else {_untied(phone): _tidied(phone) for phone in inventory}
        self._letters = np.array([sum(character in LETTERS for character in own) for own in tokens.spellings])
        self.begins_phone = np.array([spelling[:1] in LETTERS for spelling in tokens.spellings])
        """For each token."""

    def text(self, hypothesis: Hypothesis) -> str:
        return "".join(map(self._name, self._segments(hypothesis)))

    def confidences(self, hypothesis: Hypothesis) -> np.ndarray:
        """The model's confidence in each letter with its marks, in less time than `phones` takes."""
        letters = self._letters[hypothesis.token_ids]
        starts = np.flatnonzero(letters)
        return np.minimum.reduceat(hypothesis.confidences, starts).repeat(letters[starts])

    def phones(self, hypothesis: Hypothesis) -> list[Phone]:
        """Each lasts only the frame or two with which the model marked it."""
        tokens = list(map(_Token, *(getattr(hypothesis, name).tolist() for name in PER_TOKEN)))
        characters = list(self._characters(tokens))
        phones, position = [], 0
        for ipa in self._segments(hypothesis):
            first, last = characters[position], characters[position + len(ipa) - 1]
            position += len(ipa)
            own = [token for token in tokens[first.token : last.token + 1] if self._spellings[token.id]]
            confidence = min(token.confidence for token in own)
            phones.append(Phone(self._name(ipa), first.start, last.end, confidence, self._alternatives(ipa, own)))
        return phones

    def _segments(self, hypothesis: Hypothesis) -> list[str]:
        characters = "".join(map(self._spellings.__getitem__, hypothesis.token_ids.tolist()))
        segments = [] if LETTERS.isdisjoint(characters) else segment(characters)
        return segments if self._listed is None else _as_listed(segments, self._listed)

    def _name(self, ipa: str) -> str:
        return self._listed.get(_untied(ipa), _tidied(ipa)) if self._listed else _tidied(ipa)

    def _characters(self, tokens: list[_Token]) -> Iterator[_Character]:
        """A token's frames are shared among its characters."""
        frame_seconds = self._timing.frame_samples / SAMPLE_RATE
        for position, token in enumerate(tokens):
            count = len(self._spellings[token.id])
            start = self._timing.first_frame_seconds + token.first_frame * frame_seconds
            share = (token.last_frame + 1 - token.first_frame) * frame_seconds / max(count, 1)
            for i in range(count):
                yield _Character(position, start + i * share, start + (i + 1) * share)

    def _alternatives(self, ipa: str, tokens: list[_Token]) -> tuple[Alternative, ...]:
        """The likeliest whole phones that come of changing or dropping one of a phone's tokens."""
        parts = [self._spellings[token.id] for token in tokens]
        if "".join(parts) != ipa:  # a token spans several phones
            return ()
        best: dict[str, float] = {}
        for i, token in enumerate(tokens):
            for other_id, probability in zip(token.top_ids, token.top_probabilities, strict=True):
                spelling = self._spellings[other_id]
                if other_id != token.id and probability >= _LEAST_PROBABILITY and (spelling or other_id == BLANK):
                    other = self._name("".join([*parts[:i], spelling, *parts[i + 1 :]]))
                    if other != self._name(ipa) and self._is_allowed_phone(other):
                        best[other] = max(probability, best.get(other, 0.0))
        ranked = sorted(map(Alternative._make, best.items()), key=lambda other: -other.confidence)
        return tuple(ranked[:MOST_ALTERNATIVES])

    def _is_allowed_phone(self, ipa: str) -> bool:
        if self._listed is not None:
            return _untied(ipa) in self._listed
        return ipa.lstrip(PRENASALS)[:1] in LETTERS and len(segment(ipa)) == 1


def _as_listed(segments: list[str], listed: Container[str]) -> list[str]:
    """Join the segments that an inventory lists as one phone. The longest is taken after which the rest still fits."""
    sizes, fits = [1] * len(segments), [False] * len(segments) + [True]
    for start in reversed(range(len(segments))):
        for size in range(1, min(MOST_LETTERS, len(segments) - start) + 1):
            if _untied("".join(segments[start : start + size])) in listed and (fits[start + size] or not fits[start]):
                sizes[start], fits[start] = size, fits[start + size]
    phones, start = [], 0
    while start < len(segments):
        phones.append("".join(segments[start : start + sizes[start]]))
        start += sizes[start]
    return phones


@lru_cache(maxsize=1 << 14)
def _untied(phone: str) -> str:
    return _tidied(phone).replace(TIE, "")


@lru_cache(maxsize=1 << 14)
def _tidied(phone: str) -> str:
    return normalise(phone, FULL).text
