"""Cutting a long recording into utterances. Each function returns the boundaries, in samples, from 0 to the end."""

import numpy as np

from zipa.audio import SAMPLE_RATE

LONGEST_SECONDS = 20
_HOP, _PAUSE_HOPS, _SHORTEST_SECONDS = 160, 20, 4


def cut_at_pauses(waveform: np.ndarray) -> list[int]:
    """Each piece ends in the quietest 200 ms that leave it 4 to 20 s long."""
    hops = waveform[: len(waveform) // _HOP * _HOP].reshape(-1, _HOP)
    shortest, longest = (seconds * SAMPLE_RATE // _HOP for seconds in (_SHORTEST_SECONDS, LONGEST_SECONDS))
    edges = [0]
    while len(hops) - edges[-1] > longest:
        first, last = edges[-1] + shortest, min(edges[-1] + longest, len(hops) - shortest)
        energies = np.square(hops[first - _PAUSE_HOPS // 2 : last + _PAUSE_HOPS // 2]).sum(1)
        edges.append(first + int(np.convolve(energies, np.ones(_PAUSE_HOPS), "valid").argmin()))
    return [edge * _HOP for edge in edges] + [len(waveform)]


def cut_at_random(waveform: np.ndarray, seed: bytes) -> list[int]:
    """ZIPA's way with MMS: lengths drawn evenly from 1 to 20 s."""
    random, edges = np.random.default_rng(list(seed)), [0]
    while (left := len(waveform) - edges[-1]) > LONGEST_SECONDS * SAMPLE_RATE:
        edges.append(
            edges[-1] + int(random.integers(SAMPLE_RATE, min(LONGEST_SECONDS * SAMPLE_RATE, left - SAMPLE_RATE) + 1))
        )
    return [*edges, len(waveform)]
