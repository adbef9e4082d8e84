"""Searching what models have heard."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zipa.audio import SAMPLE_RATE
from zipa.audio.cues import Cues
from zipa.audio.read import Recording
from zipa.errors import AudioError
from zipa.inference.engine import Engine
from zipa.inference.hearing import Advance, Heard, batches, hear
from zipa.inference.result import Transcription
from zipa.inference.spelling import Speller
from zipa.search import ctc, seams, transducer
from zipa.search.hypothesis import NO_HYPOTHESIS, Hypothesis, Search
from zipa.search.inventory import Automaton, inventory_automaton
from zipa.search.rescoring import rescore

_SEARCH_SLOT_FRAMES = 1 << 17
_SILENCE = 1e-4
"""Audio that never moves by more than this is not searched: models have not met it, and make things up."""


class Transcriber:
    """A model with its options chosen."""

    def __init__(self, engine: Engine, head: str, search: Search, inventory: Sequence[str] | None) -> None:
        self.engine, self.head, self._search = engine, head, search
        tokens = engine.tokens
        self._automaton = (
            Automaton.unlimited(len(tokens)) if inventory is None else inventory_automaton(inventory, tokens)
        )
        self._speller = Speller(tokens, engine.timing, inventory)

    @torch.inference_mode()
    def search(self, pieces: list[Tensor]) -> list[list[Hypothesis]]:
        search, engine = self._search, self.engine
        width = 1 if search.method == "greedy" else max(search.beam_size, search.nbest)
        options = self._automaton, width, search.nbest, search.blank_penalty
        if self.head == "joint":
            return [self._joint_search(frames) for frames in pieces]
        if self.head == "ctc" and search.method == "greedy":
            return [[ctc.greedy_search(frames.numpy(), search.blank_penalty)] for frames in pieces]
        if self.head == "ctc":
            return [ctc.prefix_beam_search(frames.numpy(), *options) for frames in pieces]
        assert engine.transducer
        found: dict[int, list[Hypothesis]] = {}
        for batch in batches([len(frames) for frames in pieces], _SEARCH_SLOT_FRAMES // width):
            padded = pad_sequence([pieces[i] for i in batch], batch_first=True).to(engine.device)
            lengths = torch.tensor([len(pieces[i]) for i in batch], device=engine.device)
            found.update(zip(batch, transducer.beam_search(engine.transducer, padded, lengths, *options), strict=True))
        return [found[i] for i in range(len(pieces))]

    def _joint_search(self, frames: Tensor) -> list[Hypothesis]:
        search, engine = self._search, self.engine
        assert engine.decoder
        count, width = len(engine.tokens), max(search.beam_size, search.nbest)
        proposed = ctc.prefix_beam_search(
            frames[:, :count].numpy(), self._automaton, width, width, search.blank_penalty
        )
        return rescore(engine.decoder, frames[:, count:].to(engine.device), proposed)[: search.nbest]

    def finish(
        self, pieces: list[list[Hypothesis]], places: list[tuple[int, int]], cues: Cues, seconds: float
    ) -> Transcription:
        """From the hypotheses of a recording's pieces, each with its origin and its start in samples."""
        size = self.engine.timing.frame_samples
        placed = [
            [h.later_by(origin // size) for h in piece] for piece, (origin, _) in zip(pieces, places, strict=True)
        ]
        joined = seams.join(placed, [start // size for _, start in places[1:]], self._speller.opens)
        best, *others = (self._speller.transcription(hypothesis, cues, seconds) for hypothesis in joined)
        return dataclasses.replace(best, alternatives=tuple(others)) if others else best


def transcribe_with_all(
    transcribers: Sequence[Transcriber], recordings: Iterable[Recording], advance: Advance | None = None
) -> Iterator[list[Transcription] | AudioError]:
    """Each recording's transcription by each model, in order and lazily."""
    so_far: list[tuple[tuple[int, int], np.ndarray, Sequence[list[Hypothesis]]]] = []
    for group in hear([(each.engine, each.head) for each in transcribers], recordings, advance):
        audible = {i: x for i, x in enumerate(group) if isinstance(x, Heard) and _has_sound(x)}
        searched = [each.search([x.frames[n] for x in audible.values()]) for n, each in enumerate(transcribers)]
        found = dict(zip(audible, zip(*searched, strict=True), strict=True))
        for i, heard in enumerate(group):
            if isinstance(heard, AudioError):
                so_far.clear()
                yield heard
                continue
            piece = heard.piece
            so_far.append(
                ((piece.origin, piece.start), heard.cues, found.get(i, [[NO_HYPOTHESIS]] * len(transcribers)))
            )
            if piece.last:
                places, measures, hypotheses = map(list, zip(*so_far, strict=True))
                whole = Cues(*np.concatenate(measures).T), piece.end / SAMPLE_RATE
                so_far.clear()
                yield [each.finish([x[n] for x in hypotheses], places, *whole) for n, each in enumerate(transcribers)]
        del group, audible  # before the next is read


def _has_sound(heard: Heard) -> bool:
    waveform = heard.piece.waveform
    return bool(heard.frames) and (np.ptp(waveform[::101]) > _SILENCE or np.ptp(waveform) > _SILENCE)
