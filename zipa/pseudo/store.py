"""The teachers' hypotheses, kept by shard and by teacher so that no work is done twice."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock

from zipa.data.provenance import Source
from zipa.data.shar import read_manifest, shard_paths
from zipa.errors import ZipaError
from zipa.files import read_versioned, staged, write_json

FORMAT_VERSION = 1
_RUN = "teachers.json"


class Teacher(msgspec.Struct, frozen=True):
    name: str
    key: str
    """Of its weights and its search, not of its name."""
    sources: list[Source]


class Run(msgspec.Struct):
    """Which teachers are to label which shards."""

    teachers: list[Teacher]
    sources: list[Source]
    """Of the audio."""
    store: str
    """The folder of hypotheses, relative to the run's own."""
    shards: list[str]
    format_version: int = FORMAT_VERSION


def write_run(folder: Path, run: Run) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):  # every job of an array comes here
        if not is_run(folder) or read_run(folder) != run:
            write_json(folder / _RUN, msgspec.to_builtins(run))


def is_run(folder: Path) -> bool:
    return (folder / _RUN).exists()


def read_run(folder: Path) -> Run:
    if not is_run(folder):
        raise ZipaError(f"{folder} was not written by zipa pseudo-label")
    return read_versioned(folder / _RUN, Run, FORMAT_VERSION)


@dataclass(frozen=True)
class StoredShard:
    """A folder with the shard's cuts, any archive of theirs, and a file for each teacher."""

    folder: Path

    def paths(self) -> tuple[Path, Path | None]:
        manifest, archive = shard_paths(self.folder, 0)
        return manifest, archive if archive.is_symlink() or archive.exists() else None

    def lacks(self, teacher: Teacher) -> bool:
        return not self._path(teacher).exists()

    def cuts(self) -> list[dict[str, Any]]:
        return list(read_manifest(self.paths()[0]))

    def hypotheses(self, teacher: Teacher) -> dict[str, str]:
        return msgspec.json.decode(gzip.decompress(self._path(teacher).read_bytes()))

    def add(self, teacher: Teacher, hypotheses: dict[str, str]) -> None:
        with staged(self._path(teacher)) as draft:
            draft.write_bytes(gzip.compress(msgspec.json.encode(hypotheses), 3, mtime=0))

    def _path(self, teacher: Teacher) -> Path:
        return self.folder / f"{teacher.key}.json.gz"


def stored_shards(folder: Path, run: Run) -> list[StoredShard]:
    return [StoredShard(folder / run.store / key) for key in run.shards]


def unfinished(folder: Path, run: Run) -> int:
    return sum(any(map(shard.lacks, run.teachers)) for shard in stored_shards(folder, run))


def language_of(cut: dict[str, Any]) -> str | None:
    return (cut.get("supervisions") or [{}])[0].get("language")


def transcript_of(cut: dict[str, Any]) -> str:
    """The cut's own label, or one that was withheld from it; empty if it has neither."""
    supervisions = sorted(cut.get("supervisions") or [], key=lambda supervision: supervision.get("start", 0))
    return " ".join(s.get("text") or (s.get("custom") or {}).get("reference") or "" for s in supervisions).strip()
