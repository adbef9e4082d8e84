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


def flac_digest(opening: bytes) -> str:
    """Empty unless the header has one."""
    md5 = opening[_FLAC_MD5]
    return md5.hex() if opening.startswith(b"fLaC") and any(md5) else ""


def stretch_digest(file: BinaryIO, offset: int, size: int) -> str:
    """For FLAC, from the MD5 of its samples. Otherwise from the size, and from 8 or 64 windows that span the bytes."""
    file.seek(offset)
    opening = file.read(min(FLAC_HEADER_BYTES, size))
    if known := flac_digest(opening):
        return known
    sampled = hashlib.blake2b(b"%d" % size, digest_size=_DIGEST_BYTES)
    if size <= _READ_WHOLE_BYTES:
        sampled.update(opening + file.read(size - len(opening)))
        return sampled.hexdigest()
    windows = 8 if size < _LARGE_BYTES else 64
    for number in range(windows):
        file.seek(offset + (size - _WINDOW_BYTES) * number // (windows - 1))
        sampled.update(file.read(_WINDOW_BYTES))
    return sampled.hexdigest()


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
