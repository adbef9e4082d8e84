"""What rooms, microphones and telephones do to speech, simulated. All but `with_margins` keep the length."""

import numpy as np
import soxr

from zipa.audio import SAMPLE_RATE

_DIRECT_TO_REVERBERANT_DB = (0.0, 15.0)
_LOWEST_NOISE_HZ = 50
_EQUALISER_HZ = np.geomspace(60, SAMPLE_RATE / 2, 8)
_EQUALISER_SPREAD_DB = 5.0
_TELEPHONE_RATE = 8000
_LINE_HZ, _LINE_GAINS = np.array([150, 300, 3400, 3800]), np.array([0, 1, 1, 0])
_RINGING_SAMPLES = 512
_PAUSE_SECONDS, _STRAY_SECONDS, _STRAY_DB = 0.25, (0.02, 0.15), (-30, 0)
_STRAY_SHARE, _LEAST_PAUSE_BY_A_STRAY = 0.4, 0.08
LONGEST_MARGINS_SECONDS = 2 * (_PAUSE_SECONDS + _STRAY_SECONDS[1])
_MU, _MU_LAW_STEPS = 255, 127


def mixed(waveform: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    power_ratio = np.square(waveform).mean() / max(np.square(noise).mean(), 1e-12)
    return waveform + noise * np.float32(np.sqrt(power_ratio) * 10 ** (-snr_db / 20))


def coloured_noise(samples: int, random: np.random.Generator) -> np.ndarray:
    """Anything from white, through pink, to brown."""
    hertz = _frequencies(_fft_size(samples))
    white = random.standard_normal(2 * len(hertz), np.float32).view(np.complex64)
    return np.fft.irfft(white * hertz.clip(min=_LOWEST_NOISE_HZ) ** -random.random(), norm="ortho")[:samples]


def reverberant(waveform: np.ndarray, decay_seconds: float, random: np.random.Generator) -> np.ndarray:
    """In a room whose echoes fall by 60 dB in `decay_seconds`, at about the same level."""
    taps = max(min(round(decay_seconds * SAMPLE_RATE), len(waveform)), 1)
    response = random.standard_normal(taps) * 10 ** (-3 * np.arange(taps) / (decay_seconds * SAMPLE_RATE))
    response *= 10 ** (-random.uniform(*_DIRECT_TO_REVERBERANT_DB) / 20) / np.sqrt(np.square(response).sum())
    response[0] = 1
    response /= np.sqrt(np.square(response).sum())
    return _filtered(waveform, np.fft.rfft(response, _fft_size(len(waveform) + taps)))


def equalised(waveform: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Through a microphone with a smooth, random frequency response."""
    return _shaped(waveform, _EQUALISER_HZ, 10 ** (random.normal(0, _EQUALISER_SPREAD_DB, len(_EQUALISER_HZ)) / 20))


def narrowband(waveform: np.ndarray, over_a_line: bool) -> np.ndarray:
    """As a copy at 8 kHz sounds. A telephone line also passes only 300 to 3,400 Hz, in 8-bit μ-law."""
    if over_a_line:
        waveform = _shaped(waveform, _LINE_HZ, _LINE_GAINS)
    narrow = soxr.resample(np.pad(waveform, (0, 2)), SAMPLE_RATE, _TELEPHONE_RATE)
    if over_a_line:
        steps = np.rint(np.log1p(_MU * abs(narrow)) / np.log1p(_MU) * _MU_LAW_STEPS)
        narrow = (np.sign(narrow) * np.expm1(steps / _MU_LAW_STEPS * np.log1p(_MU)) / _MU).astype(np.float32)
    return soxr.resample(narrow, _TELEPHONE_RATE, SAMPLE_RATE)[: len(waveform)]


def with_margins(waveform: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As if cut loosely from a longer recording: with a pause at each end, and at times a scrap of speech beyond it."""
    return np.concatenate([_margin(waveform, random)[::-1], waveform, _margin(waveform, random)])


def _margin(waveform: np.ndarray, random: np.random.Generator) -> np.ndarray:
    has_stray = random.random() < _STRAY_SHARE
    pause = np.zeros(int(SAMPLE_RATE * random.uniform(_LEAST_PAUSE_BY_A_STRAY * has_stray, _PAUSE_SECONDS)), np.float32)
    if not has_stray:
        return pause
    start = random.choice(np.flatnonzero(abs(waveform) >= abs(waveform).max() / 8))
    stray = waveform[start : start + int(SAMPLE_RATE * random.uniform(*_STRAY_SECONDS))]
    fade_in = np.linspace(0, 3, len(stray)).clip(max=1)
    return np.concatenate([pause, stray * fade_in * 10 ** (random.uniform(*_STRAY_DB) / 20)], dtype=np.float32)


def _shaped(waveform: np.ndarray, hertz: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """With these gains at these frequencies, and straight lines between."""
    return _filtered(waveform, np.interp(_frequencies(_fft_size(len(waveform) + _RINGING_SAMPLES)), hertz, gains))


def _filtered(waveform: np.ndarray, gains: np.ndarray) -> np.ndarray:
    # Unless it normalises, NumPy converts to float64.
    spectrum = np.fft.rfft(waveform, 2 * (len(gains) - 1), norm="ortho") * gains.astype(np.complex64)
    return np.fft.irfft(spectrum, norm="ortho")[: len(waveform)]


def _frequencies(fft_size: int) -> np.ndarray:
    return np.linspace(0, SAMPLE_RATE / 2, fft_size // 2 + 1, dtype=np.float32)


def _fft_size(samples: int) -> int:
    """Even, a little more than `samples`, and with only small factors."""
    step = 1 << max(samples.bit_length() - 3, 1)
    return step * (samples // step + 1)
