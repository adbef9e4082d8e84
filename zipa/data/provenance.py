"""`corpus.json`: what a prepared folder holds and on what terms, so that models trained on it can say so."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from zipa.console import log
from zipa.data.shar import shard_paths
from zipa.errors import ZipaError
from zipa.files import read_versioned, remove, staged, write_json

FORMAT_VERSION = 1
FILE_NAME = "corpus.json"


class Source(msgspec.Struct, frozen=True):
    name: str
    licence: str = "unknown"


class Provenance(msgspec.Struct):
    format_version: int
    sources: list[Source]
    splits: list[str]


def write_provenance(folder: Path, sources: list[Source], splits: list[str]) -> None:
    write_json(folder / FILE_NAME, msgspec.to_builtins(Provenance(FORMAT_VERSION, sources, splits)))


def read_provenance(folder: Path) -> Provenance | None:
    """None for a folder that `zipa prepare` did not write."""
    path = folder / FILE_NAME
    return read_versioned(path, Provenance, FORMAT_VERSION) if path.exists() else None


def sources_of(data: Path) -> list[Source]:
    """For a prepared folder, one of its splits, or cuts of unknown origin."""
    provenance = (data.is_dir() and read_provenance(data)) or read_provenance(data.resolve().parent)
    is_own = provenance and ((data / FILE_NAME).exists() or data.resolve().name in provenance.splits)
    return provenance.sources if provenance and is_own else [Source(data.resolve().name)]


def refuse_prepared(out: Path) -> None:
    """For a command whose `report.json` would replace a corpus's."""
    if (out / FILE_NAME).exists():
        raise ZipaError(f"{out} is a prepared corpus; choose another --out, such as a folder inside it")


def check_split(folder: Path, split: str) -> None:
    """Refuse a split that cannot be written in `folder` without harm."""
    if not re.fullmatch(r"\w[\w.+-]*", split):
        raise ZipaError(f"'{split}' cannot be the name of a split; use letters, digits and hyphens")
    if (folder / split).exists() and not ((earlier := read_provenance(folder)) and split in earlier.splits):
        raise ZipaError(f"{folder / split} exists and was not written by zipa; choose another --out")


def publish_splits(
    folder: Path,
    sources: list[Source],
    splits: Mapping[str, list[tuple[Path, Path]]],
    link: Callable[[Path, Path], None],
    keep_others: bool = False,
) -> None:
    """Make links to these shards the splits of `folder`, in place of those that it had, unless `keep_others`."""
    earlier = provenance.splits if (provenance := read_provenance(folder)) else []
    if provenance and keep_others and set(earlier) - splits.keys():
        sources = list(dict.fromkeys([*provenance.sources, *sources]))
    for split in {*earlier, *splits}:
        check_split(folder, split)
    write_provenance(folder, sources, sorted({*earlier, *splits}))
    for split, shards in splits.items():
        with staged(folder / split) as draft:
            draft.mkdir()
            for number, shard in enumerate(shards):
                for old, new in zip(shard, shard_paths(draft, number), strict=True):
                    link(old, new)
    if keep_others:
        return
    for split in sorted(set(earlier) - splits.keys()):
        log.warning("removing %s, which an earlier preparation made", folder / split)
        remove(folder / split)
    write_provenance(folder, sources, sorted(splits))
