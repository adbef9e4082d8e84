"""Short 16-bit WAV files, the commonest input. FFmpeg gives the same samples, but takes far longer to open one."""

import io
import struct
import wave
from pathlib import Path

import numpy as np

from zipa.audio.timeline import Frame

_MOST_BYTES = 1 << 22


def read_short_wav(source: Path | bytes) -> Frame | None:
    """None for any other file, and for one that is damaged or cannot be read."""
    try:
        if isinstance(source, Path) and not (source.suffix.lower() == ".wav" and source.is_file()):
            return None
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file, wave.open(file) as wav:
            channels, width, rate, length, *_ = wav.getparams()
            size = length * channels * width
            if width != 2 or not 0 < size <= _MOST_BYTES or len(data := wav.readframes(length)) != size:
                return None
    except (wave.Error, struct.error, EOFError, OSError, RuntimeError):
        return None
    return Frame(np.frombuffer(data, np.int16).reshape(length, channels).T / np.float32(32768), rate)
