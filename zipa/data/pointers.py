"""Cuts whose audio stays where it was found: in a file of any kind, or inside a zip or tar archive."""

import shlex
import struct
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import read_audio
from zipa.errors import AudioError

_ZIP_HEADER = struct.Struct("<8xH16xHH")
"""A member's method of compression, and the lengths of the two fields between this header and its data."""


class Pointer(msgspec.Struct, frozen=True, omit_defaults=True):
    """It is stored in a cut's `custom`, as `pointer`."""

    path: str
    offset: int = 0
    size: int = 0
    """Of an archive's member, in bytes. 0 means the whole file."""
    zip_member: str = ""
    """If there is one, `offset` is that of its header."""

    def load(self, span: tuple[float, float] | None = None) -> np.ndarray:
        if not self.offset and not self.size:
            return read_audio(Path(self.path), span)
        try:
            with Path(self.path).open("rb") as file:
                file.seek(self.offset)
                method, *fields = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size)) if self.zip_member else (0,)
                file.seek(sum(fields), 1)
                data = file.read(self.size)
            return read_audio(zlib.decompress(data, -zlib.MAX_WBITS) if method else data, span)
        except (OSError, zlib.error, struct.error, AudioError) as error:
            raise AudioError(f"{self.path} at byte {self.offset}: {error}") from None

    def lhotse_source(self) -> dict[str, Any]:
        """The same audio, as Lhotse can find it."""
        path = shlex.quote(self.path)
        if self.zip_member:
            return {"type": "command", "source": f"unzip -p {path} {shlex.quote('*' + self.zip_member)}"}
        if self.size:
            return {"type": "command", "source": f"tail -c +{self.offset + 1} {path} | head -c {self.size}"}
        return {"type": "file", "source": self.path}


def pointing_cut(name: str, pointer: Pointer, start: int, end: int, samples: int, language: str) -> dict[str, Any]:
    """The manifest of the samples from `start` to `end` of a recording that has `samples` of them."""
    span = {"id": name, "start": 0.0, "duration": (end - start) / SAMPLE_RATE, "channel": 0}
    recording = {
        "id": name,
        "sources": [{**pointer.lhotse_source(), "channels": [0]}],
        "sampling_rate": SAMPLE_RATE,
        "num_samples": samples,
        "duration": samples / SAMPLE_RATE,
    }
    return span | {
        "start": start / SAMPLE_RATE,
        "supervisions": [{**span, "recording_id": name, "language": language}],
        "recording": recording,
        "custom": {"pointer": msgspec.to_builtins(pointer)},
        "type": "MonoCut",
    }
