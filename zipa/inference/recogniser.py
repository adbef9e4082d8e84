"""The one way from audio to phones. Validation, decoding and transcribing all come through here."""

import dataclasses
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zipa.audio import SAMPLE_RATE
from zipa.audio.fbank import pad_waveforms
from zipa.audio.read import as_waveform, read_audio
from zipa.errors import AudioError, ZipaError, unknown
from zipa.inference.result import Transcription, transcription
from zipa.models.device import autocast, choose_device
from zipa.models.model import PhoneModel
from zipa.search import ctc, transducer
from zipa.search.hypothesis import NO_HYPOTHESIS, Hypothesis, Search
from zipa.search.inventory import Automaton, inventory_automaton, read_inventory
from zipa.search.rescoring import rescore

Audio = str | os.PathLike[str] | np.ndarray
"""A file, or one channel of samples at 16 kHz."""
Item = TypeVar("Item")
_Features = dict[tuple[object, ...], tuple[Tensor, Tensor]]
"""Each batch's features and their lengths, by their kind and each window's utterance, start and length."""

# Attention grows with the square of the length, so longer audio is heard in windows that overlap.
_WHOLE_UP_TO_SECONDS = 40
_WINDOW_SECONDS, _CONTEXT_SECONDS = 20, 2.5
_BATCH_SECONDS = {"cpu": 30, "cuda": 400}
_GROUP_SECONDS = 1200
"""This much audio is read at a time, and sorted by length."""
_SEARCH_SLOT_FRAMES = 1 << 17


class _Window(NamedTuple):
    utterance: int
    start: int
    waveform: np.ndarray
    kept: slice
    """The frames that are not just context."""


class Recogniser:
    def __init__(self, model: PhoneModel, device: str | torch.device = "auto", precision: str = "fp32") -> None:
        self.device = choose_device(str(device))
        self.model = model.to(self.device).eval()
        self.tokens = model.tokens
        self._autocast = autocast(self.device, precision)

    @overload
    def transcribe(self, audio: Audio, **options: Any) -> Transcription: ...
    @overload
    def transcribe(self, audio: Sequence[Audio], **options: Any) -> list[Transcription]: ...
    def transcribe(self, audio: Audio | Sequence[Audio], **options: Any) -> Transcription | list[Transcription]:
        """Transcribe a file or a 16 kHz array, or a list of them. The options are those of `transcriber`."""
        transcribe_all = self.transcriber(**options)
        if isinstance(audio, list | tuple):
            return list(transcribe_all(map(_waveform, audio)))
        return next(transcribe_all([_waveform(audio)]))

    def log_probs(self, audio: Audio) -> np.ndarray:
        """The CTC head's output, (frames, tokens)."""
        (frames,) = self._frames([_waveform(audio)], self._choose_head("ctc"), None)
        return np.zeros((0, len(self.tokens)), np.float32) if frames is None else frames.numpy()

    def transcriber(
        self,
        method: str = "greedy",
        beam_size: int = 4,
        blank_penalty: float = 0.0,
        nbest: int = 1,
        inventory: str | os.PathLike[str] | Iterable[str] | None = None,
        head: str | None = None,
    ) -> "Transcriber":
        """Check the options, and return a function from waveforms to their transcriptions, in order and lazily.

        Args:
            method: `greedy` or `beam`.
            beam_size: The hypotheses that a beam keeps; never fewer than `nbest`.
            blank_penalty: Taken from the blank's log probability. Above 0, the model writes more phones.
            nbest: With a beam, how many hypotheses to return. All but the best are in `alternatives`.
            inventory: The only phones that may be written, or a file of them. It takes a beam, whatever the method:
                a greedy search could begin a phone that it cannot finish.
            head: `transducer`, `joint` or `ctc`; by default the first that the model has. `joint` ranks CTC's beam
                with the attention decoder, whatever the method.
        """
        search = Search(method, beam_size, blank_penalty, nbest)
        chosen = self._choose_head(head)
        automaton = Automaton.unlimited(len(self.tokens))
        if inventory is not None:
            phones = read_inventory(Path(inventory)) if isinstance(inventory, str | os.PathLike) else inventory
            automaton = inventory_automaton(phones, self.tokens)
            search = Search("beam", max(beam_size, 2), blank_penalty, nbest)
        return Transcriber(self, chosen, search, automaton)

    def _choose_head(self, wanted: str | None) -> str:
        heads = {"transducer": self.model.transducer, "joint": self.model.decoder, "ctc": self.model.ctc}
        if wanted is None:
            return next(name for name, head in heads.items() if head)
        if wanted not in heads:
            raise unknown("head", wanted, heads)
        if not heads[wanted]:
            raise ZipaError(f"this model has no {wanted} head")
        return wanted

    @torch.inference_mode()
    def _frames(self, waveforms: Sequence[np.ndarray], head: str, shared: _Features | None) -> list[Tensor | None]:
        """What the search needs of each utterance, on the CPU; None for one too short to give a frame."""
        model = self.model
        audible = model.output_lengths(torch.tensor([len(waveform) for waveform in waveforms])).tolist()
        windows = [window for i, w in enumerate(waveforms) if audible[i] for window in self._windows(i, w)]
        outputs: dict[int, Tensor] = {}
        budget = _BATCH_SECONDS[self.device.type] * SAMPLE_RATE
        for batch in _batches([len(window.waveform) for window in windows], budget):
            lengths = torch.tensor([len(windows[i].waveform) for i in batch])
            known = {} if shared is None else shared
            if (
                key := (model.features.kind, *((*windows[i][:2], len(windows[i].waveform)) for i in batch))
            ) not in known:
                known[key] = model.features(
                    *(x.to(self.device) for x in pad_waveforms([windows[i].waveform for i in batch]))
                )
            with self._autocast:
                projected = self._project(model.encode(*known[key]).frames, head).cpu()
            for i, frames, length in zip(batch, projected, model.output_lengths(lengths).tolist(), strict=True):
                outputs[i] = frames[:length][windows[i].kept]
        parts: list[list[Tensor]] = [[] for _ in waveforms]
        for i, window in enumerate(windows):
            parts[window.utterance].append(outputs[i])
        return [torch.cat(frames) if frames else None for frames in parts]

    def _project(self, frames: Tensor, head: str) -> Tensor:
        if self.model.transducer and head == "transducer":
            return self.model.transducer.from_encoder(frames)
        log_probs = self.model.ctc_log_probs(frames)
        return torch.cat([log_probs, frames], dim=-1) if head == "joint" else log_probs

    def _windows(self, utterance: int, waveform: np.ndarray) -> Iterator[_Window]:
        """Windows whose kept frames join up exactly, so that one search can run across the seams."""
        if len(waveform) <= _WHOLE_UP_TO_SECONDS * SAMPLE_RATE:
            yield _Window(utterance, 0, waveform, slice(None))
            return
        period, frame = self.model.encoder.period_samples, self.model.encoder.frame_samples
        step, context = (period * int(np.ceil(s * SAMPLE_RATE / period)) for s in (_WINDOW_SECONDS, _CONTEXT_SECONDS))
        for start in range(0, len(waveform), step):
            before = min(start, context)
            kept = slice(before // frame, (before + step) // frame)
            yield _Window(utterance, start - before, waveform[start - before : start + step + context], kept)

    @torch.inference_mode()
    def _search(
        self, frames: list[Tensor | None], head: str, search: Search, automaton: Automaton
    ) -> list[list[Hypothesis]]:
        width = 1 if search.method == "greedy" else max(search.beam_size, search.nbest)
        options = automaton, width, search.nbest, search.blank_penalty
        audible = [x for x in frames if x is not None]
        found: dict[int, list[Hypothesis]] = {}
        if head == "transducer":
            assert self.model.transducer
            for batch in _batches([len(x) for x in audible], _SEARCH_SLOT_FRAMES // width):
                padded = pad_sequence([audible[i] for i in batch], batch_first=True).to(self.device, torch.float32)
                lengths = torch.tensor([len(audible[i]) for i in batch], device=self.device)
                beams = transducer.beam_search(self.model.transducer, padded, lengths, *options)
                found.update(zip(batch, beams, strict=True))
        elif head == "joint":
            found = {i: self._joint_search(x, search, automaton) for i, x in enumerate(audible)}
        elif search.method == "greedy":
            found = {i: [ctc.greedy_search(x.numpy(), search.blank_penalty)] for i, x in enumerate(audible)}
        else:
            found = {i: ctc.prefix_beam_search(x.numpy(), *options) for i, x in enumerate(audible)}
        in_order = (found[i] for i in range(len(audible)))
        return [[NO_HYPOTHESIS] if x is None else next(in_order) for x in frames]

    def _joint_search(self, frames: Tensor, search: Search, automaton: Automaton) -> list[Hypothesis]:
        assert self.model.decoder and self.model.config.decoder
        count, width = len(self.tokens), max(search.beam_size, search.nbest)
        proposed = ctc.prefix_beam_search(frames[:, :count].numpy(), automaton, width, width, search.blank_penalty)
        weight = self.model.config.decoder.weight
        return rescore(self.model.decoder, weight, frames[:, count:].to(self.device), proposed)[: search.nbest]


@dataclasses.dataclass(frozen=True)
class Transcriber:
    """A recogniser with its options chosen."""

    recogniser: Recogniser
    head: str
    search: Search
    automaton: Automaton

    def __call__(self, waveforms: Iterable[np.ndarray]) -> Iterator[Transcription]:
        return (result for group in _groups(waveforms) for result in self.group(group))

    def group(self, waveforms: list[np.ndarray], shared: _Features | None = None) -> Iterator[Transcription]:
        recogniser, model = self.recogniser, self.recogniser.model
        frames = recogniser._frames(waveforms, self.head, shared)
        for waveform, found in zip(
            waveforms, recogniser._search(frames, self.head, self.search, self.automaton), strict=True
        ):
            best, *others = (transcription(hypothesis, model, len(waveform) / SAMPLE_RATE) for hypothesis in found)
            yield dataclasses.replace(best, alternatives=tuple(others))


def transcribe_with_all(
    transcribers: Sequence[Transcriber], waveforms: Iterable[np.ndarray]
) -> Iterator[tuple[Transcription, ...]]:
    """Each waveform's transcription by each model. They must be on one device; features are computed once for all."""
    for group in _groups(waveforms):
        shared: _Features = {}
        yield from zip(*(list(transcriber.group(group, shared)) for transcriber in transcribers), strict=True)


def transcribe_each(
    transcriber: Transcriber, items: Iterable[Item], load: Callable[[Item], np.ndarray]
) -> Iterator[tuple[Item, Transcription | AudioError]]:
    """Each item in order, with its transcription or with the reason why it could not be read."""
    waiting: deque[tuple[Item, AudioError | None]] = deque()

    def waveforms() -> Iterator[np.ndarray]:
        for item in items:
            try:
                waveform = load(item)
                waiting.append((item, None))
            except AudioError as error:
                waveform = np.zeros(0, np.float32)
                waiting.append((item, error))
            yield waveform

    for result in transcriber(waveforms()):
        item, failure = waiting.popleft()
        yield item, failure or result


def _waveform(audio: object) -> np.ndarray:
    return read_audio(Path(audio)) if isinstance(audio, str | os.PathLike) else as_waveform(np.asarray(audio))


def _groups(waveforms: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
    group, samples = [], 0
    for waveform in waveforms:
        group.append(waveform)
        samples += len(waveform)
        if samples >= _GROUP_SECONDS * SAMPLE_RATE:
            yield group
            group, samples = [], 0
    if group:
        yield group


def _batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Positions in `lengths`, longest first, in batches whose padded size is within `budget` where it can be."""
    order = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    start = 0
    while start < len(order):
        size = max(1, budget // lengths[order[start]])
        yield order[start : start + size]
        start += size
