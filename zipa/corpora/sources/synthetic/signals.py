"""Sources of sound, shaped to fit the vowel beside them."""

import numpy as np
from numpy.random import Generator

from zipa.corpora.sources.synthetic.worker import RATE

_EDGE_SECONDS = 0.045
"""How much of a vowel gives its formants, pitch and level."""
_LPC_ORDER = 24
_RESPONSE_SAMPLES = 1024
_PITCH_HZ = 60, 420
_SILENT = 1e-4


def samples_in(seconds: float) -> int:
    return round(seconds * RATE)


def silence(seconds: float) -> np.ndarray:
    return np.zeros(samples_in(seconds))


def rms(sound: np.ndarray) -> float:
    return float(np.sqrt(np.mean(sound**2)))


def with_rms(sound: np.ndarray, level: float) -> np.ndarray:
    return sound * level / rms(sound)


def without_final_silence(sound: np.ndarray) -> np.ndarray:
    audible = np.flatnonzero(np.abs(sound) > _SILENT)
    return sound[: audible[-1] + 1 if len(audible) else 0]


def faded(sound: np.ndarray, rise: float = 0, fall: float = 0) -> np.ndarray:
    """With linear ramps of so many seconds."""
    position = np.arange(1, len(sound) + 1)
    return (
        sound
        * np.minimum(position / (samples_in(rise) or 1), 1)
        * np.minimum(position[::-1] / (samples_in(fall) or 1), 1)
    )


def crossfaded(first: np.ndarray, second: np.ndarray, seconds: float) -> np.ndarray:
    overlap = min(samples_in(seconds), len(first), len(second))
    ramp = np.linspace(0, 1, overlap)
    kept = len(first) - overlap
    return np.concatenate([first[:kept], first[kept:] * (1 - ramp) + second[:overlap] * ramp, second[overlap:]])


def filtered(sound: np.ndarray, low_hz: float = 0, high_hz: float = np.inf) -> np.ndarray:
    """Falling by 12 dB an octave outside the band."""
    size = _fft_size(len(sound))
    hz = np.fft.rfftfreq(size, 1 / RATE) + 1
    gain = ((1 + (low_hz / hz) ** 4) * (1 + (hz / high_hz) ** 4)) ** -0.5
    return np.fft.irfft(np.fft.rfft(sound, size) * gain)[: len(sound)]


def convolved(sound: np.ndarray, response: np.ndarray) -> np.ndarray:
    """As long as `sound`."""
    size = _fft_size(len(sound) + len(response))
    return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))[: len(sound)]


def start_of(vowel: np.ndarray) -> np.ndarray:
    return vowel[: samples_in(_EDGE_SECONDS)]


def end_of(vowel: np.ndarray) -> np.ndarray:
    return without_final_silence(vowel)[-samples_in(_EDGE_SECONDS) :]


def breath(vowel: np.ndarray, seconds: float, rng: Generator) -> np.ndarray:
    """Noise with the vowel's formants and level. An open glottis damps the first formant."""
    noise = convolved(rng.standard_normal(samples_in(seconds)), _impulse_response(vowel))
    noise = filtered(np.diff(noise, prepend=0), low_hz=rng.uniform(500, 1200))
    hiss = filtered(rng.standard_normal(len(noise)), 1000, 6000)
    return with_rms(noise + with_rms(hiss, 0.2 * rms(noise)), rms(vowel))


def voice_bar(vowel: np.ndarray, seconds: float) -> np.ndarray:
    """The first harmonics of the vowel's pitch, at its level."""
    phase = 2 * np.pi * _pitch_hz(vowel) * np.arange(samples_in(seconds)) / RATE
    return with_rms(np.sin(phase) + 0.3 * np.sin(2 * phase) + 0.08 * np.sin(3 * phase), rms(vowel))


def creak(vowel: np.ndarray, pulses: int, rng: Generator) -> np.ndarray:
    """Slow, irregular glottal pulses with the vowel's formants."""
    period = RATE / _pitch_hz(vowel)
    ends = np.cumsum(period * rng.uniform(1.3, 2.8, pulses)).astype(int)
    source = np.zeros(ends[-1])
    source[[0, *ends[:-1]]] = rng.uniform(0.5, 1, pulses)
    sound = convolved(source, _impulse_response(vowel))
    return faded(sound * rng.uniform(0.5, 0.9) * np.abs(vowel).max() / np.abs(sound).max(), fall=0.003)


def _fft_size(length: int) -> int:
    """A power of two, which is fast."""
    return 1 << length.bit_length()


def _autocorrelation(sound: np.ndarray) -> np.ndarray:
    return np.fft.irfft(np.abs(np.fft.rfft(sound, 4 * _RESPONSE_SAMPLES)) ** 2)


def _pitch_hz(vowel: np.ndarray) -> float:
    longest, shortest = (RATE // hz for hz in _PITCH_HZ)
    return RATE / (shortest + int(np.argmax(_autocorrelation(vowel)[shortest:longest])))


def _impulse_response(vowel: np.ndarray) -> np.ndarray:
    """Of the vocal tract, by linear prediction."""
    correlation = _autocorrelation(vowel * np.hanning(len(vowel)))[: _LPC_ORDER + 1]
    lags = np.arange(_LPC_ORDER)
    matrix = correlation[np.abs(lags[:, None] - lags)] + 1e-5 * correlation[0] * np.eye(_LPC_ORDER)
    predictor = np.linalg.solve(matrix, correlation[1:]) * 0.995 ** (lags + 1)  # wider formants, which ring less
    return np.fft.irfft(1 / np.fft.rfft([1, *-predictor], _RESPONSE_SAMPLES))
