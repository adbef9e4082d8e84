"""Where a transcript and the voice detector disagree. `speech` has a probability for each hop of a recording.

The thresholds were chosen on the dev part of tools/bench/speech_detection.py.
"""

from dataclasses import replace

import numpy as np

from zipa.audio.cues import HOP_SECONDS
from zipa.formats.tiers import Interval, stretches
from zipa.formats.timed import Alternative, Phone

POSSIBLE_SPEECH, CLEAR_SPEECH = 0.2, 0.8
_REACH_HOPS = 50
"""A phone this near to possible speech counts as part of it."""
_DISCOUNT = 0.2
_LEAST_UNTRANSCRIBED_SECONDS = 0.6
_PAUSE_SECONDS = 1.0


def near_speech(speech: np.ndarray, threshold: float = POSSIBLE_SPEECH) -> np.ndarray:
    """For each hop, whether a phone there keeps its confidence."""
    before = np.concatenate([[0], np.cumsum(speech >= threshold)])
    hops = np.arange(len(speech))
    return before.take(hops + _REACH_HOPS + 1, mode="clip") > before.take(hops - _REACH_HOPS, mode="clip")


def discounted(phones: list[Phone], speech: np.ndarray) -> list[Phone]:
    """The same phones, with little confidence in those that are far from any speech."""
    spoken = _are_spoken(phones, speech)
    return [phone if is_spoken else _doubted(phone) for phone, is_spoken in zip(phones, spoken, strict=True)]


def outside_speech(phones: list[Phone], speech: np.ndarray) -> list[Interval]:
    """The stretches that have phones but no speech."""
    spoken = _are_spoken(phones, speech)
    outside = [Interval(p.start, p.end, p.ipa) for p, is_spoken in zip(phones, spoken, strict=True) if not is_spoken]
    runs = stretches(outside, _PAUSE_SECONDS, longest=np.inf)
    return [Interval(run[0].start, run[-1].end, "phones without speech") for run in runs]


def untranscribed(phones: list[Phone], speech: np.ndarray) -> list[Interval]:
    """The stretches of clear speech for which there are no phones."""
    starts = [0, *(round(phone.end / HOP_SECONDS) for phone in phones)]
    ends = [*(round(phone.start / HOP_SECONDS) for phone in phones), len(speech)]
    least = round(_LEAST_UNTRANSCRIBED_SECONDS / HOP_SECONDS)
    marks = []
    for start, end in zip(starts, ends, strict=True):
        if end - start >= least and len(clear := start + np.flatnonzero(speech[start:end] >= CLEAR_SPEECH)) >= least:
            first, last = (clear[[0, -1]] * HOP_SECONDS).round(2).tolist()
            marks.append(Interval(first, last, "speech without phones"))
    return marks


def _are_spoken(phones: list[Phone], speech: np.ndarray) -> list[bool]:
    middles = np.array([(phone.start + phone.end) / 2 / HOP_SECONDS for phone in phones], int)
    return near_speech(speech).take(middles, mode="clip").tolist()


def _doubted(phone: Phone) -> Phone:
    alternatives = tuple(Alternative(ipa, confidence * _DISCOUNT) for ipa, confidence in phone.alternatives)
    return replace(phone, confidence=phone.confidence * _DISCOUNT, alternatives=alternatives)
