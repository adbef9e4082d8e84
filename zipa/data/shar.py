"""Lhotse Shar: `cuts.NNNNNN.jsonl.gz`, with the audio in `recording.NNNNNN.tar` under the cuts' ids."""

import re
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, NamedTuple, Self

import msgspec
import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.data.digests import FLAC_HEADER_BYTES, as_pcm, flac_digest, stretch_digest, waveform_digest
from zipa.data.manifests import AudioSource, Custom, CutManifest, Notes, RecordingManifest, Supervision, write_manifest
from zipa.data.spans import Span
from zipa.errors import ZipaError
from zipa.escaping import as_utf8

_BLOCK = tarfile.BLOCKSIZE
_MANIFEST = re.compile(r"cuts((?:\.[^.]+)?)\.jsonl(\.gz)?")
_PAX_PATH = re.compile(rb"(?:^|\n)\d+ path=(.*?)\n(?:\d+ \w|\Z)", re.S)
_NOT_AUDIO = (b".json", b".nodata", b".nometa")
_FILES = frozenset(tarfile.REGTYPE + tarfile.AREGTYPE)
_READ_BYTES = 4 * _BLOCK
"""One read takes in a cut's manifest, with its header, and the header and opening of the next cut's audio."""
_LONGEST_HEADER = 1 << 16


class Shard(NamedTuple):
    manifest: Path
    archive: Path | None = None
    """None where the cuts say where their audio is."""


class Member(msgspec.Struct, frozen=True, gc=False):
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


def has_cuts(folder: Path) -> bool:
    return any(map(is_manifest, folder.glob("cuts.*")))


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
    position, long_name = 0, b""
    block, block_start = b"", 0
    with archive.open("rb", buffering=0) as file:
        end = archive.stat().st_size
        while position + _BLOCK <= end:
            at = position - block_start
            if at + _BLOCK + FLAC_HEADER_BYTES > len(block):
                block, block_start, at = _read_at(file, position, _READ_BYTES), position, 0
            position += _BLOCK
            try:
                size = int(block[at + 124 : at + 136].strip(b"\0 "), 8)
            except ValueError:
                return
            if not 0 <= size <= end - position:
                return
            if (kind := block[at + 156]) in _FILES:
                name = long_name or block[at : at + 100].rstrip(b"\0")
                if size and not name.endswith(_NOT_AUDIO):
                    if block[at + 345] and not long_name:
                        name = _with_prefix(name, block[at : at + _BLOCK])
                    opening = block[at + _BLOCK : at + _BLOCK + FLAC_HEADER_BYTES]
                    content = flac_digest(opening) or stretch_digest(file, position, size)
                    yield Member(name.rpartition(b".")[0].decode(errors="replace"), position, size, content)
                long_name = b""
            else:
                long_name = _long_name(kind, _read_at(file, position, min(size, _LONGEST_HEADER)))
            position += -(-size // _BLOCK) * _BLOCK


def _read_at(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def _with_prefix(name: bytes, header: bytes) -> bytes:
    return header[345:500].rstrip(b"\0") + b"/" + name if header[257:265] == tarfile.POSIX_MAGIC else name


def _long_name(kind: int, content: bytes) -> bytes:
    """The name of the next member, if this one carries it."""
    if kind == ord(tarfile.XHDTYPE) and (found := _PAX_PATH.search(content)):
        return found[1]
    return content.rstrip(b"\0") if kind == ord(tarfile.GNUTYPE_LONGNAME) else b""


def member_name(name: str) -> str:
    """An id that can be a member's name: unpacking stays inside its folder, and Lhotse finds it unchanged."""
    return "/".join(part if part.strip(".") else "_" * (len(part) or 1) for part in as_utf8(name).split("/"))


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
