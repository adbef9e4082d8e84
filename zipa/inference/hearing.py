"""Running models over a stream of recordings, in batches of like length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import lcm
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zipa.audio import SAMPLE_RATE
from zipa.audio.cues import measure
from zipa.audio.fbank import HOP, Fbank, pad_waveforms
from zipa.audio.pieces import Piece, pieces_of
from zipa.audio.read import Recording
from zipa.errors import AudioError
from zipa.inference.engine import Engine

Advance = Callable[[float], None]
"""Told of each further number of seconds that has been heard."""

BATCH_SECONDS = {"cpu": 24, "cuda": 1000}
_GROUP_BATCHES = {"cpu": 25, "cuda": 6}
"""This much audio is read at a time, and sorted by length."""
MOST_PADDING = {"cpu": 0.1, "cuda": 1.0}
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
            yield _hear_group(models, group, advance)
            group, samples = [], 0
    if group:
        yield _hear_group(models, group, advance)


def _pieces(recordings: Iterable[Recording], grid: int) -> Iterator[Piece | AudioError]:
    for recording in recordings:
        try:
            yield from pieces_of(recording.blocks(), grid)
        except AudioError as error:
            yield error


@torch.inference_mode()
def _hear_group(
    models: Sequence[tuple[Engine, str]], group: list[Piece | AudioError], advance: Advance | None
) -> list[Heard | AudioError]:
    device, least = models[0][0].device, max(engine.timing.least_samples for engine, _ in models)
    heard = [Heard(x, [], np.zeros((0, 2), np.float32)) if isinstance(x, Piece) else x for x in group]
    pieces = [(i, x) for i, x in enumerate(group) if isinstance(x, Piece) and len(x.waveform) >= least]
    sizes = [len(piece.waveform) for _, piece in pieces]
    extractors = {"fbank": Fbank().to(device)} | {engine.features.kind: engine.features for engine, _ in models}
    for engine, _ in models:
        engine.expect(sum(sizes) / SAMPLE_RATE)

    def collect(batch: list[int], outputs: list[tuple[Tensor, Tensor]], done: torch.cuda.Event | None) -> None:
        if done:
            done.synchronize()
        cues, *frames = ([row[:n] for row, n in zip(x, lengths.tolist(), strict=True)] for x, lengths in outputs)
        for row, (place, piece) in enumerate(pieces[i] for i in batch):
            own = slice((piece.start - piece.origin) // HOP, None if piece.last else (piece.end - piece.origin) // HOP)
            heard[place] = Heard(piece, [each[row] for each in frames], cues[row][own].numpy().copy())
            if advance:
                advance((piece.end - piece.start) / SAMPLE_RATE)

    # A GPU works on one batch while the next is made ready.
    running = None
    for batch in batches(sizes, BATCH_SECONDS[device.type] * SAMPLE_RATE, MOST_PADDING[device.type]):
        padded = pad_waveforms([pieces[i][1].waveform for i in batch], pinned=device.type == "cuda")
        audio = [x.to(device, non_blocking=True) for x in padded]
        features = {kind: extract(*audio) for kind, extract in extractors.items()}
        outputs = [(measure(*features["fbank"]), features["fbank"][1])]
        outputs += [engine.run(*features[engine.features.kind], head) for engine, head in models]
        outputs = [(x.to("cpu", non_blocking=True), lengths.to("cpu", non_blocking=True)) for x, lengths in outputs]
        done = torch.cuda.current_stream(device).record_event() if device.type == "cuda" else None
        if running:
            collect(*running)
        running = batch, outputs, done
    if running:
        collect(*running)
    return heard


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
