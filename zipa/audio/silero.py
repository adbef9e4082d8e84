"""The network of Silero VAD (Silero Team, MIT licence), on the weights in its makers' package.

The package's own ONNX file runs its convolutions one frame at a time, and takes three times as long as this graph.
The package is not imported, because that imports PyTorch and sets the number of its threads.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from zipa.extras import package_data
from zipa.onnx_runtime import Session

FRAME = 512
_CONTEXT = 64
"""Samples that are read on each side of a frame: real ones before it, and a reflection after it."""
_WINDOW, _WINDOWS_IN_A_FRAME, _BINS = 256, 4, 129
_STRIDES = {"conv1": 1, "conv2": 2, "conv3": 2, "conv4": 1}
_STATE = 128
_ONNX_GATE_ORDER = [0, 3, 1, 2]


def frame_probabilities(waveform: np.ndarray) -> np.ndarray:
    """For each `FRAME` samples, the probability that they are speech."""
    padded = np.pad(waveform, (_CONTEXT, -len(waveform) % FRAME))
    frames = sliding_window_view(padded, _CONTEXT + FRAME)[::FRAME]
    extended = np.concatenate([frames, frames[:, -2 : -2 - _CONTEXT : -1]], axis=1)
    windows = sliding_window_view(extended, _WINDOW, axis=1)[:, :: _WINDOW // 2]
    spectra = np.fft.rfft(windows * _hann(), norm="forward")  # unless it normalises, NumPy converts to float64
    return _network()(abs(spectra).reshape(len(frames), -1))[0]


@cache
def _hann() -> np.ndarray:
    return (_WINDOW * np.hanning(_WINDOW + 1)[:-1]).astype(np.float32)


@cache
def _network() -> Session:
    from zipa.onnx_graph import Graph, Port  # only times and notes wait for onnx to load

    weights, graph = load_file(package_data("silero_vad") / "silero_vad_16k.safetensors"), Graph()
    x = graph.input("spectra", Port(np.float32, ("N", _WINDOWS_IN_A_FRAME * _BINS)))
    positions = _WINDOWS_IN_A_FRAME
    for name, stride in _STRIDES.items():
        matrix = _as_matrix(weights[f"{name}.weight"], positions, stride)
        positions = -(-positions // stride)
        x = x.op("Gemm", matrix, np.tile(weights[f"{name}.bias"], positions)).op("Relu")

    def gates(name: str) -> np.ndarray:
        return np.concatenate([np.split(weights[f"lstm_cell.{name}"], 4)[i] for i in _ONNX_GATE_ORDER])[None]

    biases = np.concatenate([gates("bias_ih"), gates("bias_hh")], axis=1)
    states = x.unsqueeze(1).op("LSTM", gates("weight_ih"), gates("weight_hh"), biases, hidden_size=_STATE)
    logits = states.reshape(-1, _STATE).op("Relu") @ weights["final_conv.weight"].ravel() + weights["final_conv.bias"]
    graph.output("speech", Port(np.float32, ("N",)), logits.op("Sigmoid"))
    return Session(graph.finished().SerializeToString())


def _as_matrix(kernel: np.ndarray, positions: int, stride: int) -> np.ndarray:
    """A padded convolution of width 3, as a map from (position × channel) to (position × channel)."""
    outputs, inputs, width = kernel.shape
    starts = range(0, positions, stride)
    matrix = np.zeros((positions + 2, inputs, len(starts), outputs), np.float32)
    for place, start in enumerate(starts):
        matrix[start : start + width, :, place] = kernel.T
    return matrix[1:-1].reshape(positions * inputs, -1)
