"""Where there is speech, by Silero's voice activity detector. tools/bench/speech_detection.py measures it."""

import numpy as np

from zipa.audio import silero
from zipa.audio.features import HOP, frame_count

_RUN_IN_FRAMES = 12
"""The detector takes almost any first sound for speech. So it reads the opening twice, if much more follows."""
_SMOOTHING_FRAMES = 9
"""The start of a note raises the detector's output for a frame or two, and a syllable for longer."""


def speech_probabilities(waveform: np.ndarray) -> np.ndarray:
    """For each hop of a chunk at an ordinary level, the probability that someone is speaking."""
    run_in = _RUN_IN_FRAMES if len(waveform) >= 4 * _RUN_IN_FRAMES * silero.FRAME else 0
    by_frame = silero.frame_probabilities(np.concatenate([waveform[: run_in * silero.FRAME], waveform]))[run_in:]
    centres = HOP * np.arange(frame_count(len(waveform))) + HOP // 2 - 1
    return _moving_mean(by_frame, _SMOOTHING_FRAMES)[centres // silero.FRAME]


def _moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    """Over an odd `width` around each value, or as much of it as there is."""
    sums = np.concatenate([[0], values.cumsum(dtype=np.float64)])
    places = np.arange(len(values))
    starts, ends = np.maximum(places - width // 2, 0), np.minimum(places + width // 2 + 1, len(values))
    return ((sums[ends] - sums[starts]) / (ends - starts)).astype(np.float32)
