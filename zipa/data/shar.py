"""Lhotse Shar: `cuts.NNNNNN.jsonl.gz`, each in step with the audio in `recording.NNNNNN.tar`."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import msgspec
import numpy as np
import soundfile

from zipa.audio import SAMPLE_RATE
from zipa.errors import ZipaError

_BLOCK = tarfile.BLOCKSIZE


def shard_paths(folder: Path, number: int) -> tuple[Path, Path]:
    return folder / f"cuts.{number:06d}.jsonl.gz", folder / f"recording.{number:06d}.tar"


def numbered_manifests(folder: Path) -> list[tuple[Path, Path]]:
    """Each numbered manifest in order, and where its archive would be."""
    manifests = sorted(path for suffix in ("jsonl.gz", "jsonl") for path in folder.glob(f"cuts.*.{suffix}"))
    return [(cuts, cuts.with_name(f"recording.{cuts.name.split('.')[1]}.tar")) for cuts in manifests]


def find_shards(folder: Path) -> list[tuple[Path, Path]]:
    """Each shard's manifest and archive, in order."""
    shards = numbered_manifests(folder)
    for cuts, archive in shards:
        if not archive.exists():
            raise missing_archive(cuts)
    return shards


def missing_archive(manifest: Path) -> ZipaError:
    return ZipaError(f"the recording.*.tar that belongs beside {manifest} is missing, or is a link to nothing")


def manifest_lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield from (line for line in file if not line.isspace())
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ZipaError(f"{path} is damaged: {error}") from None


def read_manifest(path: Path) -> Iterator[dict[str, Any]]:
    """Each cut, as plain data."""
    try:
        for cut in map(msgspec.json.Decoder(dict).decode, manifest_lines(path)):
            if not {"id", "duration"} <= cut.keys():
                raise ZipaError(f"{path}: expected cuts with an id and a duration, but found the fields {list(cut)}")
            yield cut
    except msgspec.DecodeError as error:
        raise ZipaError(f"{path} is not a Lhotse cut manifest: {error}") from None


def write_manifest(path: Path, cuts: Iterable[dict[str, Any]]) -> None:
    """The same cuts always give the same bytes."""
    encode = msgspec.json.Encoder().encode
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) as packed,
        io.BufferedWriter(packed) as lines,
    ):
        lines.writelines(encode(cut) + b"\n" for cut in cuts)


def why_dropped(cut: dict[str, Any]) -> str | None:
    return (cut.get("custom") or {}).get("dropped")


def mark_dropped(cut: dict[str, Any], reason: str, detail: str = "") -> None:
    """Say that a cut is not to be used. Its line has to stay, to keep the manifest in step with its archive."""
    cut["custom"] = (cut.get("custom") or {}) | {"dropped": reason} | ({"detail": detail} if detail else {})


def audio_members(archive: Path) -> Iterator[tuple[int, int]]:
    """The byte offset and size of each cut's audio. Stops early if the archive is cut short or damaged.

    Only the size and type of each header are read: `tarfile` would take ten times as long over millions of members.
    """
    end = archive.stat().st_size
    position, is_audio = 0, True
    with archive.open("rb", buffering=0) as file:
        while position + _BLOCK <= end:
            file.seek(position)
            header = file.read(_BLOCK)
            try:
                size = int(header[124:136].strip(b"\0 "), 8)
            except ValueError:
                return
            position += _BLOCK
            if position + size > end:
                return
            if header[156:157] in (tarfile.REGTYPE, tarfile.AREGTYPE):  # other types carry long names
                if is_audio:
                    yield position, size
                is_audio = not is_audio  # each audio file is followed by its manifest
            position += -(-size // _BLOCK) * _BLOCK


class AddCut(Protocol):
    def __call__(self, name: str, waveform: np.ndarray, supervision: dict[str, Any], custom: object = None) -> None: ...


@contextmanager
def shard_writer(cuts_path: Path, archive_path: Path) -> Iterator[AddCut]:
    """Yield a function that appends one cut, given the fields of its supervision and any `custom` of its own."""
    with gzip.GzipFile(cuts_path, "wb", mtime=0) as cuts, tarfile.open(archive_path, "w") as archive:

        def add(name: str, waveform: np.ndarray, supervision: dict[str, Any], custom: object = None) -> None:
            span = {"id": name, "start": 0.0, "duration": len(waveform) / SAMPLE_RATE, "channel": 0}
            recording = {
                "id": name,
                "sources": [{"type": "shar", "channels": [0], "source": ""}],
                "sampling_rate": SAMPLE_RATE,
                "num_samples": len(waveform),
                "duration": span["duration"],
                "channel_ids": [0],
            }
            supervisions = [{**span, "recording_id": name, **supervision}]
            cut = {**span, "supervisions": supervisions, "recording": recording, "type": "MonoCut"}
            cut |= {"custom": custom} if custom else {}
            cuts.write(msgspec.json.encode(cut) + b"\n")
            flac = io.BytesIO()
            soundfile.write(flac, waveform.clip(-1, 1), SAMPLE_RATE, format="FLAC", subtype="PCM_16")
            for suffix, data in (("flac", flac.getvalue()), ("json", msgspec.json.encode(recording) + b"\n")):
                member = tarfile.TarInfo(f"{name}.{suffix}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))

        yield add
