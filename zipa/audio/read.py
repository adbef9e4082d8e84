"""From files to waveforms."""

import io
import itertools
import math
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from zipa.audio import SAMPLE_RATE
from zipa.errors import AudioError

AUDIO_FILES = r".*\.(wav|flac|aiff?|sph|g722|ogg|opus|m4a|mp3|mp4|mov|mkv|webm)"
"""The names that a search for recordings looks for."""
_RUN_IN_SECONDS = 1.0
"""After a seek, a decoder needs some audio to settle."""


def read_audio(source: Path | bytes, span: tuple[float, float] | None = None) -> np.ndarray:
    """Decode any audio or video file, or its contents: all of it, or a `span` of seconds. Channels are averaged."""
    path = source if isinstance(source, Path) else Path("the audio")
    try:
        if source == b"" or (isinstance(source, Path) and path.is_file() and not path.stat().st_size):
            raise AudioError(f"{path} is empty")
        # Opened here so that FFmpeg cannot take a file's name for a URL. Raw G.722 has no header to know it by.
        file = io.BytesIO(source) if isinstance(source, bytes) else path.open("rb")
        with file, av.open(file, "r", "g722" if path.suffix == ".g722" else None) as container:
            if not container.streams.audio:
                raise AudioError(f"{path} has no audio track")
            samples, rate = _decode(container, *span or (0, math.inf))
    except (av.FFmpegError, OSError, ValueError) as error:
        raise AudioError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return as_waveform(samples, rate, path)


def _decode(container: Any, start: float, end: float) -> tuple[np.ndarray, int]:
    stream = container.streams.audio[0]
    to_float = av.AudioResampler(format="fltp")
    frames, origin = container.decode(stream), 0.0
    if start > 2 * _RUN_IN_SECONDS and (opening := next(frames, None)) and opening.time is not None:
        container.seek(int((opening.time + start - _RUN_IN_SECONDS) / stream.time_base), stream=stream)
        frames = container.decode(stream)
        if landing := next(frames, None):
            frames, origin = itertools.chain([landing], frames), landing.time - opening.time
    blocks, count = [np.zeros(0, np.float32)], 0
    for block in (block for frame in frames for block in to_float.resample(frame)):
        blocks.append(block.to_ndarray().mean(axis=0))
        if origin + (count := count + block.samples) / stream.rate >= end:
            break
    first = max(0, round((start - origin) * stream.rate))
    last = None if end == math.inf else first + round((end - start) * stream.rate)
    return np.concatenate(blocks)[first:last], stream.rate


def as_waveform(samples: np.ndarray, rate: int = SAMPLE_RATE, origin: object = "the array") -> np.ndarray:
    """Check one channel of samples, and bring it to the type and rate that models take."""
    if samples.ndim != 1:
        raise AudioError(f"{origin} has shape {samples.shape}; pass one channel, as a one-dimensional array")
    if samples.dtype == np.int16:
        samples = samples / np.float32(32768)
    elif samples.dtype.kind != "f":
        raise AudioError(f"{origin} has type {samples.dtype}; pass floats between -1 and 1, or int16")
    if not np.isfinite(samples).all():
        raise AudioError(f"{origin} has samples that are not finite")
    samples = np.ascontiguousarray(samples, dtype=np.float32)
    return samples if rate == SAMPLE_RATE or not len(samples) else soxr.resample(samples, rate, SAMPLE_RATE)
