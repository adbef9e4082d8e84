"""From tokens to whole phones with times."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from zipa.audio import SAMPLE_RATE
from zipa.ipa.normalise import FULL, normalise, segment
from zipa.ipa.symbols import LETTERS
from zipa.models.model import PhoneModel
from zipa.search.hypothesis import Hypothesis

_LONGEST_TAIL_SECONDS = 0.12
"""A model marks a phone with a frame or two. The phone is taken to last until the next one, or at most this long."""


@dataclass(frozen=True)
class Phone:
    ipa: str
    start: float
    end: float
    confidence: float
    """The least of the model's probabilities for the phone's tokens."""


@dataclass(frozen=True)
class Transcription:
    text: str
    phones: list[Phone]
    token_ids: list[int]
    """As the search gave them, with any that stand for no sound."""
    score: float
    alternatives: tuple[Transcription, ...] = ()
    """The rest of the n-best list, best first."""


def transcription(hypothesis: Hypothesis, model: PhoneModel, seconds: float) -> Transcription:
    frame_seconds = model.encoder.frame_samples / SAMPLE_RATE
    token_ids, firsts, lasts, confidences = (column.tolist() for column in hypothesis[:4])
    # Each character, with its start, end and confidence. A token's frames are shared among its characters.
    characters, timings = "", []
    for token, first, last, confidence in zip(token_ids, firsts, lasts, confidences, strict=True):
        spelling = model.tokens.spellings[token]
        share = (last + 1 - first) * frame_seconds / max(len(spelling), 1)
        start = model.encoder.first_frame_seconds + first * frame_seconds
        characters += spelling
        timings += [(start + i * share, start + (i + 1) * share, confidence) for i in range(len(spelling))]

    phones, position = [], 0
    for ipa in segment(characters) if not LETTERS.isdisjoint(characters) else ():
        own = timings[position : position + len(ipa)]
        position += len(ipa)
        end = min(own[-1][1] + _LONGEST_TAIL_SECONDS, timings[position][0] if position < len(timings) else seconds)
        phones.append(Phone(_tidied(ipa), round(own[0][0], 4), round(end, 4), min(timing[2] for timing in own)))
    return Transcription("".join(phone.ipa for phone in phones), phones, token_ids, hypothesis.score)


@lru_cache(maxsize=1 << 14)
def _tidied(phone: str) -> str:
    return normalise(phone, FULL).text
