"""Reading text, and writing so that a crash never leaves half a file."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs
import webencodings
from filelock import FileLock, Timeout

from zipa.errors import ZipaError

T = TypeVar("T")


def decode_text(data: bytes, origin: object) -> str:
    """Decode UTF-8, or UTF-16 with a byte-order mark."""
    try:
        return webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeError:
        raise ZipaError(f"{origin} is not UTF-8 text; save it as UTF-8") from None


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), path)


def find_files(root: Path, pattern: str) -> list[Path]:
    """Files at any depth whose names match `pattern`, in any case. Links are followed; hidden files are not listed."""
    matches = re.compile(pattern, re.I).fullmatch
    found: list[Path] = []
    seen = set()
    waiting = [root]
    while waiting:
        path = waiting.pop()
        if not path.is_dir():
            found += [path] if matches(path.name) else []
        elif path.resolve() not in seen:
            seen.add(path.resolve())
            waiting += [child for child in path.iterdir() if not child.name.startswith((".", "__MACOSX"))]
    return sorted(found)


def remove(path: Path) -> None:
    """Delete a file, a link or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or make a folder. It replaces `target` once the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, previous = (target.with_name(f".{target.name}.{suffix}") for suffix in ("partial", "previous"))
    remove(draft)
    try:
        yield draft
        if draft.is_dir() and target.is_dir():  # rename cannot overwrite a folder
            remove(previous)
            target.rename(previous)
        draft.replace(target)
        remove(previous)
    finally:
        remove(draft)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Make `folder` and claim it, until the block or this process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        claim = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ZipaError(f"another job is working in {folder}") from None
    with claim:
        yield


def flush_to_disk(folder: Path) -> None:
    """Make a folder's files survive a power cut."""
    for path in [*folder.iterdir(), folder]:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def write_json(path: Path, value: object) -> None:
    write_text(path, to_json(value))


def read_versioned(path: Path, kind: type[T], version: int) -> T:
    """Read one of our JSON files, refusing a `format_version` that this release does not know."""
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict)
        if (found := stored.get("format_version")) is None:
            raise ZipaError(f"{path} was not written by zipa: it has no format_version")
        if found != version:
            raise ZipaError(f"{path} has format version {found}, but this zipa reads version {version}; upgrade zipa")
        return msgspec.convert(stored, kind)
    except msgspec.DecodeError as error:
        raise ZipaError(f"{path} is damaged: {error}") from None


def digest(*parts: object) -> str:
    """A short, stable name for some plain values."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def fingerprint(paths: Iterable[Path]) -> str:
    """A value that changes when any of these files does, without reading them."""
    return digest([(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in paths])


def cache_folder() -> Path:
    """Where things that can be rebuilt are kept."""
    return Path(os.environ.get("ZIPA_CACHE") or platformdirs.user_cache_dir("zipa"))
