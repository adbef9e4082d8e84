"""From tokens to whole phones."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.cues import Cues
from zipa.formats.timed import Alternative, Phone
from zipa.inference.engine import Timing
from zipa.inference.result import Transcription
from zipa.ipa.normalise import FULL, normalise, segment
from zipa.ipa.symbols import LETTERS
from zipa.ipa.tokens import BLANK, TokenList
from zipa.search.hypothesis import RIVALS, Hypothesis

_LEAST_PROBABILITY = 0.01


class Speller:
    def __init__(self, tokens: TokenList, timing: Timing, inventory: Sequence[str] | None) -> None:
        self._spellings, self._timing = tokens.spellings, timing
        self._allowed = None if inventory is None else {normalise(phone, tokens.style).text for phone in inventory}
        self.opens = np.array([spelling[:1] in LETTERS for spelling in tokens.spellings])
        """Whether each token begins a phone."""
        self._letters = np.array([sum(character in LETTERS for character in own) for own in tokens.spellings])

    def transcription(self, hypothesis: Hypothesis, cues: Cues, seconds: float) -> Transcription:
        token_ids = hypothesis.token_ids.tolist()
        text = "".join(map(_tidied, self._segments(token_ids)))
        marked, confidences = partial(self._marked, hypothesis), partial(self._confidences, hypothesis)
        return Transcription(text, token_ids, hypothesis.score, seconds, marked, cues, confidences)

    def _confidences(self, hypothesis: Hypothesis) -> np.ndarray:
        letters = self._letters[hypothesis.token_ids]
        starts = np.flatnonzero(letters)
        return np.minimum.reduceat(hypothesis.confidences, starts).repeat(letters[starts])

    def _segments(self, token_ids: list[int]) -> list[str]:
        characters = "".join(map(self._spellings.__getitem__, token_ids))
        return [] if LETTERS.isdisjoint(characters) else segment(characters)

    def _marked(self, hypothesis: Hypothesis) -> list[Phone]:
        token_ids, firsts, lasts, confidences, rivals, chances = (column.tolist() for column in hypothesis[:-1])
        frame_seconds = self._timing.frame_samples / SAMPLE_RATE
        # For each character: its token's place, its start and its end. A token's frames are shared among them.
        characters = []
        for place, (token, first, last) in enumerate(zip(token_ids, firsts, lasts, strict=True)):
            count, start = len(self._spellings[token]), self._timing.first_frame_seconds + first * frame_seconds
            share = (last + 1 - first) * frame_seconds / max(count, 1)
            characters += [(place, start + i * share, start + (i + 1) * share) for i in range(count)]

        phones, position = [], 0
        for ipa in self._segments(token_ids):
            own = characters[position : position + len(ipa)]
            position += len(ipa)
            places = list(dict.fromkeys(place for place, _, _ in own))
            others = self._others(ipa, *([column[i] for i in places] for column in (token_ids, rivals, chances)))
            best = dict(sorted(others, key=lambda other: other[1]))
            ranked = sorted(best.items(), key=lambda other: -other[1])[:RIVALS]
            confidence = min(confidences[place] for place in places)
            phones.append(
                Phone(_tidied(ipa), own[0][1], own[-1][2], confidence, tuple(Alternative(*x) for x in ranked))
            )
        return phones

    def _others(
        self, ipa: str, token_ids: list[int], rivals: list[list[int]], chances: list[list[float]]
    ) -> Iterator[tuple[str, float]]:
        """The whole phones that come of changing or dropping one of a phone's tokens."""
        parts = [self._spellings[token] for token in token_ids]
        for i in range(len(parts) if "".join(parts) == ipa else 0):
            for rival, chance in zip(rivals[i], chances[i], strict=True):
                if chance >= _LEAST_PROBABILITY and (rival == BLANK or self._spellings[rival]):
                    other = _tidied("".join([*parts[:i], self._spellings[rival], *parts[i + 1 :]]))
                    is_phone = other[:1] in LETTERS and len(segment(other)) == 1 and other != _tidied(ipa)
                    if is_phone and (self._allowed is None or other in self._allowed):
                        yield other, chance


@lru_cache(maxsize=1 << 14)
def _tidied(phone: str) -> str:
    return normalise(phone, FULL).text
