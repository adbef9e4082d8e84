"""The first sound track of an audio or video file, decoded by FFmpeg."""

import io
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av

from zipa.audio.ranges import check_rate
from zipa.audio.timeline import Frame, Timeline, within
from zipa.audio.truncation import is_cut_short
from zipa.console import log
from zipa.errors import AudioError

_MOST_DAMAGED_PACKETS = 3
_RUN_IN_SECONDS = 1.0
"""After a seek, a decoder needs some audio to settle."""
_WITHOUT_TIMESTAMPS = {"wav", "w64", "aiff", "au", "caf", "nistsphere", "flac", "mp3", "aac", "amr", "g722"}
"""In these formats a sample's time is its number."""
_STATING_THEIR_END = {"matroska,webm", "ogg", "asf"}
"""What these formats call their duration is their last timestamp, whatever their first."""
_STARTING_MID_PACKET = {"mpeg", "mpegts"}
"""A file in these formats may have been cut from a longer one at any byte."""


@contextmanager
def open_track(source: Path | bytes, name: str, strict: bool = False) -> Iterator["SoundTrack"]:
    """Whatever goes wrong in reading, within the block too, is raised as an `AudioError` that gives the `name`."""
    try:
        # Opened here so that FFmpeg cannot take a file's name for a URL.
        with io.BufferedReader(io.BytesIO(source)) if isinstance(source, bytes) else source.open("rb") as file:
            if not file.peek(1):
                raise AudioError(f"{name} is empty")
            form = "g722" if name.lower().endswith(".g722") else None  # it has no header to know it by
            with av.open(file, "r", form) as container:
                if not container.streams.audio:
                    raise AudioError(f"{name} has no audio track")
                yield SoundTrack(container, source, name, strict)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise AudioError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


class SoundTrack:
    """It can be read once."""

    def __init__(self, container: Any, source: Path | bytes, name: str, strict: bool) -> None:
        """Unless `strict`, a few damaged packets are taken as silence, with a warning."""
        self._container, self._source, self._name, self._strict = container, source, name, strict
        self._stream = container.streams.audio[0]
        if not self._stream.cctx:
            raise AudioError(f"{name} has audio in a format that FFmpeg cannot decode")
        if self._stream.cctx.rate:  # it is not yet known for a track that starts late in a broadcast
            check_rate(self._stream.cctx.rate, name)
        self._may_be_mid_packet = container.format.name in _STARTING_MID_PACKET
        self._timeline = Timeline(self._origin())

    def holds_floats_beyond(self, samples: int) -> bool:
        """Whether it is uncompressed floats, and states no length or a greater one."""
        codec = self._stream.cctx
        return codec.name.startswith("pcm_f") and not 0 < self.stated_seconds() * codec.rate <= samples

    def stated_seconds(self) -> float:
        container = self._container
        seconds = (container.duration or 0) / av.time_base
        if container.format.name not in _STATING_THEIR_END:
            return seconds
        ends = (float(stream.duration * stream.time_base) for stream in container.streams if stream.duration)
        return max(max(ends, default=seconds) - (container.start_time or 0) / av.time_base, 0)

    def frames(self, span: tuple[float, float] | None, use_timestamps: bool) -> Iterator[Frame]:
        """Frames that follow one another from the start of the `span`, or from time 0."""
        start, end = span or (0, math.inf)
        if use_timestamps and self._container.format.name not in _WITHOUT_TIMESTAMPS:
            # No seeking: where a frame belongs depends on the timestamps before it.
            yield from within(self._timeline.placed(self._decoded()), start, end)
            if skipped := self._timeline.skipped:
                log.warning("%s has timestamps that leap %.0f s ahead; its times leave that out", self._name, skipped)
            return
        frames, passed = self._decoded(), 0.0
        if start > 2 * _RUN_IN_SECONDS and (opening := next(frames, None)) and opening.time is not None:
            target = opening.time + start - _RUN_IN_SECONDS
            self._container.seek(int(target / self._stream.time_base), stream=self._stream)
            frames, self._may_be_mid_packet = self._decoded(), True
            if landing := next(frames, None):
                frames, passed = itertools.chain([landing], frames), (landing.time or 0) - opening.time
        yield from within(frames, start - passed, end - passed)

    def is_cut_short(self, seconds: float) -> bool:
        """`seconds` is how long all its frames have turned out to be."""
        own_seconds = seconds + self._timeline.skipped - self._timeline.lead_in
        return is_cut_short(self._source, self._container, own_seconds)

    def _origin(self) -> float | None:
        """The timestamp at which a player starts, if the file has a picture or another track that could come first."""
        streams = self._container.streams
        pictures = [video for video in streams.video if not video.disposition & video.disposition.attached_pic]
        if self._container.start_time is None or len(pictures) + len(streams.audio) == 1:
            return None
        return self._container.start_time / av.time_base

    def _decoded(self) -> Iterator[Frame]:
        to_frames, last, damaged = _Converter(self._name), None, 0
        for number, packet in enumerate(self._container.demux(self._stream)):
            try:
                for decoded in packet.decode():
                    for last in to_frames(decoded):
                        yield last
            except av.FFmpegError:
                if last is None and self._may_be_mid_packet and number < _MOST_DAMAGED_PACKETS:
                    continue
                damaged += 1
                if self._strict or last is None or damaged > _MOST_DAMAGED_PACKETS + number / 100:
                    raise
                yield last.silence(last.length)
        if damaged:
            log.warning("%s has damaged packets (%d), which were taken as silence", self._name, damaged)


class _Converter:
    """From PyAV's frames, whose format, channels and rate can change at any time."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._kind: tuple[str, str, int] | None = None

    def __call__(self, decoded: Any) -> Iterator[Frame]:
        if (kind := (decoded.format.name, decoded.layout.name, decoded.rate)) != self._kind:
            check_rate(decoded.rate, self._name)
            # Packed, because PyAV cannot read a frame of eight planes or more.
            self._kind, self._to_float = kind, av.AudioResampler(format="flt")
        for packed in self._to_float.resample(decoded):
            yield Frame(packed.to_ndarray().reshape(packed.samples, -1).T, decoded.rate, decoded.time)
