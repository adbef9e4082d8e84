"""Lhotse's cut manifests, as typed records. They have the fields that zipa reads or writes."""

from __future__ import annotations

import gzip
import io
import itertools
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from zipa.data.pointers import Pointer
from zipa.data.spans import Span
from zipa.errors import ZipaError

Channels = int | tuple[int, ...]


class _Record(msgspec.Struct, omit_defaults=True, gc=False):
    pass


class Supervision(_Record):
    id: str = ""
    recording_id: str = ""
    start: float | None = None
    duration: float | None = None
    channel: Channels | None = None
    text: str | None = None
    language: str | None = None
    speaker: str | int | None = None
    gender: str | None = None
    custom: dict[str, Any] | None = None


class AudioSource(_Record):
    type: str
    channels: tuple[int, ...]
    source: str


class Transform(_Record):
    name: str
    kwargs: dict[str, Any] = {}


class RecordingManifest(_Record):
    id: str
    sources: tuple[AudioSource, ...]
    sampling_rate: int
    num_samples: int
    duration: float
    channel_ids: tuple[int, ...] | None = None
    transforms: tuple[Transform, ...] | None = None


class Notes(_Record):
    """What zipa keeps of a cut, in `custom.zipa`."""

    digest: str = ""
    """Of its audio in the archive beside the manifest."""
    pointer: Pointer | None = None
    """To its audio, if that lies elsewhere."""
    origins: tuple[Span, ...] = ()
    weight: float = 1.0


class Custom(_Record):
    zipa: Notes | None = None
    # 0.2.0 wrote these three.
    dropped: Any = None
    detail: Any = None
    pointer: Any = None


class Track(_Record):
    cut: CutManifest
    offset: float = 0.0
    snr: float | None = None
    mute: bool = False


class CutManifest(_Record):
    id: str
    start: float | None = None
    duration: float | None = None
    """A mixed cut has none."""
    channel: Channels | None = None
    supervisions: tuple[Supervision, ...] = ()
    recording: RecordingManifest | None = None
    tracks: tuple[Track, ...] = ()
    custom: Custom | None = None
    type: str = ""

    @property
    def seconds(self) -> float:
        if self.duration is not None:
            return self.duration
        return max(track.offset + track.cut.seconds for track in self.tracks if not track.mute)


def as_tuple(channels: Channels | None) -> tuple[int, ...]:
    return channels if isinstance(channels, tuple) else (channels or 0,)


def manifest_lines(path: Path) -> Iterator[bytes]:
    try:
        with io.BufferedReader(gzip.open(path), 1 << 18) if path.suffix == ".gz" else path.open("rb") as file:
            yield from itertools.filterfalse(bytes.isspace, file)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ZipaError(f"{path} is damaged: {error}") from None


def parse_manifests(lines: Iterable[bytes], origin: Path) -> Iterator[tuple[CutManifest, bytes]]:
    """Each cut, with its line."""
    decode = msgspec.json.Decoder(CutManifest, strict=False).decode
    try:
        for line in lines:
            manifest = decode(line)
            if manifest.duration is None and all(track.mute for track in manifest.tracks):
                raise msgspec.ValidationError(f"the cut {manifest.id} has no duration")
            yield manifest, line
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ZipaError(f"{origin} is not a readable Lhotse cut manifest: {error}") from None


def read_manifest(path: Path) -> Iterator[CutManifest]:
    return (manifest for manifest, _ in parse_manifests(manifest_lines(path), path))


def write_manifest(path: Path, manifests: Iterable[CutManifest | dict[str, Any]]) -> None:
    """The same cuts always give the same bytes."""
    encode = msgspec.json.Encoder().encode
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) as packed,
        io.BufferedWriter(packed, 1 << 18) as lines,
    ):
        lines.writelines(encode(manifest) + b"\n" for manifest in manifests)
