"""What one command has made in one folder."""

from pathlib import Path

import msgspec

from zipa.files import read_versioned, write_json

FORMAT_VERSION = 1
PRIVATE = ".zipa"
"""The subfolder that holds records, locks and drafts."""


class Made(msgspec.Struct, omit_defaults=True):
    """A file or a subfolder. With neither field, the command goes on changing it in place."""

    checksum: str | None = None
    """Of a file. Once that has been edited, it is the user's."""
    files: list[str] | None = None
    """In a subfolder. They have no checksums, so that a damaged one can be made again."""


class Record(msgspec.Struct):
    made: dict[str, Made] = {}
    unfinished: list[str] = []
    """Names that were being replaced together. While they are listed, some may be old and some new."""
    format_version: int = FORMAT_VERSION


def read_record(folder: Path, command: str) -> Record | None:
    path = folder / PRIVATE / f"{command}.json"
    return read_versioned(path, Record, FORMAT_VERSION) if path.exists() else None


def write_record(folder: Path, command: str, record: Record) -> None:
    write_json(folder / PRIVATE / f"{command}.json", msgspec.to_builtins(record))


def all_records(folder: Path) -> dict[str, Record]:
    """By command."""
    paths = sorted((folder / PRIVATE).glob("[!.]*.json"))
    return {path.stem: read_versioned(path, Record, FORMAT_VERSION) for path in paths}
