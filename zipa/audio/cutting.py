"""Cutting a long recording into utterances. A cutting is its boundaries, in samples, from 0 to the end."""

import numpy as np

from zipa.audio import SAMPLE_RATE

LONGEST_SECONDS = 20
_HOP, _PAUSE_HOPS, _SHORTEST_SECONDS = 160, 20, 4


def cut_at_pauses(waveform: np.ndarray) -> list[int]:
    """Each segment ends in the quietest 200 ms that leave it 4 to 20 s long."""
    end, shortest, longest = (
        len(waveform) // _HOP * _HOP,
        _SHORTEST_SECONDS * SAMPLE_RATE,
        LONGEST_SECONDS * SAMPLE_RATE,
    )
    edges = [0]
    while end - edges[-1] > longest:
        edges.append(quietest(waveform, edges[-1] + shortest, min(edges[-1] + longest, end - shortest)))
    return [*edges, len(waveform)]


def quietest(waveform: np.ndarray, first: int, last: int, step: int = _HOP) -> int:
    """Of the samples from `first` to `last`, `step` apart, the one in the middle of the quietest 200 ms."""
    reach = _PAUSE_HOPS // 2 * _HOP
    energies = np.square(waveform[first - reach : last + reach]).reshape(-1, _HOP).sum(1)
    return first + step * int(np.convolve(energies, np.ones(_PAUSE_HOPS), "valid")[:: step // _HOP].argmin())


def cut_at_random(waveform: np.ndarray, seed: bytes) -> list[int]:
    """ZIPA's way with MMS: lengths drawn evenly from 1 to 20 s."""
    random, edges = np.random.default_rng(list(seed)), [0]
    while (left := len(waveform) - edges[-1]) > LONGEST_SECONDS * SAMPLE_RATE:
        edges.append(
            edges[-1] + int(random.integers(SAMPLE_RATE, min(LONGEST_SECONDS * SAMPLE_RATE, left - SAMPLE_RATE) + 1))
        )
    return [*edges, len(waveform)]
