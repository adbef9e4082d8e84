"""A model's input for one waveform: Kaldi's log-mel filterbank with Lhotse's defaults, Whisper's, or the samples."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from zipa.audio import SAMPLE_RATE, whisper_features

MEL_BINS = 80
HOP = 160
WINDOW = 400
WINDOW_POWER = 0.85
"""Kaldi's Povey window is a Hann window to this power."""
FFT = 512
MARGIN = (WINDOW - HOP) // 2
PRE_EMPHASIS = 0.97
LEAST_ENERGY = float(np.finfo(np.float32).eps)
LEAST_VARIANCE = 1e-5
_BAND_HZ = (20.0, 7600.0)
_FRAMES_AT_ONCE = 128
"""So few stay in the processor's cache from one operation to the next."""
_FILTERS_AT_ONCE = 16
"""Neighbouring filters cover few bins, and a product this small does not wake NumPy's threads."""


def features_of(waveform: np.ndarray, kind: str) -> np.ndarray:
    if kind == "fbank":
        return fbank(waveform)
    if kind.startswith(whisper_features.KIND):
        return whisper_features.log_mel(waveform, bins=int(kind.split()[1]))
    if kind == "normalised waveform":
        return (waveform - waveform.mean()) / np.sqrt(waveform.var() + LEAST_VARIANCE)
    return waveform


def frame_count(samples: int) -> int:
    return (samples + HOP // 2) // HOP


def fbank(waveform: np.ndarray) -> np.ndarray:
    """(frames, `MEL_BINS`). The waveform is extended by its own reflection at both ends."""
    count = frame_count(len(waveform))
    frames = sliding_window_view(np.pad(waveform, (MARGIN, WINDOW), "symmetric"), WINDOW)[::HOP][:count]
    energies = np.empty((count, MEL_BINS), np.float32)
    for first in range(0, count, _FRAMES_AT_ONCE):
        part = slice(first, first + _FRAMES_AT_ONCE)
        powers = _power_spectra(frames[part])
        for filters, bins, weights in _filter_blocks():
            energies[part, filters] = powers[:, bins] @ weights
    return np.log(np.maximum(energies, LEAST_ENERGY))


def _power_spectra(frames: np.ndarray) -> np.ndarray:
    frames = frames - frames.mean(1, keepdims=True)
    # The window is zero at its first sample, so that sample's missing predecessor does not matter.
    shaped = np.zeros((len(frames), FFT), np.float32)
    shaped[:, 1:WINDOW] = (frames[:, 1:] - PRE_EMPHASIS * frames[:, :-1]) * (FFT * _window()[1:])
    spectra = np.fft.rfft(shaped, norm="forward")  # unless it normalises, NumPy converts to float64
    return np.square(spectra.real) + np.square(spectra.imag)


@cache
def _window() -> np.ndarray:
    return (np.hanning(WINDOW) ** WINDOW_POWER).astype(np.float32)


@cache
def mel_filters() -> np.ndarray:
    """(bin, filter): triangles, evenly spaced in mel."""

    def mel(hertz: np.ndarray) -> np.ndarray:
        return 1127 * np.log1p(hertz / 700)

    low, high = mel(np.array(_BAND_HZ))
    spacing = (high - low) / (MEL_BINS + 1)
    centres = low + spacing * np.arange(1, MEL_BINS + 1)
    bins = mel(np.fft.rfftfreq(FFT, 1 / SAMPLE_RATE))
    return (1 - abs(bins[:, None] - centres) / spacing).clip(min=0).astype(np.float32)


@cache
def _filter_blocks() -> list[tuple[slice, slice, np.ndarray]]:
    """Runs of filters, each with the bins that it covers and its weights for them."""
    blocks = []
    for first in range(0, MEL_BINS, _FILTERS_AT_ONCE):
        filters = slice(first, first + _FILTERS_AT_ONCE)
        covered = np.flatnonzero(mel_filters()[:, filters].any(1))
        bins = slice(covered[0], covered[-1] + 1)
        blocks.append((filters, bins, mel_filters()[bins, filters].copy()))
    return blocks
