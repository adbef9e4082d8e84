"""Reading text, and writing so that a crash never leaves half a file."""

import hashlib
import os
import re
import shutil
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import platformdirs
import webencodings

from zipa.errors import ZipaError
from zipa.escaping import as_utf8, json_text, with_bytes

_LONGEST_NAME_BYTES = 255
_IN_USE_SECONDS = 24 * 3600


def decode_text(data: bytes, origin: object) -> str:
    """Decode UTF-8, or UTF-16 with a byte-order mark."""
    try:
        return webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeError:
        raise ZipaError(f"{origin} is not UTF-8 text; save it as UTF-8") from None


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), path)


def find_files(root: Path, pattern: str, skip: Iterable[Path] = ()) -> list[Path]:
    """Files at any depth whose names match `pattern`, in any case. Links are followed; hidden files are not listed.

    The folders in `skip` are not entered, unless one of them is `root`.
    """
    matches = re.compile(pattern, re.I | re.S).fullmatch
    found: list[Path] = []
    seen = {folder.resolve() for folder in skip} - {root.resolve()}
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


def short_enough(stem: str, ending: str) -> str:
    """The two joined. Where that is too long for a file's name, a digest takes the place of the end of the stem."""
    if len(os.fsencode(stem + ending)) <= _LONGEST_NAME_BYTES:
        return stem + ending
    ending = f"-{digest(stem)}{ending}"
    return os.fsencode(stem)[: _LONGEST_NAME_BYTES - len(os.fsencode(ending))].decode(errors="ignore") + ending


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or make a folder. It replaces `target` once the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, previous = (target.with_name(short_enough(f".{target.name}", end)) for end in (".partial", ".previous"))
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


def flush_to_disk(folder: Path) -> None:
    """Make a folder's files survive a power cut."""
    paths = [*folder.iterdir(), folder]
    is_windows = sys.platform == "win32"  # it cannot open a folder, and flushes only what is open for writing
    for path in filter(Path.is_file, paths) if is_windows else paths:
        descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    """As UTF-8, with the same line ends on every system."""
    with staged(path) as draft:
        draft.write_bytes(as_utf8(text).encode())


def to_json(value: object) -> str:
    return json_text(value, indent=2)


def write_json(path: Path, value: object) -> None:
    write_text(path, to_json(value))


def read_versioned[T](path: Path, kind: type[T], version: int) -> T:
    """Read one of our JSON files, refusing a `format_version` that is later than `version`."""
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict)
        if (found := stored.get("format_version")) is None:
            raise ZipaError(f"{path} was not written by zipa: it has no format_version")
        if found not in range(1, version + 1):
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


def change_times(paths: Iterable[Path]) -> list[int]:
    """These move even where a program gives a new file the size and the modification time of the old one."""
    return [path.stat().st_ctime_ns for path in paths]


def checksum(path: Path) -> str:
    """A value that depends on every byte of a file."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
        return f"{file.tell():x}-{value:08x}"


def relative_path(path: Path | str, start: Path | str) -> str:
    """With `/` between its parts on every system. On another drive than `start`, it is left absolute."""
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return Path(path).as_posix()


def stored_path(text: str) -> Path:
    """The path that has been stored `as_utf8`."""
    return Path(with_bytes(text) if "\\x" in text and not os.path.lexists(text) else text)


class Place(msgspec.Struct, frozen=True):
    """Where something is, as a folder records it. It is still found if that folder moves, with it or without it."""

    relative: str
    absolute: str

    @classmethod
    def of(cls, path: Path, seen_from: Path) -> "Place":
        return cls(as_utf8(relative_path(path.resolve(), seen_from.resolve())), as_utf8(str(path.resolve())))

    def candidates(self, seen_from: Path) -> list[Path]:
        """Those of its two locations that exist, the relative one first."""
        paths = stored_path(os.path.normpath(seen_from.resolve() / self.relative)), stored_path(self.absolute)
        return [path for path in dict.fromkeys(paths) if path.exists()]

    def find(self, seen_from: Path) -> Path | None:
        """The first of those, if there is one."""
        return next(iter(self.candidates(seen_from)), None)


def cache_folders() -> list[Path]:
    """Where things that can be rebuilt are looked for."""
    return list(map(Path, filter(None, (os.environ.get("ZIPA_CACHE"), platformdirs.user_cache_dir("zipa")))))


def cache_folder() -> Path:
    """The first of those that can be written to."""
    for folder in cache_folders():
        if os.access(next(path for path in (folder, *folder.absolute().parents) if path.exists()), os.W_OK):
            return folder
    raise ZipaError(f"cannot write to {cache_folders()[0]}; set ZIPA_CACHE to a folder that can be written to")


def folder_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*"))


def make_room(root: Path, most_bytes: float) -> None:
    """Delete the folders in this part of the cache that were used longest ago, but none that a program may yet read."""
    with suppress(OSError):  # another process may be deleting too
        total = 0
        for folder in sorted(root.iterdir(), key=lambda folder: -folder.stat().st_mtime):
            total += folder_size(folder)
            if total > most_bytes and time.time() - folder.stat().st_mtime > _IN_USE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
