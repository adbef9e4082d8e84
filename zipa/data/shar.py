"""Lhotse Shar: `cuts.NNNNNN.jsonl.gz`, with the audio in `recording.NNNNNN.tar` under the cuts' ids."""

import re
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, Self

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.data.digests import as_pcm, stretch_digest, waveform_digest
from zipa.data.manifests import AudioSource, Custom, CutManifest, Notes, RecordingManifest, Supervision, write_manifest
from zipa.data.spans import Span
from zipa.errors import ZipaError

_BLOCK = tarfile.BLOCKSIZE
_MANIFEST = re.compile(r"cuts((?:\.[^.]+)?)\.jsonl(\.gz)?")
_PAX_PATH = re.compile(rb"(?:^|\n)\d+ path=(.*?)\n(?:\d+ \w|\Z)", re.S)
_NOT_AUDIO = (".json", ".nodata", ".nometa")


class Shard(NamedTuple):
    manifest: Path
    archive: Path | None = None
    """None where the cuts say where their audio is."""


class Member(NamedTuple):
    """A cut's audio in an archive."""

    name: str
    offset: int
    size: int
    digest: str


def shard_paths(folder: Path, number: int) -> tuple[Path, Path]:
    return folder / f"cuts.{number:06d}.jsonl.gz", folder / f"recording.{number:06d}.tar"


def is_manifest(path: Path) -> bool:
    """Whether the name is that of a Shar manifest."""
    return bool(_MANIFEST.fullmatch(path.name))


def archive_beside(manifest: Path) -> Path | None:
    named = _MANIFEST.fullmatch(manifest.name)
    archive = named and manifest.with_name(f"recording{named[1]}.tar")
    return archive if archive and archive.exists() else None


def find_shards(folder: Path) -> list[Shard]:
    """In order. Unsharded Shar, and a lone `cuts.jsonl.gz`, are one shard."""
    manifests = sorted(filter(is_manifest, folder.glob("cuts.*")))
    numbered = [path for path in manifests if not path.name.startswith("cuts.jsonl")]
    shards = [Shard(manifest, archive_beside(manifest)) for manifest in numbered or manifests[-1:]]
    archives = {shard.archive for shard in shards}
    if strays := sorted(path for path in folder.glob("recording.*tar") if path.exists() and path not in archives):
        raise ZipaError(f"the cuts.*.jsonl.gz that belongs beside {strays[0]} is missing")
    return shards


def audio_members(archive: Path) -> Iterator[Member]:
    """Stops early if the archive is cut short or damaged.

    Only a few fields of each header are read: `tarfile` would take ten times as long over millions of members.
    """
    end = archive.stat().st_size
    position, long_name = 0, b""
    with archive.open("rb", buffering=4 * _BLOCK) as file:
        while position + _BLOCK <= end:
            file.seek(position)
            header = file.read(_BLOCK)
            try:
                size = int(header[124:136].strip(b"\0 "), 8)
            except ValueError:
                return
            position += _BLOCK
            if not 0 <= size <= end - position:
                return
            kind = header[156:157]
            if kind == tarfile.XHDTYPE:
                long_name = found[1] if (found := _PAX_PATH.search(file.read(size))) else b""
            elif kind == tarfile.GNUTYPE_LONGNAME:
                long_name = file.read(size).rstrip(b"\0")
            else:
                name = (long_name or _short_name(header)).decode(errors="replace")
                long_name = b""
                if kind in (tarfile.REGTYPE, tarfile.AREGTYPE) and size and not name.endswith(_NOT_AUDIO):
                    yield Member(name.rpartition(".")[0], position, size, stretch_digest(file, position, size))
            position += -(-size // _BLOCK) * _BLOCK


def _short_name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    has_prefix = header[345] and header[257:265] == tarfile.POSIX_MAGIC
    return header[345:500].partition(b"\0")[0] + b"/" + name if has_prefix else name


def member_name(name: str) -> str:
    """An id that can be a member's name: unpacking stays inside its folder, and Lhotse finds it unchanged."""
    return "/".join(part if part.strip(".") else "_" * (len(part) or 1) for part in name.split("/"))


class ShardWriter:
    """Writes 16 kHz FLAC, through Lhotse."""

    def __init__(self, manifest: Path, archive: Path) -> None:
        self._manifest, self._archive = manifest, archive
        self._cuts: list[CutManifest] = []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        from lhotse.audio import audio_backend
        from lhotse.shar.writers import AudioTarWriter

        self._stack.enter_context(audio_backend("LibsndfileBackend"))
        # Lhotse takes a path for a pattern that needs the shard's number. This one uses the number up unseen.
        pattern = str(self._archive.absolute()).replace("%", "%%") + "%.0s"
        self._writer = self._stack.enter_context(AudioTarWriter(pattern, shard_size=1 << 62, format="flac"))
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._stack.close()
        if kind is None:
            write_manifest(self._manifest, self._cuts)

    def add(self, supervision: Supervision, waveform: np.ndarray, origins: tuple[Span, ...] = ()) -> None:
        """The cut takes the supervision's id, and the supervision is made to span the audio."""
        import lhotse

        name, seconds = supervision.id, len(waveform) / SAMPLE_RATE
        placeholder = lhotse.Recording(name, [lhotse.AudioSource("shar", [0], "")], SAMPLE_RATE, len(waveform), seconds)
        self._writer.write(name, as_pcm(waveform)[None], SAMPLE_RATE, placeholder)

        supervision.recording_id = name
        supervision.start, supervision.duration, supervision.channel = 0.0, seconds, 0
        recording = RecordingManifest(name, (AudioSource("shar", (0,), ""),), SAMPLE_RATE, len(waveform), seconds, (0,))
        custom = Custom(Notes(waveform_digest(waveform), origins=origins))
        self._cuts.append(CutManifest(name, 0.0, seconds, 0, (supervision,), recording, (), custom, "MonoCut"))
