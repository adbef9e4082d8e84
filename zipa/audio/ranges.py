"""The ranges of rates and of samples. Samples of any type and scale become float32 in which full scale is ±1."""

import numpy as np

from zipa.errors import AudioError

_LEAST_RATE, _MOST_RATE = 1000, 1_000_000
_INTEGER_SCALES = 2**15, 2**23, 2**31
_FLOAT_SCALES = 1, 2**4, 2**8, *_INTEGER_SCALES
"""Floats may have been amplified, or hold the values of integers."""
_HEADROOM = 2
"""Lossy codecs and resamplers overshoot full scale."""
_MOST_SPIKE_SHARE = 0.001
"""So few samples beyond the headroom are damage, and say nothing about the scale of the others."""


def check_rate(rate: float, origin: object) -> None:
    if not _LEAST_RATE <= rate <= _MOST_RATE:
        raise AudioError(f"{origin} has a sample rate of {rate} Hz; it must be from {_LEAST_RATE:,} to {_MOST_RATE:,}")


def to_unit_scale(samples: np.ndarray, origin: object) -> np.ndarray:
    kind, bits = samples.dtype.kind, 8 * samples.dtype.itemsize
    if kind == "f":
        return scaled_down(samples, float_scale(samples, origin))
    if kind not in "iu" or bits > 32:
        raise AudioError(f"{origin} has type {samples.dtype}; pass floats between -1 and 1, or int16")
    floats, scale = samples.astype(np.float32), 2 ** (bits - 1)
    if kind == "u":
        floats -= scale
    elif bits == 32:  # it often holds 16 or 24 bits
        scale = next(scale for scale in _INTEGER_SCALES if _peak(floats) <= scale)
    return floats / np.float32(scale)


def float_scale(samples: np.ndarray, origin: object) -> int:
    """The value that stands for full scale in these floats."""
    peak = _peak(samples)
    if not np.isfinite(peak):
        raise AudioError(f"{origin} has samples that are not finite")
    if peak <= _HEADROOM or np.count_nonzero(abs(samples) > _HEADROOM) < _MOST_SPIKE_SHARE * np.count_nonzero(samples):
        return 1
    if peak > _HEADROOM * _FLOAT_SCALES[-1]:
        raise AudioError(f"{origin} has samples as large as {peak:.3g}; scale them to between -1 and 1")
    return next(scale for scale in _FLOAT_SCALES if peak <= _HEADROOM * scale)


def scaled_down(samples: np.ndarray, scale: int) -> np.ndarray:
    """With any spikes clipped."""
    if scale != 1 or _peak(samples) > _HEADROOM:
        samples = (samples / np.float32(scale)).clip(-_HEADROOM, _HEADROOM)
    return np.ascontiguousarray(samples, np.float32)


def _peak(samples: np.ndarray) -> float:
    """NaN if any sample is."""
    return float(np.maximum(samples.max(initial=0), -samples.min(initial=0)))
