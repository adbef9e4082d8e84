"""From files and arrays to waveforms."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soxr

from zipa.audio import SAMPLE_RATE
from zipa.audio.channels import BLOCK_SAMPLES, Downmixer, downmix
from zipa.audio.ranges import check_rate, float_scale, scaled_down, to_unit_scale
from zipa.audio.timeline import Frame
from zipa.audio.wav import read_short_wav
from zipa.console import log
from zipa.errors import AudioError
from zipa.escaping import one_line

if TYPE_CHECKING:
    from zipa.audio.track import SoundTrack

AUDIO_FILES = (
    r"(?s:.*)\.(wav|w64|flac|aif[fc]?|caf|au|sph|g722|og[agv]|opus|m4[av]|aac|mp[34]|wm[av]|amr"
    r"|3gp|mov|mk[av]|webm|avi|mpe?g|(m2?)?ts)"
)
"""The names that a search for recordings looks for."""
_MOST_CHANNELS = 16


class CutShort(AudioError):
    """A file ends before its header says that it does."""

    waveform = np.zeros(0, np.float32)
    """As much as there is, from `read_audio`."""


@dataclass(frozen=True)
class AudioInput:
    """Audio that has not been read yet."""

    source: Path | bytes | np.ndarray
    """Any audio or video file, its contents, or samples."""
    channel: int | None = None
    """Counted from 1. By default all are averaged, after inverting any that would cancel another."""
    span: tuple[float, float] | None = None
    """For a file: the seconds at which to start and end."""
    rate: int = SAMPLE_RATE
    """Of samples."""
    strict: bool = False
    """Otherwise a few damaged packets are taken as silence, with a warning."""
    use_timestamps: bool = True
    """Times are those that a player shows. Otherwise they count the samples that the sound track holds."""

    def __str__(self) -> str:
        if isinstance(self.source, np.ndarray):
            return "the array"
        return "the audio" if isinstance(self.source, bytes) else one_line(str(self.source))

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    def blocks(self) -> Iterator[np.ndarray]:
        """The waveform, some seconds at a time. Raises `AudioError` on reaching what cannot be read."""
        if isinstance(self.source, np.ndarray):
            yield self._from_array(self.source)
        elif not self.span and (clip := read_short_wav(self.source)):
            self._check_channel(len(clip.samples))
            yield mixed_waveform(self._chosen(clip.samples), clip.rate, self)
        else:
            yield from self._streamed(self.source)

    def stated_seconds(self) -> float:
        """The length by the file's header, which can be rough. 0 if it gives none, or cannot be read."""
        try:
            if isinstance(self.source, np.ndarray):
                check_rate(self.rate, self)
                return max(self.source.shape, default=0) / self.rate
            start, end = self.span or (0.0, math.inf)
            with self._opened(self.source) as track:
                return max(min(track.stated_seconds(), end) - start, 0.0)
        except AudioError:
            return 0.0

    def _opened(self, source: Path | bytes) -> AbstractContextManager["SoundTrack"]:
        from zipa.audio.track import open_track  # arrays and short WAV files do not wait for FFmpeg to load

        return open_track(source, str(self), self.strict)

    def _streamed(self, source: Path | bytes) -> Iterator[np.ndarray]:
        with self._opened(source) as track:
            seconds, scale = 0.0, self._first_scale(source, track)
            frames = track.frames(self.span, self.use_timestamps)
            for (channels, rate), alike in itertools.groupby(frames, lambda frame: (len(frame.samples), frame.rate)):
                if not seconds:  # where it has too few channels further on, those are mixed
                    self._check_channel(channels)
                mixer, resampler = Downmixer(rate), _Resampler(rate)
                for block in map(self._chosen, _joined(alike)):
                    seconds += block.shape[1] / rate
                    scale = max(scale, float_scale(block, self))
                    yield resampler.resample(mixer.mix(scaled_down(block, scale)))
                yield from resampler.rest()
            if not self.span and track.is_cut_short(seconds):
                message = f"{self} is cut short: it ends after {seconds:.2f} s, before its header says"
                if self.strict:
                    raise CutShort(message)
                log.warning("%s", message)

    def _from_array(self, samples: np.ndarray) -> np.ndarray:
        """It may have its channels along either axis, if it is clear which."""
        if samples.ndim == 1:
            channels = samples[None]
        elif samples.ndim == 2 and 0 < min(samples.shape) <= _MOST_CHANNELS < max(samples.shape):
            channels = samples.T if samples.shape[0] > samples.shape[1] else samples
        else:
            raise AudioError(f"{self} has shape {samples.shape}; pass one channel, as a one-dimensional array")
        self._check_channel(len(channels))
        return mixed_waveform(self._chosen(channels), self.rate, self)

    def _check_channel(self, channels: int) -> None:
        if self.channel is not None and not 1 <= self.channel <= channels:
            raise AudioError(f"{self} has no channel {self.channel}; it has {channels}, counted from 1")

    def _chosen(self, channels: np.ndarray) -> np.ndarray:
        return channels[self.channel - 1, None] if self.channel and self.channel <= len(channels) else channels

    def _first_scale(self, source: Path | bytes, track: "SoundTrack") -> int:
        """Floats can be in any scale, which a quiet opening does not show. So a long file of them is read twice."""
        if not track.holds_floats_beyond(BLOCK_SAMPLES) or not (isinstance(source, bytes) or source.is_file()):
            return 1
        with self._opened(source) as again:
            frames = again.frames(None if self.use_timestamps else self.span, use_timestamps=False)
            return max((float_scale(self._chosen(block), self) for block in _joined(frames)), default=1)


def read_audio(
    source: Path | bytes, span: tuple[float, float] | None = None, use_timestamps: bool = True
) -> np.ndarray:
    """Decode all of a file, or a `span` of seconds, at once."""
    blocks = [np.zeros(0, np.float32)]
    try:
        for block in AudioInput(source, span=span, strict=True, use_timestamps=use_timestamps).blocks():
            blocks.append(block)
    except CutShort as error:
        error.waveform = np.concatenate(blocks)
        raise
    return np.concatenate(blocks)


def as_waveform(samples: np.ndarray, rate: int = SAMPLE_RATE, origin: object = "the array") -> np.ndarray:
    """Check one channel of samples, and bring it to the type, scale and rate that models take."""
    if samples.ndim != 1:
        raise AudioError(f"{origin} has shape {samples.shape}; pass one channel, as a one-dimensional array")
    return mixed_waveform(samples[None], rate, origin)


def mixed_waveform(channels: np.ndarray, rate: int, origin: object) -> np.ndarray:
    """The same for (channel, sample)."""
    check_rate(rate, origin)
    samples = downmix(to_unit_scale(channels, origin), rate)
    return samples if rate == SAMPLE_RATE or not len(samples) else soxr.resample(samples, rate, SAMPLE_RATE)


class _Resampler:
    """For a stream of one channel."""

    def __init__(self, rate: int) -> None:
        self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def resample(self, block: np.ndarray) -> np.ndarray:
        return self._stream.resample_chunk(block) if self._stream else block

    def rest(self) -> list[np.ndarray]:
        return [self._stream.resample_chunk(np.zeros(0, np.float32), last=True)] if self._stream else []


def _joined(frames: Iterable[Frame]) -> Iterator[np.ndarray]:
    """Blocks of (channel, sample), from frames that have the same channels."""
    waiting, length = [], 0
    for frame in frames:
        waiting.append(frame.samples)
        length += frame.length
        if length >= BLOCK_SAMPLES:
            yield np.concatenate(waiting, axis=1)
            waiting, length = [], 0
    if waiting:
        yield np.concatenate(waiting, axis=1)
