"""From recordings to token sequences: encoding, searching and stitching."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.chunks import Span
from zipa.audio.cues import NO_CUES, Cues
from zipa.audio.features import HOP
from zipa.backends.base import Backend, Batch
from zipa.errors import AudioError, ZipaError
from zipa.inference.detokeniser import Detokeniser
from zipa.inference.pipeline import Advance, Part, Request, run_pipeline
from zipa.search.hypothesis import NO_HYPOTHESIS, Hypothesis
from zipa.search.options import DecodeOptions
from zipa.search.searcher import Searcher
from zipa.search.stitching import stitch

_SILENCE = 1e-4
"""Audio that never moves by more than this is not searched: models have not met it, and make things up."""


class Transcriber:
    """A model with its options chosen."""

    def __init__(self, backend: Backend, options: DecodeOptions | None = None) -> None:
        options = options or DecodeOptions()
        options = replace(options, method=options.method or backend.default_method)
        self.backend = backend
        if options.method == "mbr" and "ctc" not in backend.heads:
            raise ZipaError("the method 'mbr' needs a model with a ctc head, and this one has none; use greedy or beam")
        self._head = backend.choose_head("ctc" if options.method == "mbr" else options.head)
        self._searcher = Searcher(backend.tokens, options, self._head, backend.transducer, backend.decoder)
        self.detokeniser = Detokeniser(backend.tokens, backend.timing, options.inventory)

    def search(self, batch: Batch) -> list[list[Hypothesis]]:
        """Each chunk's hypotheses, best first."""
        outputs = self.backend.encode(batch, self._head)
        audible = [row for row, waveform in enumerate(batch.waveforms) if _has_sound(waveform)]
        found = dict(zip(audible, self._searcher.search([outputs[row] for row in audible]), strict=True))
        return [found.get(row, [NO_HYPOTHESIS]) for row in range(len(outputs))]

    def stitched(self, chunks: Sequence[list[Hypothesis]], spans: Sequence[Span]) -> list[Hypothesis]:
        """A recording's hypotheses, from those of its chunks."""
        frame = self.backend.timing.frame_samples
        placed = [
            [hypothesis.later_by(span.origin // frame) for hypothesis in hypotheses]
            for hypotheses, span in zip(chunks, spans, strict=True)
        ]
        boundaries = [span.start // frame for span in spans[1:]]
        return stitch(placed, boundaries, self.detokeniser.begins_phone)


class Searched(NamedTuple):
    """One recording, or one chunk."""

    by_model: list[list[Hypothesis]]
    """Each model's hypotheses, best first."""
    cues: Cues
    """Empty unless they were asked for."""
    seconds: float


def search_each[Key](
    transcribers: Sequence[Transcriber],
    requests: Iterable[Request[Key]],
    with_cues: bool = False,
    advance: Advance | None = None,
) -> Iterator[tuple[Key, Searched | AudioError]]:
    """Each recording in order. The models share its features. Cues are needed only for the times of phones."""
    backends = [transcriber.backend for transcriber in transcribers]
    for key, parts in run_pipeline(backends, requests, partial(_search_batch, transcribers, with_cues), advance):
        yield key, parts if isinstance(parts, AudioError) else _joined(transcribers, parts)


def _search_batch(transcribers: Sequence[Transcriber], with_cues: bool, batch: Batch) -> list[Searched]:
    by_model = [transcriber.search(batch) for transcriber in transcribers]
    chunks = []
    for row, waveform in enumerate(batch.waveforms):
        cues = Cues.of(waveform, batch.features("fbank")[row]) if with_cues else NO_CUES
        chunks.append(Searched([found[row] for found in by_model], cues, len(waveform) / SAMPLE_RATE))
    return chunks


def _joined(transcribers: Sequence[Transcriber], parts: list[Part[Searched]]) -> Searched:
    spans = [part.span for part in parts]
    nothing = Searched([[NO_HYPOTHESIS]] * len(transcribers), NO_CUES, 0.0)
    chunks = [part.result or nothing for part in parts]
    by_model = [
        transcriber.stitched([chunk.by_model[number] for chunk in chunks], spans)
        for number, transcriber in enumerate(transcribers)
    ]
    cues = Cues.joined([chunk.cues.within(span.own(HOP)) for chunk, span in zip(chunks, spans, strict=True)])
    return Searched(by_model, cues, spans[-1].end / SAMPLE_RATE)


def _has_sound(waveform: np.ndarray) -> bool:
    """A few samples are enough to show it of almost all audio."""
    return bool(np.ptp(waveform[::101]) > _SILENCE or np.ptp(waveform) > _SILENCE)
