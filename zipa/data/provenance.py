"""`corpus.json`: what a prepared folder holds, what it was made from, and on what terms."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from zipa.errors import ZipaError
from zipa.files import Place, checksum, digest, read_versioned, write_json
from zipa.outputs import refuse_unfinished

FORMAT_VERSION = 2
FILE_NAME = "corpus.json"


class Source(msgspec.Struct, frozen=True):
    name: str
    licence: str = "unknown"

    def under(self, licence: str) -> "Source":
        """With the licence that a user states, which cannot lift a restriction that is known."""
        return self if is_non_commercial(self.licence) else Source(self.name, licence)


class Contents(msgspec.Struct, frozen=True):
    """Of one split."""

    shards: int
    digest: str
    """Of its manifests, which hold the digests of its audio."""
    settings: dict[str, Any] = {}

    @classmethod
    def of(cls, manifests: list[Path], settings: dict[str, Any]) -> "Contents":
        return cls(len(manifests), digest(list(map(checksum, manifests))), settings)


class Ingredient(msgspec.Struct, frozen=True):
    """A file that describes something that a folder was made from, such as a part's `corpus.json`."""

    place: Place
    checksum: str
    remedy: str
    """The command to run if it has changed."""

    @classmethod
    def of(cls, path: Path, folder: Path, remedy: str) -> "Ingredient":
        return cls(Place.of(path, folder), checksum(path), remedy)


class Provenance(msgspec.Struct):
    format_version: int
    sources: list[Source]
    splits: list[str]
    contents: dict[str, Contents] = {}
    made_from: list[Ingredient] = []
    written_at: str | None = None
    """The folder's first path, from which its relative links still lead to its parts if it is moved alone."""


def is_non_commercial(licence: str) -> bool:
    return bool(re.search(r"\bNC\b|non-?commercial", licence, re.I))


def write_provenance(
    folder: Path,
    sources: Iterable[Source],
    contents: dict[str, Contents],
    made_from: Iterable[Ingredient] = (),
    other_splits: Iterable[str] = (),
    written_at: Path | None = None,
) -> None:
    splits, contents = sorted({*contents, *other_splits}), dict(sorted(contents.items()))
    provenance = Provenance(FORMAT_VERSION, list(dict.fromkeys(sources)), splits, contents, list(made_from))
    provenance.written_at = str(written_at.resolve()) if written_at else None
    write_json(folder / FILE_NAME, msgspec.to_builtins(provenance))


def read_provenance(folder: Path) -> Provenance | None:
    """None for a folder that zipa did not prepare."""
    path = folder / FILE_NAME
    return read_versioned(path, Provenance, FORMAT_VERSION) if path.exists() else None


def prepared_folder(data: Path) -> Path | None:
    """The prepared folder that `data` is, or of which it is a split or a split's manifest."""
    if (data / FILE_NAME).is_file():
        return data
    split = data.parent if data.is_file() else data
    for path in (split.absolute(), split.resolve()):
        if (provenance := read_provenance(path.parent)) and path.name in provenance.splits:
            return path.parent
    return None


def is_prepared_split(folder: Path) -> bool:
    return prepared_folder(folder) not in (None, folder)


def sources_of(data: Path) -> list[Source]:
    """For a prepared folder, one of its splits, or cuts of unknown origin."""
    provenance = (folder := prepared_folder(data)) and read_provenance(folder)
    return provenance.sources if provenance else [Source(data.resolve().name)]


def as_first_linked(path: Path) -> Path:
    """For a file of a split: itself, or if it is a link to nothing, what it led to before its folder was moved."""
    provenance = None if path.exists() else read_provenance(path.absolute().parents[1])
    if not (provenance and provenance.written_at and path.is_symlink()):
        return path
    return Path(os.path.normpath(Path(provenance.written_at, path.absolute().parent.name, path.readlink())))


def check_split(split: Path, shards: int) -> None:
    """Refuse a split of ours that is unfinished or lacks shards, or whose ingredients have changed since."""
    refuse_unfinished(split.absolute())
    if not (folder := prepared_folder(split)) or not (provenance := read_provenance(folder)):
        return
    if (contents := provenance.contents.get(split.name)) and contents.shards != shards:
        raise ZipaError(f"{split} has {shards} shards, but was written with {contents.shards}; copy or make it again")
    for ingredient in provenance.made_from:
        # One that is out of reach does no harm: each cut's audio is checked as it is read.
        if (path := ingredient.place.find(folder)) and checksum(path) != ingredient.checksum:
            raise ZipaError(f"{split} is stale: {path} has changed since it was made; run {ingredient.remedy}")
    if provenance.format_version == 1:
        check_links(split)
        if _has_other_teachers(folder):
            raise ZipaError(f"{split} is stale: another labelling has begun since; finish it, and run zipa filter")


def check_links(shards: Path) -> None:
    """0.2.0 kept no digests of the audio that it linked to. But what a later version has written, it never saw."""
    for split in {path.resolve().parent for path in shards.glob("recording.*.tar") if path.is_symlink()}:
        provenance = read_provenance(split.parent)
        if provenance and split.name in provenance.contents:
            raise ZipaError(f"{shards} is stale: {split} has been prepared again since it was made; make it again too")


def _has_other_teachers(folder: Path) -> bool:
    """The pseudo-labels of 0.2.0 name their teachers only in the report."""
    paths = folder / "teachers.json", folder / "report.json"
    if not all(map(Path.exists, paths)):
        return False
    run, report = (read_versioned(path, dict, FORMAT_VERSION) for path in paths)
    keys = ([teacher["key"] for teacher in stored.get("teachers", ())] for stored in (run, report))
    return run["format_version"] > 1 or next(keys) != next(keys)
