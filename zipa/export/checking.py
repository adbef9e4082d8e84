"""Comparing an export with the model that it was made from."""

import math

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.backends.base import Backend, Batch
from zipa.backends.pytorch import TorchBackend
from zipa.errors import ZipaError
from zipa.ipa.tokens import BLANK
from zipa.models.model import PhoneModel
from zipa.models.transducer import NOTHING

_TOLERANCES = {"fp32": 1e-3, "int8": 0.25}
"""Of the root mean square difference from PyTorch, as a share of the outputs' spread."""
_CHECKED_SECONDS = ((0.3,), (4.1, 0.6, 2.3))


def check_against_pytorch(model: PhoneModel, exported: Backend, precision: str) -> float:
    """The difference, as a share of the outputs' spread. It is an error if that is too large."""
    original = TorchBackend(model, "cpu")
    pairs: list[tuple[np.ndarray, np.ndarray]] = []
    for head in exported.heads:
        for batch in (Batch(example_audio(durations)) for durations in _CHECKED_SECONDS):
            pairs += zip(original.encode(batch, head), exported.encode(batch, head), strict=True)
    if (ours := original.transducer) and (theirs := exported.transducer):
        contexts = example_contexts(ours.context)
        states = ours.predict(contexts)
        pairs += [(states, theirs.predict(contexts)), (ours.join(states, states), theirs.join(states, states))]
    difference = float(np.max([_difference(expected, found) for expected, found in pairs]))
    if not difference <= _TOLERANCES[precision]:
        raise ZipaError(f"the export differs from PyTorch by {difference:.2g} of the spread, so it was not kept")
    return difference


def example_audio(durations: tuple[float, ...]) -> list[np.ndarray]:
    """A buzz that glides, swells and fades, which is nearer to speech than noise is."""
    random, waveforms = np.random.default_rng(0), []
    for seconds in durations:
        time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
        buzz = np.convolve((130 * time + 3 * np.sin(5 * time)) % 1 - 0.5, np.hanning(9) / 12, "same")
        waveforms.append((np.sin(9 * time) ** 2 * buzz + random.normal(0, 0.003, len(time))).astype(np.float32))
    return waveforms


def example_contexts(size: int) -> np.ndarray:
    return np.array([[NOTHING] * (size - 1) + [BLANK], [BLANK] * size, [BLANK + 1] * size], np.int64)


def _difference(expected: np.ndarray, found: np.ndarray) -> float:
    if expected.shape != found.shape:
        return math.inf
    return float(np.sqrt(np.square(expected - found).mean()) / expected.std())
