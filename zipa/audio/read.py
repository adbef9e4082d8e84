"""From files to waveforms."""

import io
from pathlib import Path

import av
import numpy as np
import soxr

from zipa.audio import SAMPLE_RATE
from zipa.errors import AudioError


def read_audio(source: Path | bytes) -> np.ndarray:
    """Decode any audio or video file, or the contents of one. Channels are averaged."""
    path = source if isinstance(source, Path) else Path("the audio")
    try:
        # Opened here so that FFmpeg cannot take a file's name for a URL. Raw G.722 has no header to know it by.
        file = io.BytesIO(source) if isinstance(source, bytes) else path.open("rb")
        with file, av.open(file, "r", "g722" if path.suffix == ".g722" else None) as container:
            if not container.streams.audio:
                raise AudioError(f"{path} has no audio track")
            stream = container.streams.audio[0]
            to_float = av.AudioResampler(format="fltp")
            blocks = [
                block.to_ndarray().mean(axis=0)
                for frame in container.decode(stream)
                for block in to_float.resample(frame)
            ]
            rate = stream.rate
    except (av.FFmpegError, OSError, ValueError) as error:
        raise AudioError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return as_waveform(np.concatenate(blocks) if blocks else np.zeros(0), rate, path)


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
