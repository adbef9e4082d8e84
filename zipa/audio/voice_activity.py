"""Where there is speech, by Silero's voice activity detector. tools/bench/speech_detection.py measures it."""

import importlib.util
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from zipa.audio.features import HOP, frame_count
from zipa.onnx_runtime import Session

_FRAME, _CONTEXT = 512, 64
"""The detector judges 32 ms at a time, and also reads a few samples before them."""
_STATE = np.zeros((1, 1, 128), np.float32)
_SMOOTHING_FRAMES = 9
"""The start of a note raises the detector's output for a frame or two, and a syllable for longer."""


def speech_probabilities(waveform: np.ndarray) -> np.ndarray:
    """For each hop of a chunk at an ordinary level, the probability that someone is speaking."""
    padded = np.pad(waveform, (_CONTEXT, -len(waveform) % _FRAME))
    by_frame = _detector()(sliding_window_view(padded, _CONTEXT + _FRAME)[::_FRAME], _STATE, _STATE)[0]
    centres = HOP * np.arange(frame_count(len(waveform))) + HOP // 2 - 1
    return _moving_mean(by_frame, _SMOOTHING_FRAMES)[centres // _FRAME]


@cache
def _detector() -> Session:
    """The package itself is not imported, because it imports PyTorch and sets the number of its threads."""
    package = importlib.util.find_spec("silero_vad")
    if not (package and package.origin):
        raise ModuleNotFoundError(name="silero_vad")
    return Session(Path(package.origin).with_name("data") / "silero_vad_16k_sequence.onnx")


def _moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    """Over an odd `width` around each value, or as much of it as there is."""
    sums = np.concatenate([[0], values.cumsum(dtype=np.float64)])
    places = np.arange(len(values))
    starts, ends = np.maximum(places - width // 2, 0), np.minimum(places + width // 2 + 1, len(values))
    return ((sums[ends] - sums[starts]) / (ends - starts)).astype(np.float32)
