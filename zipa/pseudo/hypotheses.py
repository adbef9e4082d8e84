"""The teachers' hypotheses, kept by shard and by teacher so that no work is done twice."""

import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from zipa.data.cuts import Cut
from zipa.data.pointers import Excerpt
from zipa.data.provenance import Source
from zipa.errors import AudioError, ZipaError
from zipa.escaping import as_utf8
from zipa.files import Place, read_versioned, relative_path, staged, stored_path, write_json
from zipa.outputs import Output
from zipa.pseudo import version_1
from zipa.report import Report

FORMAT_VERSION = 2
RUN_FILE = "teachers.json"


class Teacher(msgspec.Struct, frozen=True):
    name: str
    key: str
    """Of its weights and its search, not of its name."""
    sources: list[Source]


class ShardEntry(msgspec.Struct, frozen=True):
    key: str
    base: Place
    state: str


class Run(msgspec.Struct):
    """Which teachers are to label which shards."""

    teachers: list[Teacher]
    sources: list[Source]
    """Of the audio."""
    store: Place | str
    """The folder of hypotheses. Version 1 has only its relative path, and only the keys of the shards."""
    shards: list[ShardEntry | str]
    settings: dict[str, str] = {}
    format_version: int = FORMAT_VERSION


class Hypothesis(msgspec.Struct, frozen=True, array_like=True, gc=False):
    text: str
    confidences: bytes = b""
    """One for each letter, from 0 to 255. Version 1 has none."""


class Listing(msgspec.Struct):
    """A shard's clips. Their paths are relative to its base, and empty for audio that the store has copied."""

    cuts: list[Cut]
    heard: list[str]
    """For each, the digest of the waveform that the teachers heard. Hypotheses are kept under it."""
    report: Report
    """Of those that are not listed."""
    state: str = ""
    """Of its files, when their content was last seen to be this."""
    copies_state: str = ""
    copies_checksum: str = ""


class Labelled(NamedTuple):
    cuts: list[Cut]
    hypotheses: list[list[Hypothesis]]
    """By teacher and by cut."""
    report: Report


def write_run(output: Output, run: Run) -> None:
    if not (output.folder / RUN_FILE).exists() or read_run(output.folder) != run:
        with output.replacing(RUN_FILE) as draft:
            write_json(draft / RUN_FILE, msgspec.to_builtins(run))


def read_run(folder: Path) -> Run:
    if not (folder / RUN_FILE).exists():
        raise ZipaError(f"{folder} was not written by zipa pseudo-label")
    return read_versioned(folder / RUN_FILE, Run, FORMAT_VERSION)


@dataclass(frozen=True)
class StoredShard:
    """A folder with a listing of the shard's clips, any copies of their audio, and a file for each teacher."""

    folder: Path
    bases: tuple[Path, ...] = ()
    """Where the shard's audio may lie. Version 1 has none."""

    @property
    def copies(self) -> Path:
        return self.folder / "copies.tar"

    def is_there(self, teachers: Sequence[Teacher]) -> bool:
        """Whether its files are there, whatever their condition."""
        listing = "clips.json.gz" if self.bases else "cuts.000000.jsonl.gz"
        return (self.folder / listing).exists() and all(self._path(teacher).exists() for teacher in teachers)

    def listing(self) -> Listing | None:
        """None if it is absent or damaged."""
        with suppress(ZipaError):
            return _read(self.folder / "clips.json.gz", Listing)
        return None

    def hypotheses(self, teacher: Teacher) -> dict[str, Hypothesis]:
        """Empty if they are absent or damaged."""
        with suppress(ZipaError):
            return _read(self._path(teacher), dict[str, Hypothesis])
        return {}

    def write_listing(self, listing: Listing) -> None:
        _write(self.folder / "clips.json.gz", listing)

    def add(self, teacher: Teacher, hypotheses: dict[str, Hypothesis]) -> None:
        _write(self._path(teacher), hypotheses)

    def labelled(self, teachers: Sequence[Teacher], locate: bool = True) -> Labelled:
        """With `locate`, the cuts' pointers lead to their audio."""
        if not self.bases:
            return self._version_1(teachers)
        listing = _read(self.folder / "clips.json.gz", Listing)
        hypotheses = []
        for path in map(self._path, teachers):
            with _naming_damage(path):
                hypotheses.append(list(map(_read(path, dict[str, Hypothesis]).__getitem__, listing.heard)))
        cuts = self._found(listing.cuts) if locate else listing.cuts
        return Labelled(cuts, hypotheses, listing.report)

    def located(self, cuts: Sequence[Cut], base: Path) -> list[Cut]:
        folder, copies = as_utf8(str(base)).rstrip("/"), as_utf8(str(self.copies.resolve()))
        return [with_path(cut, lambda path: f"{folder}/{path}" if path else copies) for cut in cuts]

    def _found(self, cuts: Sequence[Cut]) -> list[Cut]:
        """Where their audio is. A pool that is out of reach is taken to be where it was."""
        failure = None
        for base in self.bases:
            try:
                if _is_in_reach(located := self.located(cuts, base)):
                    return located
            except AudioError as error:
                failure = error
        if failure:
            raise ZipaError(f"the pool has changed: {failure}; run zipa pseudo-label again")
        return located

    def _version_1(self, teachers: Sequence[Teacher]) -> Labelled:
        cuts, report = version_1.read_cuts(self.folder)
        hypotheses = []
        for teacher in teachers:
            with _naming_damage(self._path(teacher)):
                texts = version_1.read_hypotheses(self.folder, teacher.key)
            hypotheses.append([Hypothesis(texts.get(cut.id, "")) for cut in cuts])
        return Labelled(cuts, hypotheses, report)

    def _path(self, teacher: Teacher) -> Path:
        return self.folder / f"{teacher.key}.json.gz"


def _is_in_reach(cuts: list[Cut]) -> bool:
    """Raises `AudioError` for other audio at either end of the shard, or in a loose file that has been touched."""
    pointers = [cut.audio.pointer for cut in cuts if isinstance(cut.audio, Excerpt)]
    loose = {pointer for pointer in pointers if pointer.checksum}
    found = False
    for pointer in {*pointers[:1], *pointers[-1:], *loose}:
        with suppress(FileNotFoundError):
            if stored_path(pointer.path).stat().st_mtime_ns != pointer.modified:
                replace(pointer, checksum="").found_digest()
            found = True
    return found


def with_path(cut: Cut, change: Callable[[str], str]) -> Cut:
    assert isinstance(cut.audio, Excerpt)
    pointer = replace(cut.audio.pointer, path=change(cut.audio.pointer.path))
    return replace(cut, audio=replace(cut.audio, pointer=pointer))


@lru_cache(maxsize=16)
def relative_to(base: Path, path: str) -> str:
    return path and relative_path(path, as_utf8(str(base)))


def _store_of(folder: Path, run: Run) -> Path:
    if isinstance(run.store, str):
        return folder / run.store
    return run.store.find(folder) or folder / run.store.relative


def stored_shards(folder: Path, run: Run) -> list[StoredShard]:
    store = _store_of(folder, run)
    return [
        StoredShard(store / entry)
        if isinstance(entry, str)
        else StoredShard(store / entry.key, (*entry.base.candidates(folder), stored_path(entry.base.absolute)))
        for entry in run.shards
    ]


def unfinished(folder: Path, run: Run) -> int:
    return sum(not shard.is_there(run.teachers) for shard in stored_shards(folder, run))


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, KeyError, msgspec.DecodeError):
        raise ZipaError(f"{path} is damaged or incomplete; run zipa pseudo-label again, which mends it") from None


def _read[T](path: Path, kind: type[T]) -> T:
    with _naming_damage(path):
        return msgspec.json.decode(gzip.decompress(path.read_bytes()), type=kind)


def _write(path: Path, value: object) -> None:
    with staged(path) as draft:
        draft.write_bytes(gzip.compress(msgspec.json.encode(value), 3, mtime=0))
