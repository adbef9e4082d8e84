"""Whisper's log-mel spectrogram (Radford et al., arXiv 2212.04356), over the audio's own length."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from zipa.audio import SAMPLE_RATE

KIND = "whisper"
"""The kind of features is this word, a space and the number of bins."""
HOP, WINDOW = 160, 400
LEAST_ENERGY = 1e-10
DECADES = 8
"""How far a bin may lie below the utterance's strongest."""
_KNEE_HZ, _KNEE_MEL, _MELS_PER_NEPER = 1000, 15, 27 / np.log(6.4)
"""Slaney's mel scale is linear below its knee, and logarithmic above."""


def log_mel(waveform: np.ndarray, bins: int) -> np.ndarray:
    """(frames, bins). The waveform is reflected at its start, and followed by silence."""
    extended = np.pad(np.pad(waveform, (0, WINDOW)), (WINDOW // 2, 0), "reflect")
    frames = sliding_window_view(extended, WINDOW)[::HOP][: len(waveform) // HOP]
    spectra = np.fft.rfft(frames * (WINDOW * hann()), norm="forward")  # unless it normalises, NumPy converts to float64
    energies = (np.square(spectra.real) + np.square(spectra.imag)) @ mel_filters(bins)
    decades = np.log10(np.maximum(energies, LEAST_ENERGY))
    return np.maximum(decades, decades.max() - DECADES) / 4 + 1


@cache
def hann() -> np.ndarray:
    return np.hanning(WINDOW + 1)[:-1].astype(np.float32)


@cache
def mel_filters(bins: int) -> np.ndarray:
    """(frequency, filter): triangles of equal area, evenly spaced in mel."""
    top = _KNEE_MEL + _MELS_PER_NEPER * np.log(SAMPLE_RATE / 2 / _KNEE_HZ)
    mels = np.linspace(0, top, bins + 2)
    corners = _KNEE_HZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, np.exp((mels - _KNEE_MEL) / _MELS_PER_NEPER))
    hertz = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE)
    triangles = [np.interp(hertz, own, [0, 2 / (own[2] - own[0]), 0]) for own in sliding_window_view(corners, 3)]
    return np.stack(triangles, axis=1).astype(np.float32)
