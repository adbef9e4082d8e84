"""Names for audio that follow from its content, wherever it lies, and that take only a few kilobytes of reading."""

import hashlib
import io
from pathlib import Path
from typing import BinaryIO

import numpy as np

FLAC_HEADER_BYTES = 42
_FLAC_MD5 = slice(26, 34)
"""In the header: the first half of the MD5 of the decoded samples. An encoder that could not seek back leaves zeros."""
_WINDOW_BYTES = 512
_READ_WHOLE_BYTES = 1 << 15
_LARGE_BYTES = 1 << 22
_DIGEST_BYTES = 8
_OTHER = "x"
"""Opens a digest that is not FLAC's."""
_SILENT_VALUES, _LEAST_SOUNDING_WINDOWS = 4, 3


def flac_digest(opening: bytes) -> str:
    """Empty unless the header has one."""
    md5 = opening[_FLAC_MD5]
    return md5.hex() if opening.startswith(b"fLaC") and any(md5) else ""


def flac_test(digest: str, offset: int, path: str) -> str | None:
    """A shell command that succeeds only if FLAC with this digest lies at `offset` of the quoted `path`."""
    if len(digest) != 2 * _DIGEST_BYTES:
        return None
    expected = bytes.fromhex(digest).hex(" ")
    return f"od -An -tx1 -j{offset + _FLAC_MD5.start} -N{_DIGEST_BYTES} {path} | grep -q '{expected}'"


def stretch_digest(file: BinaryIO, offset: int, size: int) -> str:
    """For FLAC, from the MD5 of its samples. Otherwise from the size, and from 8 or 64 windows that span the bytes."""
    file.seek(offset)
    opening = file.read(min(FLAC_HEADER_BYTES, size))
    if known := flac_digest(opening):
        return known
    content = hashlib.blake2b(b"%d" % size, digest_size=_DIGEST_BYTES)
    windows = _windows(file, offset, size) if size > _READ_WHOLE_BYTES else []
    # Windows that fall on digital silence, as in clips padded to one length, tell no two files apart.
    if sum(len(set(window)) > _SILENT_VALUES for window in windows[1:]) >= _LEAST_SOUNDING_WINDOWS:
        content.update(b"".join(windows))
        return _OTHER + content.hexdigest()
    file.seek(offset)
    for done in range(0, size, _LARGE_BYTES):
        content.update(file.read(min(_LARGE_BYTES, size - done)))
    return _OTHER + content.hexdigest()


def _windows(file: BinaryIO, offset: int, size: int) -> list[bytes]:
    count, windows = 8 if size < _LARGE_BYTES else 64, []
    for number in range(count):
        file.seek(offset + (size - _WINDOW_BYTES) * number // (count - 1))
        windows.append(file.read(_WINDOW_BYTES))
    return windows


def file_digest(path: Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        with path.open("rb", buffering=0) as file:
            return stretch_digest(file, 0, file.seek(0, io.SEEK_END))
    except (OSError, ValueError):
        return ""


def bytes_digest(data: bytes) -> str:
    return stretch_digest(io.BytesIO(data), 0, len(data))


def waveform_digest(waveform: np.ndarray) -> str:
    """The digest that this waveform has as 16-bit FLAC."""
    return hashlib.md5(as_pcm(waveform).data, usedforsecurity=False).digest()[:_DIGEST_BYTES].hex()


def as_pcm(waveform: np.ndarray) -> np.ndarray:
    scaled = waveform * np.float32(32768)
    return np.rint(scaled, out=scaled).clip(-32768, 32767, out=scaled).astype("<i2")
