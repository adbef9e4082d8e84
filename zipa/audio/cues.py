"""What a recording itself shows of where there is speech, and of where phones begin and end."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.features import HOP
from zipa.audio.voice_activity import speech_probabilities

HOP_SECONDS = HOP / SAMPLE_RATE
_SIDE_HOPS, _BINS_IN_A_BAND = 3, 4
_STRETCH_HOPS, _LEAST_PAUSE_HOPS = 1500, 20
_QUIET_SHARE, _LEAST_DROP, _MOST_DROP = 0.3, 4.0, 8.0


class Cues(NamedTuple):
    """Each has an entry for each hop."""

    level: np.ndarray
    """The log energy."""
    change: np.ndarray
    """How much the spectrum changes at the hop's start."""
    speech: np.ndarray
    """The probability that someone is speaking."""

    @classmethod
    def of(cls, waveform: np.ndarray, filterbanks: np.ndarray) -> "Cues":
        bands = np.mean([filterbanks[:, i::_BINS_IN_A_BAND] for i in range(_BINS_IN_A_BAND)], axis=0)
        level = np.log(np.exp(bands[:, 1:]).sum(1))  # the lowest band holds rumble and hum
        extended = bands.take(np.arange(-_SIDE_HOPS, len(bands) + _SIDE_HOPS - 1), axis=0, mode="clip")
        means = np.mean([extended[i : i + len(bands) + _SIDE_HOPS] for i in range(_SIDE_HOPS)], axis=0)
        change = abs(means[_SIDE_HOPS:] - means[:-_SIDE_HOPS]).mean(1)
        return cls(level, change, speech_probabilities(waveform))

    @classmethod
    def joined(cls, parts: Iterable["Cues"]) -> "Cues":
        return cls(*map(np.concatenate, zip(NO_CUES, *parts, strict=True)))

    def within(self, hops: slice) -> "Cues":
        return Cues(*(values[hops] for values in self))

    def pauses(self) -> np.ndarray:
        """Whether each hop is in a quiet run that is too long for a stop's closure, or that touches an end."""
        quiet = []
        for stretch in np.array_split(self.level, max(1, len(self.level) // _STRETCH_HOPS)):
            floor, peak = np.percentile(stretch, [2, 98])
            quiet.append(stretch < peak - np.clip((1 - _QUIET_SHARE) * (peak - floor), _LEAST_DROP, _MOST_DROP))
        is_quiet = np.concatenate(quiet)
        sizes = np.diff(np.flatnonzero(np.diff(is_quiet, prepend=~is_quiet[0], append=~is_quiet[-1])))
        counts = sizes >= _LEAST_PAUSE_HOPS
        counts[[0, -1]] = True
        return is_quiet & counts.repeat(sizes)


NO_CUES = Cues(*np.zeros((3, 0), np.float32))
