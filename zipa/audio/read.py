"""From files to waveforms."""

import io
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from zipa.audio import SAMPLE_RATE
from zipa.audio.truncation import is_cut_short
from zipa.console import log
from zipa.errors import AudioError

AUDIO_FILES = (
    r".*\.(wav|w64|flac|aif[fc]?|caf|au|sph|g722|og[agv]|opus|m4[av]|aac|mp[34]|wm[av]|amr"
    r"|3gp|mov|mkv|webm|avi|mpe?g|mts)"
)
"""The names that a search for recordings looks for."""
_RUN_IN_SECONDS = 1.0
"""After a seek, a decoder needs some audio to settle."""
_BLOCK_SAMPLES = 1 << 18
_MOST_CHANNELS = 16
_LEAST_RATE, _MOST_RATE = 1000, 1_000_000


class CutShort(AudioError):
    """A file ends before its header says that it does."""

    waveform = np.zeros(0, np.float32)
    """As much as there is, from `read_audio`."""


@dataclass(frozen=True)
class Recording:
    """Audio that has not been read yet."""

    source: Path | bytes | np.ndarray
    """Any audio or video file, its contents, or samples."""
    channel: int | None = None
    """Counted from 1. By default all are averaged."""
    span: tuple[float, float] | None = None
    """For a file: the seconds at which to start and end."""
    rate: int = SAMPLE_RATE
    """Of samples."""
    strict: bool = False
    """Otherwise a few damaged packets are taken as silence, with a warning."""

    def __str__(self) -> str:
        kinds = {bytes: "the audio", np.ndarray: "the array"}
        return kinds.get(type(self.source)) or str(self.source)

    def blocks(self) -> Iterator[np.ndarray]:
        """The waveform, some seconds at a time. Raises `AudioError` on reaching what cannot be read."""
        if isinstance(self.source, np.ndarray):
            yield as_waveform(self._one_channel(self.source), self.rate)
            return
        with self._opened(self.source) as container:
            stream = container.streams.audio[0]
            resampler, decoded = None, 0
            for samples in _decode(container, self._frames, *self.span or (0, math.inf)):
                block = as_waveform(self._mixed(samples), origin=self)
                decoded += len(block)
                if stream.cctx.rate != SAMPLE_RATE:
                    resampler = resampler or soxr.ResampleStream(stream.cctx.rate, SAMPLE_RATE, 1)
                yield resampler.resample_chunk(block) if resampler else block
            if resampler:
                yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
            if not self.span and is_cut_short(self.source, container, decoded / stream.cctx.rate):
                message = (
                    f"{self} is cut short: it ends after {decoded / stream.cctx.rate:.2f} s, before its header says"
                )
                if self.strict:
                    raise CutShort(message)
                log.warning("%s", message)

    def stated_seconds(self) -> float:
        """The length by the file's header, which can be rough. 0 if it gives none, or cannot be read."""
        if isinstance(self.source, np.ndarray):
            return max(self.source.shape, default=0) / self.rate
        try:
            with self._opened(self.source) as container:
                return (container.duration or 0) / av.time_base
        except AudioError:
            return 0.0

    @contextmanager
    def _opened(self, source: Path | bytes) -> Iterator[Any]:
        try:
            if source == b"" or (isinstance(source, Path) and source.is_file() and not source.stat().st_size):
                raise AudioError(f"{self} is empty")
            # Opened here so that FFmpeg cannot take a file's name for a URL. Raw G.722 has no header to know it by.
            file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
            form = "g722" if str(self).endswith(".g722") else None
            with file, av.open(file, "r", form) as container:
                if not container.streams.audio:
                    raise AudioError(f"{self} has no audio track")
                yield container
        except (av.FFmpegError, OSError, ValueError) as error:
            raise AudioError(f"cannot read {self}: {getattr(error, 'strerror', None) or error}") from None

    def _frames(self, container: Any) -> Iterator[Any]:
        stream, last, damaged = container.streams.audio[0], None, 0
        for number, packet in enumerate(container.demux(stream)):
            try:
                for last in packet.decode():
                    yield last
            except av.FFmpegError:
                if self.strict or last is None or (damaged := damaged + 1) > 3 + number / 100:
                    raise
                silence = av.AudioFrame(last.format.name, last.layout.name, last.samples)
                silence.rate = last.rate
                for plane in silence.planes:
                    plane.update(bytes(plane.buffer_size))
                yield silence
        if damaged:
            log.warning("%s has damaged packets (%d), which were taken as silence", self, damaged)

    def _one_channel(self, samples: np.ndarray) -> np.ndarray:
        """An array may have its channels along either axis, if it is clear which."""
        if samples.ndim == 2 and 0 < min(samples.shape) <= _MOST_CHANNELS < max(samples.shape):
            channels = samples.T if samples.shape[0] > samples.shape[1] else samples
            return self._mixed(np.stack([as_waveform(channel) for channel in channels]))
        return self._mixed(samples[None]) if samples.ndim == 1 else samples

    def _mixed(self, channels: np.ndarray) -> np.ndarray:
        if self.channel is not None and not 1 <= self.channel <= len(channels):
            raise AudioError(f"{self} has no channel {self.channel}; it has {len(channels)}, counted from 1")
        return channels[(self.channel or 1) - 1] if self.channel or len(channels) == 1 else channels.mean(axis=0)


def read_audio(source: Path | bytes, span: tuple[float, float] | None = None) -> np.ndarray:
    """Decode all of a file, or a `span` of seconds, at once."""
    blocks = [np.zeros(0, np.float32)]
    try:
        for block in Recording(source, span=span, strict=True).blocks():
            blocks.append(block)
    except CutShort as error:
        error.waveform = np.concatenate(blocks)
        raise
    return np.concatenate(blocks)


def _decode(
    container: Any, frames_of: Callable[[Any], Iterator[Any]], start: float, end: float
) -> Iterator[np.ndarray]:
    """Blocks of (channel, sample), at the file's own rate."""
    stream = container.streams.audio[0]
    frames, origin = frames_of(container), 0.0
    if start > 2 * _RUN_IN_SECONDS and (opening := next(frames, None)) and opening.time is not None:
        container.seek(int((opening.time + start - _RUN_IN_SECONDS) / stream.time_base), stream=stream)
        frames = frames_of(container)
        if landing := next(frames, None):
            frames, origin = itertools.chain([landing], frames), landing.time - opening.time
    # Packed, because PyAV cannot read a frame of eight planes or more.
    to_float = av.AudioResampler(format="flt")
    waiting: list[np.ndarray] = []
    position = passed_on = 0
    for block in (block for frame in frames for block in to_float.resample(frame)):
        first = max(0, round((start - origin) * stream.cctx.rate))
        last = position + block.samples if end == math.inf else first + round((end - start) * stream.cctx.rate)
        samples = block.to_ndarray().reshape(block.samples, -1)
        waiting.append(samples[max(first - position, 0) : max(last - position, 0)].T)
        position += block.samples
        if position >= last and end != math.inf:
            break
        if position - passed_on >= _BLOCK_SAMPLES:
            yield _joined(waiting)
            waiting, passed_on = [], position
    if waiting:
        yield _joined(waiting)


def _joined(blocks: list[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(np.concatenate(blocks, axis=1))


def as_waveform(samples: np.ndarray, rate: int = SAMPLE_RATE, origin: object = "the array") -> np.ndarray:
    """Check one channel of samples, and bring it to the type and rate that models take."""
    if samples.ndim != 1:
        raise AudioError(f"{origin} has shape {samples.shape}; pass one channel, as a one-dimensional array")
    if not _LEAST_RATE <= rate <= _MOST_RATE:
        raise AudioError(f"{origin} has a sample rate of {rate}; give it in hertz")
    if samples.dtype == np.int16:
        samples = samples / np.float32(32768)
    elif samples.dtype.kind != "f":
        raise AudioError(f"{origin} has type {samples.dtype}; pass floats between -1 and 1, or int16")
    if not np.isfinite(samples).all():
        raise AudioError(f"{origin} has samples that are not finite")
    samples = np.ascontiguousarray(samples, dtype=np.float32)
    return samples if rate == SAMPLE_RATE or not len(samples) else soxr.resample(samples, rate, SAMPLE_RATE)
