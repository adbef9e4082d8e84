"""The kernels for a CPU. Tensors are contiguous, in float32 or bf16; the arithmetic is in float32.

Inner loops are written so that LLVM vectorises them, which is why they bring their own exponential and logarithm.
"""

import threading
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba import float32 as f32
from numba import prange
from numba.extending import overload
from torch import Tensor

_Array = np.ndarray
_PARTS = 16
"""Sums are taken in this many parts on any number of threads, so that their rounding is always the same."""

_kernel = numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True, nogil=True)
_helper = numba.njit(fastmath=True, error_model="numpy", cache=True, forceinline=True)

# With OpenMP, numba runs on torch's threads. Starting it resets their number.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]
_threads = torch.get_num_threads()
_MOST_THREADS = numba.get_num_threads()
torch.set_num_threads(_threads)
USABLE = numba.threading_layer() != "workqueue"
"""That last resort would fight torch's threads for the cores, and cannot be entered by two threads at once."""
_own = threading.local()


def _run(kernel: Any, *arguments: object) -> None:
    """Tensors are passed as arrays, and bf16 as its bits."""
    if (threads := min(torch.get_num_threads(), _MOST_THREADS)) != getattr(_own, "threads", None):
        numba.set_num_threads(threads)
        _own.threads = threads
    kernel(*[_array(x) if isinstance(x, Tensor) else x for x in arguments])


def _array(x: Tensor) -> _Array:
    x = x.detach() if x.requires_grad else x
    return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).numpy()


def _load(value: Any) -> Any:
    """An element of an array, as a float32."""


def _store(array: _Array, i: int, value: Any) -> None:
    """Round a float32 into an array."""


@overload(_load, jit_options={"forceinline": True})
def _typed_load(value: Any) -> Any:
    def widen(value: Any) -> Any:
        return np.uint32(np.uint32(value) << 16).view(np.float32)

    def keep(value: Any) -> Any:
        return value

    return widen if value == numba.uint16 else keep


@overload(_store, jit_options={"forceinline": True})
def _typed_store(array: Any, i: Any, value: Any) -> Any:
    def narrow(array: Any, i: Any, value: Any) -> Any:
        array[i] = np.uint32(np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> 16

    def keep(array: Any, i: Any, value: Any) -> Any:
        array[i] = value

    return narrow if array.dtype == numba.uint16 else keep


@_helper
def _exp(x: Any) -> Any:
    """For x ≤ 0: a power of two, times a series in what is left."""
    x = max(x, f32(-40))
    power = np.rint(x * f32(1.44269504))
    r = x - power * f32(0.69314718)
    series = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * series))
    return series * np.int32((np.int32(power) + np.int32(127)) << 23).view(np.float32)


@_helper
def _softplus(x: Any) -> Any:
    """With its derivative. log(1 + e) = 2 atanh(e / (2 + e))."""
    e = _exp(-abs(x))
    s = e / (f32(2) + e)
    q = s * s
    series = f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * (f32(2 / 7) + q * (f32(2 / 9) + q * f32(2 / 10)))))
    return max(x, f32(0)) + s * series, (f32(1) if x > 0 else e) / (f32(1) + e)


@cache
def _ones(width: int) -> Tensor:
    return torch.ones(1, width, device="cpu")


def _by_frame(x: Tensor, scales: Tensor | None) -> tuple[int, Tensor]:
    """The width of a row of `x`, and a row of scales for each utterance."""
    width = x.shape[2:].numel()
    return width, _ones(width) if scales is None else scales[:, 0]


def swoosh(x: Tensor, scales: Tensor | None, *shape: float) -> Tensor:
    y, (width, scales) = torch.empty_like(x), _by_frame(x, scales)
    _run(_swoosh, x.view(-1, width), scales, y.view(-1, width), *map(np.float32, shape))
    return y


@_kernel
def _swoosh(x: _Array, scales: _Array, y: _Array, shift: float, slope: float, offset: float) -> None:
    for row in prange(len(x)):
        given, scale, out = x[row], scales[np.int64(row) // (len(x) // len(scales))], y[row]
        for i in range(len(given)):
            value = _load(given[i])
            _store(out, i, (_softplus(value - shift)[0] - slope * value - offset) * scale[i])


def swoosh_backward(gradient: Tensor, x: Tensor, scales: Tensor | None, y: Tensor | None, *shape: float) -> Tensor:
    """The gradient of `x`. Given `y`, it fills that with the activations, and may overwrite `gradient`."""
    for_x, (width, scales) = torch.empty_like(x) if y is None else gradient, _by_frame(x, scales)
    rows = (tensor.view(-1, width) for tensor in (gradient, x, for_x if y is None else y, for_x))
    _run(_swoosh_backward, *rows, scales, *map(np.float32, shape))
    return for_x


@_kernel
def _swoosh_backward(
    gradient: _Array, x: _Array, y: _Array, for_x: _Array, scales: _Array, shift: float, slope: float, offset: float
) -> None:
    for part in prange(_PARTS):
        slopes = np.empty(x.shape[1], np.float32)
        for row in _share(len(x), part):
            given, scale, out = x[row], scales[row // (len(x) // len(scales))], y[row]
            above, below = gradient[row], for_x[row]
            for i in range(len(given)):
                value = _load(given[i])
                softplus, sigmoid = _softplus(value - shift)
                _store(out, i, (softplus - slope * value - offset) * scale[i])
                slopes[i] = (sigmoid - slope) * scale[i] * _load(above[i])
            for i in range(len(given)):
                _store(below, i, slopes[i])


@_helper
def _share(count: int, part: int) -> range:
    return range(count * np.int64(part) // _PARTS, count * np.int64(part + 1) // _PARTS)


def depthwise(x: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    """`x` is (batch, time, band, channel), and `taps` (time, band, channel)."""
    y, bands = torch.empty_like(x), x.shape[2]
    _run(
        _depthwise,
        x.flatten(2),
        taps.repeat(1, 1, bands) if bands > 1 else taps,
        bias.repeat(bands),
        y.flatten(2),
        bands,
    )
    return y


@_helper
def _overlap(width: int, bands: int, tap: int, taps: int) -> tuple[int, int, int]:
    """For a tap across bands: where it begins in a frame of the output and of the input, and how far it goes."""
    shift = (tap - taps // 2) * (width // bands)
    return max(-shift, 0), max(shift, 0), width - abs(shift)


@_kernel
def _depthwise(x: _Array, taps: _Array, bias: _Array, y: _Array, bands: int) -> None:
    batch, frames, width = x.shape
    reach = len(taps) // 2
    for part in prange(_PARTS):
        total = np.empty(width, np.float32)
        for row in _share(batch * frames, part):
            utterance, t = divmod(row, frames)
            for i in range(width):
                total[i] = bias[i]
            for other in range(max(t - reach, 0), min(t + reach + 1, frames)):
                for tap in range(taps.shape[1]):
                    to, source, count = _overlap(width, bands, tap, taps.shape[1])
                    sums, given, weights = total[to:], x[utterance, other, source:], taps[other - t + reach, tap]
                    for i in range(count):
                        sums[i] += _load(given[i]) * weights[i]
            out = y[utterance, t]
            for i in range(width):
                _store(out, i, total[i])


def depthwise_tap_gradient(gradient: Tensor, x: Tensor, *taps: int) -> Tensor:
    sums = torch.zeros(*taps, *x.shape[2:])
    _run(_depthwise_tap_gradient, gradient.flatten(2), x.flatten(2), sums.flatten(2), x.shape[2])
    return sums.sum(2)


@_kernel
def _depthwise_tap_gradient(gradient: _Array, x: _Array, totals: _Array, bands: int) -> None:
    batch, frames, width = x.shape
    across = totals.shape[1]
    for along in prange(len(totals)):
        shift = int(np.int64(along)) - len(totals) // 2
        for utterance in range(batch):
            for t in range(max(-shift, 0), min(frames - shift, frames)):
                for tap in range(across):  # innermost, so that the two frames stay in the cache
                    to, source, count = _overlap(width, bands, tap, across)
                    sums = totals[along, tap, to:]
                    above, given = gradient[utterance, t, to:], x[utterance, t + shift, source:]
                    for i in range(count):
                        sums[i] += _load(above[i]) * _load(given[i])


def attention_weights(
    scores: Tensor, position_queries: Tensor, positions: Tensor, lengths: Tensor, limit: float | None = None
) -> tuple[Tensor, Tensor]:
    """The weights, in place of `scores`. With a `limit`, also the sign of each whole score that is beyond it."""
    excess = torch.empty(scores.shape if limit else (0, 0, 0, 0), dtype=torch.int8)
    _run(
        _attention_weights, scores, position_queries.float(), positions.float(), lengths, excess, np.float32(limit or 0)
    )
    return scores, excess


@_kernel
def _attention_weights(
    scores: _Array, position_queries: _Array, positions: _Array, lengths: _Array, excess: _Array, limit: float
) -> None:
    batch, heads, frames, _ = scores.shape
    for part in prange(_PARTS):
        whole = np.empty(frames, np.float32)
        for number in _share(batch * heads * frames, part):
            utterance, head, query = number // (heads * frames), number // frames % heads, number % frames
            row, keys = scores[utterance, head, query], min(lengths[utterance], frames)
            for key in range(frames):
                whole[key] = _load(row[key])
            for dim in range(positions.shape[1]):
                sought = position_queries[utterance, query, head, dim]
                found = positions[head, dim, frames - 1 - query :]
                for key in range(frames):
                    whole[key] += sought * found[key]
            if len(excess):
                signs = excess[utterance, head, query]
                for key in range(frames):
                    signs[key] = np.int8(whole[key] > limit) - np.int8(whole[key] < -limit)
            best, total = f32(-1e30), f32(0)
            for key in range(keys):
                best = whole[key] if whole[key] > best else best
            for key in range(frames):
                whole[key] = _exp(whole[key] - best) if key < keys else f32(0)
                total += whole[key]
            for key in range(frames):
                _store(row, key, whole[key] * (f32(1) / total))


def attention_weights_backward(
    gradient: Tensor, weights: Tensor, position_queries: Tensor, positions: Tensor, excess: Tensor, penalty: float
) -> tuple[Tensor, Tensor, Tensor]:
    results = torch.empty_like(weights), torch.empty(position_queries.shape), torch.zeros(_PARTS, *positions.shape)
    inputs = gradient, weights, position_queries.float(), positions.float(), excess, np.float32(penalty)
    _run(_attention_weights_backward, *inputs, *results)
    return results[0], results[1], results[2].sum(0)


@_kernel
def _attention_weights_backward(
    gradient: _Array,
    weights: _Array,
    position_queries: _Array,
    positions: _Array,
    excess: _Array,
    penalty: float,
    for_scores: _Array,
    for_position_queries: _Array,
    for_positions: _Array,
) -> None:
    batch, heads, frames, _ = weights.shape
    for part in prange(_PARTS):
        below = np.empty(frames, np.float32)
        for number in _share(batch * heads * frames, part):
            utterance, head, query = number // (heads * frames), number // frames % heads, number % frames
            above, row = gradient[utterance, head, query], weights[utterance, head, query]
            out, mean = for_scores[utterance, head, query], f32(0)
            for key in range(frames):
                mean += _load(above[key]) * _load(row[key])
            for key in range(frames):
                below[key] = (_load(above[key]) - mean) * _load(row[key])
            if len(excess):
                signs = excess[utterance, head, query]
                for key in range(frames):
                    below[key] += penalty * f32(signs[key])
            for key in range(frames):
                _store(out, key, below[key])
            for dim in range(positions.shape[1]):
                sought = position_queries[utterance, query, head, dim]
                found = positions[head, dim, frames - 1 - query :]
                sums, total = for_positions[part, head, dim, frames - 1 - query :], f32(0)
                for key in range(frames):
                    total += below[key] * found[key]
                    sums[key] += below[key] * sought
                for_position_queries[utterance, query, head, dim] = total


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    sums = torch.zeros(_PARTS, 2, x.shape[1])
    _run(_moments, x, sums)
    mean, square = sums.sum(0) / len(x)
    return mean, square


@_kernel
def _moments(x: _Array, sums: _Array) -> None:
    for part in prange(_PARTS):
        plain, squares = sums[part, 0], sums[part, 1]
        for row in _share(len(x), part):
            given = x[row]
            for i in range(len(given)):
                plain[i] += _load(given[i])
                squares[i] += _load(given[i]) * _load(given[i])


def push(gradient: Tensor, x: Tensor, at_zero: Tensor, slope: Tensor) -> Tensor:
    result = torch.empty_like(gradient)
    _run(_push, *(tensor.view(-1, len(slope)) for tensor in (gradient, x, result)), at_zero, slope)
    return result


@_kernel
def _push(gradient: _Array, x: _Array, result: _Array, at_zero: _Array, slope: _Array) -> None:
    for row in prange(len(x)):
        above, given, below = gradient[row], x[row], result[row]
        for i in range(len(given)):
            _store(below, i, _load(above[i]) + abs(_load(above[i])) * (at_zero[i] + slope[i] * _load(given[i])))


def quantise(x: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    quantised, scales = torch.empty(rows, x.shape[1], dtype=torch.uint8), torch.empty(x.shape[0], 1)
    _run(_quantise, x, quantised, scales)
    return quantised, scales


@_kernel
def _quantise(x: _Array, quantised: _Array, scales: _Array) -> None:
    for row in prange(len(x)):
        given, out, top = x[row], quantised[row], f32(1e-20)
        for i in range(len(given)):
            top = abs(given[i]) if abs(given[i]) > top else top
        scales[row, 0] = top / f32(127)
        for i in range(len(given)):
            out[i] = np.int32(given[i] * (f32(127) / top) + f32(128.5))
