"""The CTC head's output for a whole recording."""

from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.cues import Cues
from zipa.audio.features import HOP
from zipa.audio.read import AudioInput
from zipa.backends.base import Backend, Batch
from zipa.errors import AudioError
from zipa.inference.pipeline import Advance, Request, run_pipeline


class CtcOutput(NamedTuple):
    log_probs: np.ndarray
    """(frame, token)"""
    cues: Cues
    seconds: float


def ctc_output(backend: Backend, audio: AudioInput, advance: Advance | None = None) -> CtcOutput:
    head = backend.choose_head("ctc")

    def process(batch: Batch) -> list[tuple[np.ndarray, Cues]]:
        cues = map(Cues.of, batch.waveforms, batch.features("fbank"))
        return list(zip(backend.encode(batch, head), cues, strict=True))

    ((_, parts),) = run_pipeline([backend], [Request(audio, audio.blocks())], process, advance)
    if isinstance(parts, AudioError):
        raise parts
    frames, cues = [np.zeros((0, len(backend.tokens)), np.float32)], []
    for span, result in parts:
        if result:
            log_probs, own_cues = result
            frames.append(log_probs[span.own(backend.timing.frame_samples)])
            cues.append(own_cues.within(span.own(HOP)))
    return CtcOutput(np.concatenate(frames), Cues.joined(cues), parts[-1].span.end / SAMPLE_RATE)
