"""Mixing channels down to one: their mean, after inverting any that would cancel another."""

import numpy as np

BLOCK_SAMPLES = 1 << 18
_WINDOW_SECONDS, _FADE_SECONDS = 0.5, 0.02
_BLOCK_CORRELATION = 0.8
"""Beyond this, two channels carry the same sound. Microphones that merely stand apart seldom reach -0.8."""
_WINDOW_CORRELATION = 0.98
"""The same for a single window, in which one vowel can make such microphones look inverted."""
_LEAST_AMPLITUDE_RATIO = 0.25
"""A channel that is much weaker than another cannot cancel it."""
_PAUSE_ENERGY_RATIO = 0.01
_MEMORY = 0.5
"""The weight of earlier blocks, through which a pause or a short last block changes nothing."""


class Downmixer:
    """Mixes a stream block by block. The first channel keeps its sign, and a change of sign is faded in."""

    def __init__(self, rate: int) -> None:
        self._window, self._fade = round(_WINDOW_SECONDS * rate), round(_FADE_SECONDS * rate)
        self._covariance = np.zeros(())
        self._usual_signs = np.ones((), np.float32)
        self._last_signs: np.ndarray | None = None

    def mix(self, block: np.ndarray) -> np.ndarray:
        """`block` is (channel, sample)."""
        if len(block) == 1 or not block.size:
            return block[0]
        windows = np.array_split(block, max(block.shape[1] // self._window, 1), axis=1)
        covariances = np.stack([_covariance(window) for window in windows])
        self._covariance = _MEMORY * self._covariance + covariances.sum(0)
        self._usual_signs = _signs(self._covariance, _BLOCK_CORRELATION, self._usual_signs)
        pause_energy = _PAUSE_ENERGY_RATIO * covariances.mean(0).trace()
        mixed = []
        for window, covariance in zip(windows, covariances, strict=True):
            is_pause = covariance.trace() < pause_energy
            signs = self._usual_signs if is_pause else _signs(covariance, _WINDOW_CORRELATION, self._usual_signs)
            mixed.append(self._faded_to(signs, window))
        return np.concatenate(mixed)

    def _faded_to(self, signs: np.ndarray, window: np.ndarray) -> np.ndarray:
        mixed = (signs[:, None] * window).mean(axis=0)
        if self._last_signs is not None and (signs != self._last_signs).any():
            before = (self._last_signs[:, None] * window[:, : self._fade]).mean(axis=0)
            mixed[: len(before)] += np.linspace(1, 0, len(before)) * (before - mixed[: len(before)])
        self._last_signs = signs
        return mixed


def downmix(channels: np.ndarray, rate: int) -> np.ndarray:
    """Mix all of (channel, sample) at once."""
    if len(channels) == 1:
        return channels[0]
    mixer, starts = Downmixer(rate), range(0, channels.shape[1] or 1, BLOCK_SAMPLES)
    return np.concatenate([mixer.mix(channels[:, start : start + BLOCK_SAMPLES]) for start in starts])


def _covariance(window: np.ndarray) -> np.ndarray:
    centred = window - window.mean(axis=1, keepdims=True)
    return np.einsum("it,jt->ij", centred, centred).astype(np.float64)


def _signs(covariance: np.ndarray, threshold: float, default: np.ndarray) -> np.ndarray:
    """Each channel is made to agree with the earlier one that is most like it, if they are alike enough."""
    energies = covariance.diagonal()
    least_norms = _LEAST_AMPLITUDE_RATIO * np.maximum.outer(energies, energies)
    norms = np.maximum(np.sqrt(np.outer(energies, energies)), least_norms)
    correlations = covariance / np.maximum(norms, 1e-30)
    signs = np.full(len(energies), default)
    for channel in range(1, len(signs)):
        nearest = abs(correlations[channel, :channel]).argmax()
        if abs(correlation := correlations[channel, nearest]) > threshold:
            signs[channel] = signs[nearest] * np.sign(correlation)
    return signs
