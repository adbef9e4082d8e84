"""Whether a file ends before its header says that it does."""

import io
import struct
from pathlib import Path
from typing import Any

_MISSING_SECONDS = 0.1
_SIZE_FIELDS = {b"RIFF": "<4xI", b"RIFX": ">4xI", b"FORM": ">4xI", b"RF64": "<20xQ", b"riff": "<16xQ", b".snd": ">8xI"}
"""By the bytes with which a file opens, where it states its size, to within the length of its header."""
_HEADER_BYTES = 1024
_UNKNOWN_SIZES = range(0x7FFF0000, 0x80010000), range(0xFFFF0000, 1 << 32), range(1 << 62, 1 << 64)
"""What a program that writes to a pipe puts there, because it cannot go back."""


def is_cut_short(source: Path | bytes, container: Any, seconds: float) -> bool:
    """`seconds` have been decoded from the PyAV `container`, which has been read to its end."""
    stream, form = container.streams.audio[0], container.format.name
    if form in ("wav", "w64", "aiff", "au"):  # FFmpeg reports the length that is there, not the one that was promised
        return _missing_bytes(source) > _MISSING_SECONDS * (stream.cctx.bit_rate or 0) / 8 + _HEADER_BYTES
    # Only these headers are exact. An MP3's is if it also gives the encoder's delay.
    is_exact = form in ("flac", "nistsphere") or form.startswith("mov") or (form == "mp3" and stream.start_time)
    stated = float((stream.duration or 0) * stream.time_base)
    return bool(is_exact) and seconds < 0.98 * stated - 2 * _MISSING_SECONDS


def _missing_bytes(source: Path | bytes) -> int:
    if isinstance(source, Path) and not source.is_file():
        return 0
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        header = file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\0")
        (stated,) = struct.unpack_from(field, header) if (field := _SIZE_FIELDS.get(header[:4])) else (0,)
        return 0 if any(stated in sizes for sizes in _UNKNOWN_SIZES) else stated - file.seek(0, io.SEEK_END)
