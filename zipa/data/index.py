"""Random access to any number of cuts, through memory-mapped arrays that are built once and cached."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from filelock import FileLock
from msgspec.structs import replace

from zipa.data.cuts import Cut
from zipa.data.index_files import COLUMNS, FACTS, FAULTY, RECORDS, Facts, write_columns
from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.pointers import Excerpt
from zipa.data.shar import Shard
from zipa.data.source import shards_of
from zipa.errors import AudioError, ZipaError
from zipa.files import cache_folder, cache_folders, change_times, digest, fingerprint, staged, stored_path, write_json

_LAYOUT = 3
_SAMPLED_CUTS = 2000
_decode = msgspec.msgpack.Decoder(Cut).decode


class AudioSample(msgspec.Struct):
    """What the audio of evenly spaced cuts shows, without being decoded."""

    digest: str
    """Of the audio whose digests the cuts do not record."""
    size: int
    failed: int
    known_share: float
    """Of all cuts, those that indexing has shown to be unreadable."""
    fault: str


class CutIndex:
    """The cuts of a Shar folder or of a Lhotse manifest, by row number."""

    def __init__(self, source: Path, run_commands: bool = False) -> None:
        self.source, self._run_commands = source, run_commands
        self.shards = shards_of(source)
        self._name = f"index/{digest(str(source.resolve()))}"
        self._folder = cache_folders()[0] / self._name  # it may be read-only, and yet have the index
        if not self._open():
            self._folder = folder = cache_folder() / self._name
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not self._open():
                    self._build()
                    if not self._open():
                        raise ZipaError(f"{source} changed while it was being read; run the command again")

    def require_rows(self) -> CutIndex:
        if not len(self):
            reason = f": {self.left_out.summary()}" if self.left_out.languages else ""
            raise ZipaError(f"{self.source} holds no usable cuts{reason}")
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return CutIndex, (self.source, self._run_commands)  # a worker maps the files again

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Cut]:
        return map(self.cut, range(len(self)))

    def cut(self, row: int) -> Cut:
        return self._allowed(_decode(self._records[self._ends[row - 1] if row else 0 : self._ends[row]]))

    def with_faulty(self) -> Iterator[Cut]:
        """All rows, and then the cuts that have none because they have a `fault`."""
        yield from self
        yield from map(self._allowed, msgspec.msgpack.decode((self._folder / FAULTY).read_bytes(), type=list[Cut]))

    def id(self, row: int) -> str:
        return self.cut(row).id

    def label(self, row: int) -> str:
        return self.cut(row).label

    def language(self, row: int) -> str:
        return self.languages[self.language_ids[row]]

    def audio(self, row: int) -> np.ndarray:
        """The cut's waveform. Raises `AudioError` if it cannot be read."""
        return self.cut(row).audio.load()

    def places(self) -> list[Path]:
        """The files and folders that the cuts and their audio lie in."""
        return [self.source, *_files_of(self.shards), *map(stored_path, self._facts.audio_folders)]

    @cached_property
    def audio_sample(self) -> AudioSample:
        rows = np.unique(np.linspace(0, len(self) - 1, _SAMPLED_CUTS).astype(int)).tolist()
        unrecorded, faults = [], []
        for audio in (self.cut(row).audio for row in rows):
            try:
                found = audio.verify()
            except AudioError as error:
                found = ""
                faults.append(str(error))
            if not (isinstance(audio, Excerpt) and audio.pointer.digest):
                unrecorded.append(found)
        fault = next(iter(faults), self._facts.fault)
        return AudioSample(digest(unrecorded), len(rows), len(faults), self._facts.unreadable / len(self), fault)

    def cached_rows(self, key: str, find: Callable[[], list[int]]) -> np.ndarray:
        """The rows that `find` gives. It runs once for each key, however many processes ask."""
        path = cache_folder() / self._name.replace("index", "rows") / f"{digest(key, self._facts.state)}.json"

        def stored() -> list[int] | None:
            try:
                return msgspec.json.decode(path.read_bytes(), type=list[int])
            except (OSError, msgspec.DecodeError):
                return None

        if (rows := stored()) is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if (rows := stored()) is None:
                    write_json(path, rows := find())
        return np.array(rows, np.int64)

    def _allowed(self, cut: Cut) -> Cut:
        if self._run_commands and isinstance(cut.audio, LhotseAudio):
            cut.audio = replace(cut.audio, run_commands=True)
        return cut

    def _open(self) -> bool:
        """False if the index is absent, damaged, or older than its source."""
        try:
            facts = msgspec.json.decode((self._folder / FACTS).read_bytes(), type=Facts)
            if facts.state != digest(_source_state(self.shards), _own_state(self._folder, facts)):
                return False
            columns = {name: _mapped(self._folder / name, kind) for name, kind in COLUMNS.items()}
            self._records = _mapped(self._folder / RECORDS, np.uint8).data
        except (OSError, ValueError, msgspec.DecodeError):
            return False
        if facts.command and not self._run_commands:
            raise ZipaError(f"{self.source} holds commands ({facts.command[:80]}); to run them, pass --run-commands")
        self._facts, self._ends = facts, columns["end"].data
        self.samples: np.ndarray = columns["samples"]
        self.language_ids: np.ndarray = columns["language"]
        self.weights: np.ndarray = columns["weight"]
        self.languages = facts.languages
        self.left_out = facts.left_out
        """The supervisions that could not be given their audio."""
        self.content_digest = facts.digest
        """Depends on the ids, labels, weights and recorded digests of the audio, but not on where the files lie."""
        return True

    def _build(self) -> None:
        state = _source_state(self.shards)
        with staged(self._folder) as draft:
            draft.mkdir()
            facts = write_columns(self.shards, draft)
            facts.state = digest(state, _own_state(draft, facts))
            write_json(draft / FACTS, msgspec.to_builtins(facts))


def training_cuts(data: Path, run_commands: bool = False) -> CutIndex:
    """A prepared corpus's training split, or else `data` itself."""
    return CutIndex(data / "train" if (data / "train").exists() else data, run_commands).require_rows()


def _mapped(path: Path, kind: type) -> np.ndarray:
    return np.asarray(np.memmap(path, kind, "r")) if path.stat().st_size else np.zeros(0, kind)


def _files_of(shards: list[Shard]) -> list[Path]:
    paths = [path for shard in shards for path in shard if path]
    beside = (path.with_name(path.name.replace("supervisions", "recordings")) for path in paths[:1])
    return paths + [path for path in beside if path not in paths and path.exists()]


def _source_state(shards: list[Shard]) -> str:
    files = _files_of(shards)
    return digest(_LAYOUT, fingerprint(files), change_times(files), [str(path.resolve()) for path in files])


def _own_state(folder: Path, facts: Facts) -> str:
    described = facts.languages, facts.digest, facts.unreadable, facts.command
    return digest(fingerprint(folder / name for name in (*COLUMNS, RECORDS, FAULTY)), described)
