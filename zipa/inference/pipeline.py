"""Running models over a stream of recordings. Each stage is a generator, so memory does not grow with the audio."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.chunks import Chunk, Span, chunks_of
from zipa.audio.level import at_ordinary_level
from zipa.backends.base import Backend, Batch
from zipa.errors import AudioError
from zipa.inference.batching import batches, is_worth_lanes, strictest
from zipa.threads import threaded_map

type Advance = Callable[[float], None]
"""Told of each further number of seconds that is done."""

_GRID = 2560
"""A period of all the presets, so that a recording is cut alike for any set of them."""
_GROUP_SECONDS, _LEAST_GROUP_BATCHES = 600, 4
"""So much audio is read at a time, and sorted by length."""
_LEAST_CHARGE_SECONDS = 0.1
"""Each chunk counts for this much more, so that a run of empty or unreadable files ends a group too."""


class Request[Key](NamedTuple):
    key: Key
    """The caller's name for the recording. It comes back with the result."""
    blocks: Iterable[np.ndarray]
    """The waveform in parts. Iterating may raise `AudioError`."""


class Part[Result](NamedTuple):
    """What has been made of one chunk."""

    span: Span
    result: Result | None
    """None if the recording is too short to give a frame."""


class _Read[Key](NamedTuple):
    position: int
    """Among all the chunks of the stream."""
    key: Key
    chunk: Chunk | AudioError


class _Done[Key, Result](NamedTuple):
    position: int
    key: Key
    part: Part[Result] | AudioError


class _Task[Key](NamedTuple):
    runnable: list[tuple[_Read[Key], Chunk]]
    others: list[_Read[Key]]
    """Errors, and chunks that are too short."""


def loaded(load: Callable[[], np.ndarray]) -> Iterator[np.ndarray]:
    """The blocks of a `Request` whose waveform is read all at once, when its turn comes."""
    yield load()


def run_pipeline[Key, Result](
    backends: Sequence[Backend],
    requests: Iterable[Request[Key]],
    process: Callable[[Batch], Sequence[Result]],
    advance: Advance | None = None,
) -> Iterator[tuple[Key, list[Part[Result]] | AudioError]]:
    """Each recording's parts, or the reason why it could not be read, in the order of the requests.

    `process` gives a result for each waveform of a batch that suits all the `backends`. It runs in several threads.
    """
    grid = math.lcm(_GRID, *(backend.timing.period_samples for backend in backends))
    groups = _grouped(_read(requests, grid, min(backend.whole_seconds for backend in backends)), backends)
    first = next(groups, [])
    lengths = [len(item.chunk.waveform) for item in first if isinstance(item.chunk, Chunk)]
    most_lanes = min(backend.batching.lanes for backend in backends)
    is_small = not is_worth_lanes(lengths, most_lanes)
    lanes = 1 if is_small else most_lanes
    groups, first = itertools.chain([first], groups), []
    tasks = (task for group in groups for task in _batched(group, backends, lanes))
    done = threaded_map(partial(_worked, process, is_small), tasks, lanes)
    yield from _by_recording(_in_order(done, advance))


def _read[Key](requests: Iterable[Request[Key]], grid: int, whole_seconds: float) -> Iterator[_Read[Key]]:
    """A recording ends with its last chunk, or with an error."""
    positions = itertools.count()
    for key, blocks in requests:
        try:
            for chunk in chunks_of(blocks, grid, whole_seconds):
                yield _Read(next(positions), key, chunk)
        except AudioError as error:
            yield _Read(next(positions), key, error)


def _grouped[Key](items: Iterable[_Read[Key]], backends: Sequence[Backend]) -> Iterator[list[_Read[Key]]]:
    enough = max(_GROUP_SECONDS, _LEAST_GROUP_BATCHES * min(backend.batching.seconds for backend in backends))
    group: list[_Read[Key]] = []
    seconds = 0.0
    for item in items:
        group.append(item)
        seconds += _LEAST_CHARGE_SECONDS
        if isinstance(item.chunk, Chunk):
            seconds += len(item.chunk.waveform) / SAMPLE_RATE
        if seconds >= enough:
            yield group
            group, seconds = [], 0.0
    if group:
        yield group


def _batched[Key](group: list[_Read[Key]], backends: Sequence[Backend], lanes: int) -> Iterator[_Task[Key]]:
    least = max(backend.timing.least_samples for backend in backends)
    runnable, others = [], []
    for item in group:
        if isinstance(item.chunk, Chunk) and len(item.chunk.waveform) >= least:
            runnable.append((item, item.chunk))
        else:
            others.append(item)
    if others:
        yield _Task([], others)
    lengths = [len(chunk.waveform) for _, chunk in runnable]
    batching = strictest([backend.batching for backend in backends])
    for rows in batches(lengths, batching, at_least=lanes if backends[0].device == "cpu" else 1):
        yield _Task([runnable[row] for row in rows], [])


def _worked[Key, Result](
    process: Callable[[Batch], Sequence[Result]], has_all_cores: bool, task: _Task[Key]
) -> list[_Done[Key, Result]]:
    done: list[_Done[Key, Result]] = []
    for item in task.others:
        part = item.chunk if isinstance(item.chunk, AudioError) else Part[Result](item.chunk.span, None)
        done.append(_Done(item.position, item.key, part))
    if task.runnable:
        waveforms = [at_ordinary_level(chunk.waveform) for _, chunk in task.runnable]
        results = process(Batch(waveforms, has_all_cores))
        for (item, chunk), result in zip(task.runnable, results, strict=True):
            done.append(_Done(item.position, item.key, Part(chunk.span, result)))
    return done


def _in_order[Key, Result](
    finished: Iterable[list[_Done[Key, Result]]], advance: Advance | None
) -> Iterator[_Done[Key, Result]]:
    waiting: dict[int, _Done[Key, Result]] = {}
    position = 0
    for batch in finished:
        for done in batch:
            waiting[done.position] = done
            if advance and isinstance(done.part, Part):
                advance((done.part.span.end - done.part.span.start) / SAMPLE_RATE)
        while position in waiting:
            yield waiting.pop(position)
            position += 1


def _by_recording[Key, Result](
    in_order: Iterable[_Done[Key, Result]],
) -> Iterator[tuple[Key, list[Part[Result]] | AudioError]]:
    parts: list[Part[Result]] = []
    for _, key, part in in_order:
        if isinstance(part, AudioError):
            yield key, part
            parts = []
            continue
        parts.append(part)
        if part.span.is_last:
            yield key, parts
            parts = []
