"""Running models over a stream of recordings, in batches of like length."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import lcm
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zipa.audio import SAMPLE_RATE
from zipa.audio.cues import measure
from zipa.audio.fbank import HOP, Fbank, pad_waveforms
from zipa.audio.pieces import WHOLE_UP_TO_SECONDS, Piece, pieces_of
from zipa.audio.read import Recording
from zipa.errors import AudioError, ZipaError
from zipa.inference.engine import Engine

Advance = Callable[[float], None]
"""Told of each further number of seconds that has been heard."""
_Outputs = list[tuple[Tensor, Tensor]]
"""A batch's cues and then each model's frames, with their lengths."""
_Run = Callable[[list[int]], _Outputs]

BATCH_SECONDS = {"cpu": 24, "cuda": 1000}
_GROUP_BATCHES = {"cpu": 25, "cuda": 6}
"""This much audio is read at a time, and sorted by length."""
MOST_PADDING = {"cpu": 0.1, "cuda": 1.0}
_MOST_LANES = 4
"""Beyond this many batches at once on a CPU, their threads would queue for Python's lock."""
_GRID = 2560
"""A period of all the presets, so that a recording is cut alike for any set of them."""


class Heard(NamedTuple):
    piece: Piece
    frames: list[Tensor]
    """From each model, on the CPU. Empty if the piece is too short for them."""
    cues: np.ndarray
    """For the piece's own stretch."""


def hear(
    models: Sequence[tuple[Engine, str]], recordings: Iterable[Recording], advance: Advance | None = None
) -> Iterator[list[Heard | AudioError]]:
    """Groups of pieces, in order. A recording ends with its last piece or with an error.

    `models` are engines on one device, each with a head. Features are computed once for all of them.
    """
    device = models[0][0].device.type
    grid = lcm(_GRID, *(engine.timing.period_samples for engine, _ in models))
    group: list[Piece | AudioError] = []
    samples = 0
    for item in _pieces(recordings, grid):
        group.append(item)
        samples += SAMPLE_RATE // 10 + (len(item.waveform) if isinstance(item, Piece) else 0)
        if samples >= _GROUP_BATCHES[device] * BATCH_SECONDS[device] * SAMPLE_RATE:
            yield _within_memory(models, group, advance)
            group, samples = [], 0
    if group:
        yield _within_memory(models, group, advance)


def _pieces(recordings: Iterable[Recording], grid: int) -> Iterator[Piece | AudioError]:
    for recording in recordings:
        try:
            yield from pieces_of(recording.blocks(), grid)
        except AudioError as error:
            yield error


def _within_memory(
    models: Sequence[tuple[Engine, str]], group: list[Piece | AudioError], advance: Advance | None
) -> list[Heard | AudioError]:
    """A GPU's batches shrink, for good, until they fit."""
    engine = models[0][0]
    while True:
        try:
            return _hear_group(models, group, advance)
        except torch.OutOfMemoryError:
            if BATCH_SECONDS[engine.device.type] * engine.batch_share < WHOLE_UP_TO_SECONDS:
                raise ZipaError(
                    f"the model does not fit in the memory of {engine.device}; choose the device cpu"
                ) from None
            engine.batch_share /= 2


def _hear_group(
    models: Sequence[tuple[Engine, str]], group: list[Piece | AudioError], advance: Advance | None
) -> list[Heard | AudioError]:
    device, least = models[0][0].device, max(engine.timing.least_samples for engine, _ in models)
    heard = [Heard(x, [], np.zeros((0, 2), np.float32)) if isinstance(x, Piece) else x for x in group]
    pieces = [(i, x) for i, x in enumerate(group) if isinstance(x, Piece) and len(x.waveform) >= least]
    sizes = [len(piece.waveform) for _, piece in pieces]
    extractors = {"fbank": _filterbank(device)} | {engine.features.kind: engine.features for engine, _ in models}
    for engine, _ in models:
        engine.expect(sum(sizes) / SAMPLE_RATE)

    @torch.inference_mode()
    def run(batch: list[int]) -> _Outputs:
        padded = pad_waveforms([pieces[i][1].waveform for i in batch], pinned=device.type == "cuda")
        audio = [x.to(device, non_blocking=True) for x in padded]
        features: dict[str, tuple[Tensor, Tensor]] = {kind: extract(*audio) for kind, extract in extractors.items()}
        outputs = [(measure(*features["fbank"]), features["fbank"][1])]
        outputs += [engine.run(*features[engine.features.kind], head) for engine, head in models]
        return [(x.to("cpu", non_blocking=True), lengths.to("cpu", non_blocking=True)) for x, lengths in outputs]

    lanes = min(torch.get_num_threads(), _MOST_LANES, len(sizes)) if all(e.reentrant for e, _ in models) else 1
    budget = round(BATCH_SECONDS[device.type] * models[0][0].batch_share * SAMPLE_RATE)
    if lanes > 1:
        budget = min(budget, sum(sizes) // lanes + min(sizes) // 2)
    planned = list(batches(sizes, budget, MOST_PADDING[device.type]))
    results = _one_ahead(run, planned, device) if device.type == "cuda" else _side_by_side(run, planned, lanes)
    for outputs, batch in zip(results, planned, strict=True):
        cues, *frames = ([row[:n] for row, n in zip(x, lengths.tolist(), strict=True)] for x, lengths in outputs)
        for row, (place, piece) in enumerate(pieces[i] for i in batch):
            heard[place] = Heard(piece, [each[row] for each in frames], cues[row][piece.own(HOP)].numpy().copy())
            if advance:
                advance((piece.end - piece.start) / SAMPLE_RATE)
    return heard


@cache
def _filterbank(device: torch.device) -> Fbank:
    return Fbank().to(device)


def _one_ahead(run: _Run, planned: list[list[int]], device: torch.device) -> Iterator[_Outputs]:
    """The GPU is given the next batch before the last is waited for."""
    with torch.cuda.device(device):
        started = ((run(batch), torch.cuda.current_stream().record_event()) for batch in planned)
        for (outputs, done), _ in itertools.pairwise(itertools.chain(started, [None])):  # type: ignore[misc]
            done.synchronize()
            yield outputs


def _side_by_side(run: _Run, planned: list[list[int]], lanes: int) -> Iterator[_Outputs]:
    """A core with a batch of its own never waits for Python, or for the others at the end of each small operation."""
    if lanes <= 1:
        yield from map(run, planned)
        return
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(lanes, initializer=torch.set_num_threads, initargs=(threads // lanes,))
    try:
        yield from pool.map(run, planned)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def batches(lengths: Sequence[int], budget: int, most_padding: float = 1.0) -> Iterator[list[int]]:
    """Positions in `lengths`, longest first, in batches whose padded size is within `budget` where it can be."""
    batch: list[int] = []
    padding = 0
    for i in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch:
            padding += lengths[batch[0]] - lengths[i]
            if (len(batch) + 1) * lengths[batch[0]] > budget or padding > most_padding * budget:
                yield batch
                batch, padding = [], 0
        batch.append(i)
    if batch:
        yield batch
