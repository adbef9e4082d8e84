"""The kernels for a GPU, in Triton. The functions are as in `on_cpu`. None uses atomics, so all are repeatable."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_ELEMENTS = 2048
"""That one program holds at a time."""
_TAPS, _TAP_ROWS, _TAP_PARTS = 8, 16, 128


def swoosh(x: Tensor, scales: Tensor | None, *shape: float) -> Tensor:
    y = torch.empty_like(x)
    _launch_swoosh(x, scales, y, None, None, shape)
    return y


def swoosh_backward(gradient: Tensor, x: Tensor, scales: Tensor | None, y: Tensor | None, *shape: float) -> Tensor:
    for_x = torch.empty_like(x) if y is None else gradient
    _launch_swoosh(x, scales, y, gradient, for_x, shape)
    return for_x


def _launch_swoosh(
    x: Tensor, scales: Tensor | None, y: Tensor | None, above: Tensor | None, below: Tensor | None, shape: tuple
) -> None:
    size = x.numel() // x.shape[0]
    grid = triton.cdiv(size, _ELEMENTS), x.shape[0]
    _swoosh[grid](x, scales, y, above, below, size, x.shape[-1], *shape, _ELEMENTS)


@triton.jit
def _swoosh(
    x: tl.tensor,
    scales: tl.tensor,
    y: tl.tensor,
    above: tl.tensor,
    below: tl.tensor,
    size: int,
    channels: int,
    shift: float,
    slope: float,
    offset: float,
    ELEMENTS: tl.constexpr,
) -> None:
    utterance = tl.program_id(1).to(tl.int64)
    within = tl.program_id(0) * ELEMENTS + tl.arange(0, ELEMENTS)
    inside, here = within < size, utterance * size + within
    value = tl.load(x + here, inside).to(tl.float32)
    scale = 1.0
    if scales is not None:
        scale = tl.load(scales + utterance * channels + within % channels)
    e = tl.exp(-tl.abs(value - shift))
    if y is not None:
        softplus = tl.maximum(value - shift, 0.0) + tl.log(1 + e)
        tl.store(y + here, (softplus - slope * value - offset) * scale, inside)
    if above is not None:
        sigmoid = tl.where(value > shift, 1.0, e) / (1 + e)
        tl.store(below + here, tl.load(above + here, inside) * (sigmoid - slope) * scale, inside)


def pushed(gradient: Tensor, x: Tensor, at_zero: Tensor, slope: Tensor) -> Tensor:
    result, size = torch.empty_like(gradient), x.numel() // x.shape[0]
    _pushed[triton.cdiv(size, _ELEMENTS), x.shape[0]](gradient, x, at_zero, slope, result, size, len(slope), _ELEMENTS)
    return result


@triton.jit
def _pushed(
    gradient: tl.tensor,
    x: tl.tensor,
    at_zero: tl.tensor,
    slope: tl.tensor,
    result: tl.tensor,
    size: int,
    channels: int,
    ELEMENTS: tl.constexpr,
) -> None:
    within = tl.program_id(0) * ELEMENTS + tl.arange(0, ELEMENTS)
    inside, here = within < size, tl.program_id(1).to(tl.int64) * size + within
    above = tl.load(gradient + here, inside).to(tl.float32)
    push = tl.load(at_zero + within % channels) + tl.load(slope + within % channels) * tl.load(x + here, inside)
    tl.store(result + here, above + tl.abs(above) * push, inside)


def depthwise(x: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    y, (batch, frames, bands, channels) = torch.empty_like(x), x.shape
    grid = triton.cdiv(frames * bands, _ELEMENTS // 64), triton.cdiv(channels, 64), batch
    _depthwise[grid](x, taps, bias, y, frames, channels, bands, *taps.shape[:2], _ELEMENTS // 64, 64)
    return y


@triton.jit(do_not_specialize=["frames"])
def _depthwise(
    x: tl.tensor,
    taps: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    frames: int,
    channels: int,
    BANDS: tl.constexpr,
    ALONG: tl.constexpr,
    ACROSS: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    origin = tl.program_id(2).to(tl.int64) * frames * BANDS * channels
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    lanes = (tl.program_id(1) * LANES + tl.arange(0, LANES))[None, :]
    used = lanes < channels
    total = tl.zeros((ROWS, LANES), tl.float32) + tl.load(bias + lanes, used)
    for along in range(ALONG):
        for across in tl.static_range(ACROSS):
            band = rows % BANDS + (across - ACROSS // 2)
            others = rows + (along - ALONG // 2) * BANDS + (across - ACROSS // 2)
            inside = (others >= 0) & (others < frames * BANDS) & (band >= 0) & (band < BANDS)
            given = tl.load(x + origin + (others * channels + lanes), inside & used, 0.0)
            total += given.to(tl.float32) * tl.load(taps + (along * ACROSS + across) * channels + lanes, used)
    tl.store(y + origin + (rows * channels + lanes), total, (rows < frames * BANDS) & used)


def depthwise_tap_gradient(gradient: Tensor, x: Tensor, along: int, across: int) -> Tensor:
    batch, frames, bands, channels = x.shape
    rows = batch * frames * bands
    parts = min(_TAP_PARTS, triton.cdiv(rows, 8 * _TAP_ROWS))
    sums = x.new_empty(parts, along, across, channels, dtype=torch.float32)
    grid = triton.cdiv(along * across, _TAPS), triton.cdiv(channels, 64), parts
    _depthwise_tap_gradient[grid](gradient, x, sums, rows, frames, channels, bands, along, across, _TAPS, _TAP_ROWS, 64)
    return sums.sum(0)


@triton.jit(do_not_specialize=["count", "frames"])
def _depthwise_tap_gradient(
    gradient: tl.tensor,
    x: tl.tensor,
    sums: tl.tensor,
    count: int,
    frames: int,
    channels: int,
    BANDS: tl.constexpr,
    ALONG: tl.constexpr,
    ACROSS: tl.constexpr,
    TAPS: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    taps = (tl.program_id(0) * TAPS + tl.arange(0, TAPS))[:, None, None]
    lanes = (tl.program_id(1) * LANES + tl.arange(0, LANES))[None, None, :]
    along, across = taps // ACROSS - ALONG // 2, taps % ACROSS - ACROSS // 2
    total = tl.zeros((TAPS, ROWS, LANES), tl.float32)
    for first in range(tl.program_id(2) * ROWS, count, tl.num_programs(2) * ROWS):
        rows = (first + tl.arange(0, ROWS))[None, :, None]
        used = (rows < count) & (lanes < channels)
        t, band = rows // BANDS % frames + along, rows % BANDS + across
        inside = (t >= 0) & (t < frames) & (band >= 0) & (band < BANDS)
        given = tl.load(x + (rows + along * BANDS + across).to(tl.int64) * channels + lanes, used & inside, 0.0)
        above = tl.load(gradient + rows.to(tl.int64) * channels + lanes, used, 0.0)
        total += given.to(tl.float32) * above.to(tl.float32)
    here = (tl.program_id(2) * ALONG * ACROSS + taps) * channels + lanes
    tl.store(sums + here, tl.sum(total, 1, keep_dims=True), (taps < ALONG * ACROSS) & (lanes < channels))


def _attention_layout(weights: Tensor, positions: Tensor) -> tuple[tuple[int], tuple[int, ...]]:
    """The grid, and the sizes that both passes take."""
    batch, heads, frames, _ = weights.shape
    keys = max(64, 1 << (frames - 1).bit_length())
    queries = max(1, _ELEMENTS // 2 // keys)
    return (triton.cdiv(batch * heads * frames, queries),), (batch, heads, frames, positions.shape[1], queries, keys)


@triton.jit
def _attention_places(batch: int, heads: int, frames: int, DIMS: int, QUERIES: int, KEYS: int) -> tuple:
    """For this program's rows: the utterance, which entries exist, and their places in the three tensors."""
    rows, keys = (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None], tl.arange(0, KEYS)[None, :]
    real = rows < batch * heads * frames
    utterance, head, query = rows // (heads * frames), rows // frames % heads, rows % frames
    in_seekers = ((utterance * frames + query) * heads + head) * DIMS
    in_positions = head * DIMS * (2 * frames - 1) + frames - 1 - query + keys
    return utterance, real, real & (keys < frames), rows.to(tl.int64) * frames + keys, in_seekers, in_positions


def attention_weights(scores: Tensor, seekers: Tensor, positions: Tensor, lengths: Tensor) -> Tensor:
    grid, sizes = _attention_layout(scores, positions)
    _attention_weights[grid](scores, seekers, positions, lengths, *sizes)
    return scores


@triton.jit(do_not_specialize=["batch", "heads", "frames"])
def _attention_weights(
    scores: tl.tensor,
    seekers: tl.tensor,
    positions: tl.tensor,
    lengths: tl.tensor,
    batch: int,
    heads: int,
    frames: int,
    DIMS: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    utterance, real, inside, here, in_seekers, in_positions = _attention_places(
        batch, heads, frames, DIMS, QUERIES, KEYS
    )
    whole = tl.load(scores + here, inside, 0.0).to(tl.float32)
    for dim in tl.static_range(DIMS):
        found = tl.load(positions + in_positions + dim * (2 * frames - 1), inside, 0.0).to(tl.float32)
        whole += tl.load(seekers + in_seekers + dim, real, 0.0).to(tl.float32) * found
    whole = tl.where(tl.arange(0, KEYS)[None, :] < tl.load(lengths + utterance, real, 1).to(tl.int32), whole, -1e30)
    powers = tl.exp(whole - tl.max(whole, 1, keep_dims=True))
    tl.store(scores + here, powers * (1 / tl.sum(powers, 1, keep_dims=True)), inside)


def attention_weights_backward(
    gradient: Tensor, weights: Tensor, seekers: Tensor, positions: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    grid, sizes = _attention_layout(weights, positions)
    for_scores, for_seekers = torch.empty_like(weights), torch.empty_like(seekers)
    _attention_weights_backward[grid](gradient, weights, positions, for_scores, for_seekers, *sizes)
    batch, heads, frames, dims = sizes[:4]
    for_positions = weights.new_empty(batch, *positions.shape, dtype=torch.float32)
    padded_dims = 1 << (dims - 1).bit_length()
    _position_gradient[batch * heads, triton.cdiv(2 * frames - 1, 128)](
        for_scores, seekers, for_positions, heads, frames, dims, padded_dims, 16, 128
    )
    return for_scores, for_seekers, for_positions.sum(0)


@triton.jit(do_not_specialize=["batch", "heads", "frames"])
def _attention_weights_backward(
    gradient: tl.tensor,
    weights: tl.tensor,
    positions: tl.tensor,
    for_scores: tl.tensor,
    for_seekers: tl.tensor,
    batch: int,
    heads: int,
    frames: int,
    DIMS: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    _, real, inside, here, in_seekers, in_positions = _attention_places(batch, heads, frames, DIMS, QUERIES, KEYS)
    above = tl.load(gradient + here, inside, 0.0).to(tl.float32)
    row = tl.load(weights + here, inside, 0.0).to(tl.float32)
    below = row * (above - tl.sum(above * row, 1, keep_dims=True))
    tl.store(for_scores + here, below, inside)
    for dim in tl.static_range(DIMS):
        found = tl.load(positions + in_positions + dim * (2 * frames - 1), inside, 0.0).to(tl.float32)
        tl.store(for_seekers + in_seekers + dim, tl.sum(below * found, 1, keep_dims=True), real)


@triton.jit(do_not_specialize=["heads", "frames"])
def _position_gradient(
    for_scores: tl.tensor,
    seekers: tl.tensor,
    for_positions: tl.tensor,
    heads: int,
    frames: int,
    DIMS: tl.constexpr,
    PADDED_DIMS: tl.constexpr,
    QUERIES: tl.constexpr,
    OFFSETS: tl.constexpr,
) -> None:
    """Sums along the diagonals of one head's scores."""
    matrix, least = tl.program_id(0).to(tl.int64), tl.program_id(1) * OFFSETS
    utterance, head = matrix // heads, matrix % heads
    offsets, dims = (least + tl.arange(0, OFFSETS))[None, None, :], tl.arange(0, PADDED_DIMS)[:, None, None]
    total = tl.zeros((PADDED_DIMS, QUERIES, OFFSETS), tl.float32)
    for first in range(tl.maximum(frames - least - OFFSETS, 0), tl.minimum(2 * frames - 1 - least, frames), QUERIES):
        query = (first + tl.arange(0, QUERIES))[None, :, None]
        key = offsets + query - (frames - 1)
        inside = (query < frames) & (key >= 0) & (key < frames)
        below = tl.load(for_scores + matrix * frames * frames + (query * frames + key), inside, 0.0)
        place = ((utterance * frames + query) * heads + head) * DIMS + dims
        total += below.to(tl.float32) * tl.load(seekers + place, (query < frames) & (dims < DIMS), 0.0).to(tl.float32)
    here = (matrix * DIMS + dims) * (2 * frames - 1) + offsets
    tl.store(for_positions + here, tl.sum(total, 1, keep_dims=True), (dims < DIMS) & (offsets < 2 * frames - 1))
