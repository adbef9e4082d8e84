"""Finding files in a corpus that may still be zipped."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from zipa.errors import ZipaError
from zipa.files import find_files


class Member(NamedTuple):
    path: PurePosixPath
    """On the disk, or within its archive."""
    read: Callable[[], bytes]


def packed_or_not(root: Path, pattern: str) -> Iterator[list[Member]]:
    """The files whose names match `pattern`: first those that lie unpacked, then those of each zip archive.

    An archive's members can be read until the next list is asked for.
    """
    yield [Member(PurePosixPath(path.absolute()), path.read_bytes) for path in find_files(root, pattern)]
    for path in find_files(root, r".*\.zip"):
        yield from _zipped(path, pattern, path)


def _zipped(file: Path | io.BytesIO, pattern: str, origin: Path) -> Iterator[list[Member]]:
    def guarded[T](action: Callable[[], T]) -> T:
        try:
            return action()
        except (zipfile.BadZipFile, zlib.error) as error:
            raise ZipaError(f"{origin} is damaged ({error}); download it again") from None

    with guarded(partial(zipfile.ZipFile, file)) as archive:
        names = [PurePosixPath(name) for name in sorted(archive.namelist()) if not re.search(r"(^|/)(\.|__MAC)", name)]
        members = [Member(name, partial(guarded, partial(archive.read, str(name)))) for name in names]
        yield [member for member in members if re.fullmatch(pattern, member.path.name, re.I)]
        for inner in (member for member in members if member.path.suffix == ".zip"):
            yield from _zipped(io.BytesIO(inner.read()), pattern, origin)
