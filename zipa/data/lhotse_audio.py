"""Audio that a manifest describes and Lhotse loads: with any transforms, mixing and padding."""

import json
import math
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import mixed_waveform
from zipa.data.digests import file_digest
from zipa.data.manifests import CutManifest, as_tuple
from zipa.data.pointers import Excerpt, Pointer, point_at
from zipa.data.spans import Span
from zipa.errors import AudioError
from zipa.files import digest, stored_path


class LhotseAudio(msgspec.Struct, frozen=True, array_like=True, tag=True, gc=False):
    manifest: bytes
    """The cut's line."""
    folder: str
    """The manifest's. A relative path that is not found from the working directory is taken from here."""
    start: float
    """Within the cut. It is negative for a supervision that began in the window before."""
    seconds: float
    is_one_file: bool = False
    """With no transform, so that it need not be searched for commands."""
    channels: tuple[int, ...] = ()
    """Those to average, if not all of the cut's."""
    track: int | None = None
    """The track of a mixed cut that has the supervision, and so the `channels`."""
    muted: tuple[int, ...] = ()
    """The tracks of a mixed cut in which someone else speaks."""
    run_commands: bool = False

    def load(self) -> np.ndarray:
        from lhotse.cut.set import deserialize_cut

        fields = self._located()
        try:
            with warnings.catch_warnings(action="ignore"):
                cut = deserialize_cut(fields)
                samples = self._trimmed(cut)
        except Exception as error:  # each of Lhotse's audio back ends raises its own kinds
            raise AudioError(f"Lhotse cannot load {self._names()}: {' '.join(str(error).split())[:200]}") from None
        return mixed_waveform(samples, cut.sampling_rate, cut.id)

    def verify(self) -> str:
        """A digest of the audio's files and of what is done to them. Raises `AudioError` if one is gone."""
        fields = self._located()
        for source in _sources(fields):
            if source["type"] == "file":
                source["source"] = _digest_of(Path(source["source"]))
        return digest(_without_labels(fields), self.start, self.seconds, self.channels, self.muted)

    def command(self) -> str | None:
        """A shell command that loading would run."""
        if b"command" not in self.manifest and b"pipe:" not in self.manifest:
            return None
        return next((source["source"] for source in _sources(json.loads(self.manifest)) if _is_command(source)), None)

    def files(self) -> list[Path]:
        sources = _sources(json.loads(self.manifest))
        return [self._path(source["source"]) for source in sources if source["type"] == "file"]

    def spans(self, read_files: bool) -> list[Span]:
        """In the original recordings, before any change of speed."""
        cut, end = _decode(self.manifest), self.start + self.seconds
        spans = self._spans_in(cut, self.start, self.seconds, self.channels, read_files)
        for number, track in enumerate(cut.tracks):
            is_noise = track.snr is not None and not track.cut.supervisions
            first, last = max(self.start - track.offset, 0), min(end - track.offset, track.cut.seconds)
            if last - first > 1e-3 and not (is_noise or track.mute or number in self.muted):
                channels = self.channels if number == self.track else ()
                spans += self._spans_in(track.cut, first, last - first, channels, read_files)
        return spans

    def _spans_in(
        self, cut: CutManifest, start: float, seconds: float, channels: tuple[int, ...], read_files: bool
    ) -> list[Span]:
        if not cut.recording:
            return []
        speeds = (t.kwargs.get("factor", 1) for t in cut.recording.transforms or () if t.name in ("Speed", "Tempo"))
        speed = math.prod(speeds)
        first = ((cut.start or 0) + start) * speed
        channels = channels or as_tuple(cut.channel)
        spans = []
        for source in cut.recording.sources:
            if not (own := [place for place, channel in enumerate(source.channels) if channel in channels]):
                continue
            path = self._path(source.source) if source.type == "file" else None
            names = [str(path or digest(source.source)), _digest_of(path) if path and read_files else ""]
            channel = own[0] if len(own) == 1 < len(source.channels) else None
            spans += [Span(name, first, first + seconds * speed, channel) for name in names if name]
        return spans

    def as_excerpt(self) -> Excerpt | None:
        """The same audio, if it is simply a stretch of one file."""
        cut = _decode(self.manifest)
        if not cut.recording:
            return None
        for transform in cut.recording.transforms or ():
            if transform.name != "Resample" or transform.kwargs["target_sampling_rate"] < SAMPLE_RATE:
                return None
        channels = self.channels or as_tuple(cut.channel)
        source = next((source for source in cut.recording.sources if set(channels) <= set(source.channels)), None)
        if source is None or source.type != "file":
            return None
        whole = point_at(Pointer(str(self._path(source.source))), cut.recording.id)
        if whole is None or len(whole.layout.channels) != len(source.channels):
            return None
        places = tuple(map(source.channels.index, channels)) if len(channels) < len(source.channels) else ()
        return Excerpt(whole.pointer, whole.layout, (cut.start or 0) + self.start, self.seconds, places)

    def _trimmed(self, cut: Any) -> np.ndarray:
        if not hasattr(cut, "tracks"):
            if not hasattr(cut, "channel"):  # all padding
                return cut.load_audio()
            channels = list(self.channels) or cut.channel
            return cut.recording.load_audio(channels, max(cut.start + self.start, 0), self.seconds)
        if self.channels and self.track is not None:
            track = cut.tracks[self.track]
            track.cut = track.cut.with_channels(self.channels[0] if len(self.channels) == 1 else list(self.channels))
        for number in self.muted:
            cut.tracks[number].mute = True
        if self.start or self.seconds < cut.duration:
            cut = cut.truncate(offset=self.start, duration=self.seconds)
        return cut.load_audio()

    def _located(self) -> dict[str, Any]:
        fields = json.loads(self.manifest)
        for source in _sources(fields):
            if _is_command(source) and not self.run_commands:
                raise AudioError(f"the audio comes from a command ({source['source'][:80]}); pass --run-commands")
            if source["type"] == "file":
                # Checked here because some of Lhotse's back ends hand a file's name to a shell.
                if not (path := self._path(source["source"])).is_file():
                    raise AudioError(f"cannot read {path}: no such file")
                source["source"] = str(path)
        return fields

    def _path(self, name: str) -> Path:
        path = Path(name)
        if path.is_absolute():
            return path
        folder = stored_path(self.folder)
        bases = Path.cwd(), folder, *folder.parents[:2]
        return next((base / path for base in bases if (base / path).exists()), path.absolute())

    def _names(self) -> str:
        return ", ".join(map(str, self.files())) or "the audio"


_decode = msgspec.json.Decoder(CutManifest, strict=False).decode


def _sources(fields: object) -> Iterator[dict[str, Any]]:
    """At any depth, so also those of tracks and of impulse responses."""
    if isinstance(fields, list):
        for value in fields:
            yield from _sources(value)
    elif isinstance(fields, dict) and "type" in fields and isinstance(fields.get("source"), str):
        yield fields
    elif isinstance(fields, dict):
        yield from _sources([value for key, value in fields.items() if key not in ("custom", "supervisions")])


def _is_command(source: dict[str, Any]) -> bool:
    return source["type"] == "command" or (source["type"] == "url" and source["source"].startswith("pipe:"))


def _without_labels(fields: object) -> object:
    if isinstance(fields, list):
        return list(map(_without_labels, fields))
    if isinstance(fields, dict):
        ignored = "id", "supervisions", "custom", "features"
        return {key: _without_labels(value) for key, value in sorted(fields.items()) if key not in ignored}
    return fields


def _digest_of(path: Path) -> str:
    try:
        return _cached_digest(path, path.stat().st_mtime_ns)
    except (OSError, ValueError):
        return ""


@lru_cache(maxsize=1024)
def _cached_digest(path: Path, _modified: int) -> str:
    return file_digest(path)
