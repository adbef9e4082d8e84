"""Where the sound of a recording begins and ends."""

import numpy as np

from zipa.audio import SAMPLE_RATE

_FRAME_SAMPLES = SAMPLE_RATE // 50
_MARGIN_SAMPLES = SAMPLE_RATE // 5
"""Keeps weak sounds at the edges, such as [f] and [h], and a little of the silence."""
_SILENCE_DB = -30
"""Relative to the loudest frame."""


def sounding_part(waveform: np.ndarray) -> slice:
    """The samples between the leading and the trailing silence."""
    count = len(waveform) // _FRAME_SAMPLES
    if not count:
        return slice(0, len(waveform))
    power = waveform[: count * _FRAME_SAMPLES].reshape(count, -1).var(axis=1)
    loud = np.flatnonzero(~(power < power.max() * 10 ** (_SILENCE_DB / 10)))
    start = int(loud[0]) * _FRAME_SAMPLES - _MARGIN_SAMPLES
    end = int(loud[-1] + 1) * _FRAME_SAMPLES + _MARGIN_SAMPLES
    return slice(max(start, 0), end)
