"""`corpus.json`: what a prepared folder holds and on what terms, so that models trained on it can say so."""

from pathlib import Path

import msgspec

from zipa.errors import ZipaError
from zipa.files import check_version, write_json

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
    if not path.exists():
        return None
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict)
        check_version(stored.get("format_version"), FORMAT_VERSION, path)
        return msgspec.convert(stored, Provenance)
    except msgspec.DecodeError as error:
        raise ZipaError(f"{path} is damaged: {error}") from None
