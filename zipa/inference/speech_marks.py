"""Where a transcript and the voice detector disagree. `speech` has a probability for each 10 ms of a recording."""

from dataclasses import replace

import numpy as np

from zipa.formats.tiers import Interval, stretches
from zipa.formats.timed import Alternative, Phone

_HOPS_A_SECOND = 100
_POSSIBLE_SPEECH, _CLEAR_SPEECH = 0.03, 0.8
_BESIDE_SECONDS = 0.5
_DISCOUNT = 0.2
_LEAST_UNTRANSCRIBED_SECONDS = 0.6
_PAUSE_SECONDS = 1.0


def discounted(phones: list[Phone], speech: np.ndarray) -> list[Phone]:
    """The same phones, with little confidence in those that are far from any speech."""
    outside = _are_outside(phones, speech)
    return [_doubted(phone) if is_outside else phone for phone, is_outside in zip(phones, outside, strict=True)]


def outside_speech(phones: list[Phone], speech: np.ndarray) -> list[Interval]:
    """The stretches that have phones but no speech."""
    outside = [Interval(p.start, p.end, "") for p, out in zip(phones, _are_outside(phones, speech), strict=True) if out]
    return [
        Interval(run[0].start, run[-1].end, "phones without speech")
        for run in stretches(outside, _PAUSE_SECONDS, np.inf)
    ]


def untranscribed(phones: list[Phone], speech: np.ndarray) -> list[Interval]:
    """The stretches of clear speech for which there are no phones."""
    marks = []
    for start, end in zip(
        [0.0, *(p.end for p in phones)], [*(p.start for p in phones), len(speech) / 100], strict=True
    ):
        if end - start >= _LEAST_UNTRANSCRIBED_SECONDS:
            first = round(start * 100)
            clear = first + np.flatnonzero(speech[first : round(end * 100)] >= _CLEAR_SPEECH)
            if len(clear) >= _LEAST_UNTRANSCRIBED_SECONDS * _HOPS_A_SECOND:
                marks.append(Interval(int(clear[0]) / 100, int(clear[-1] + 1) / 100, "speech without phones"))
    return marks


def _are_outside(phones: list[Phone], speech: np.ndarray) -> list[bool]:
    before = np.concatenate([[0], np.cumsum(speech >= _POSSIBLE_SPEECH)])
    spans = np.array([(p.start - _BESIDE_SECONDS, p.end + _BESIDE_SECONDS) for p in phones]).reshape(-1, 2)
    counts = before[(spans * _HOPS_A_SECOND).round().astype(int).clip(0, len(speech))]
    return (counts[:, 0] == counts[:, 1]).tolist()


def _doubted(phone: Phone) -> Phone:
    alternatives = tuple(Alternative(ipa, confidence * _DISCOUNT) for ipa, confidence in phone.alternatives)
    return replace(phone, confidence=phone.confidence * _DISCOUNT, alternatives=alternatives)
