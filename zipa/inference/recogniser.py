"""The one way from audio to phones. Validation, decoding, pseudo-labelling, transcribing and aligning all use it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.cues import Cues
from zipa.audio.read import AUDIO_FILES, Recording
from zipa.errors import AudioError, ZipaError, unknown
from zipa.files import find_files
from zipa.inference.engine import Engine
from zipa.inference.hearing import Advance, hear
from zipa.inference.result import Transcription
from zipa.inference.transcriber import Transcriber, transcribe_with_all
from zipa.inference.voting import voted
from zipa.models.device import keep_freed_memory
from zipa.search.hypothesis import Search
from zipa.search.inventory import read_inventory

if TYPE_CHECKING:
    from zipa.inference.alignment import Alignment

Audio = str | os.PathLike[str] | bytes | np.ndarray
"""A file, its contents, or samples."""
Item = TypeVar("Item")


class Recogniser:
    def __init__(self, engine: Engine) -> None:
        keep_freed_memory()
        self.engine, self.tokens, self.device = engine, engine.tokens, engine.device

    def transcribe(
        self,
        audio: Audio | Sequence[Audio],
        *,
        rate: int = SAMPLE_RATE,
        channel: int | None = None,
        errors: Literal["raise", "keep"] = "raise",
        **options: Any,
    ) -> Any:
        """One recording gives a `Transcription`, a list gives a list of them, and a folder a dict of them by path.

        Args:
            audio: A list or a folder is run in batches.
            rate: The sample rate of arrays.
            channel: Counted from 1. By default all are averaged.
            errors: With `keep`, a recording that cannot be read has its `AudioError` in place of a result.
            options: Those of `transcriber`.
        """
        if errors not in ("raise", "keep"):
            raise unknown("choice of errors", errors, ("raise", "keep"))
        is_folder = isinstance(audio, str | os.PathLike) and Path(audio).is_dir()
        is_list = isinstance(audio, list | tuple)
        inputs: Any = find_files(Path(audio), AUDIO_FILES) if is_folder else audio if is_list else [audio]  # type: ignore[arg-type]
        results = []
        for _, result in transcribe_each([self.transcriber(**options)], inputs, lambda x: _recording(x, rate, channel)):
            if isinstance(result, AudioError) and errors == "raise":
                raise result
            results.append(result)
        return dict(zip(inputs, results, strict=True)) if is_folder else results if is_list else results[0]

    def log_probs(self, audio: Audio, *, rate: int = SAMPLE_RATE, channel: int | None = None) -> np.ndarray:
        """The CTC head's output, (frames, tokens)."""
        return self.listen(_recording(audio, rate, channel))[0]

    def align(
        self,
        audio: Audio,
        transcript: str,
        language: str | None = None,
        *,
        rate: int = SAMPLE_RATE,
        channel: int | None = None,
    ) -> "Alignment":
        """Find when each word and phone was said. The transcript is IPA, or with a `language` ordinary text."""
        from zipa.inference.alignment import align, words_of

        return align(self, _recording(audio, rate, channel), words_of(transcript, language))

    def listen(self, recording: Recording, advance: Advance | None = None) -> tuple[np.ndarray, Cues, int]:
        """A whole recording's CTC log probabilities, its cues, and its number of samples."""
        frames, cues, samples = [np.zeros((0, len(self.tokens)), np.float32)], [], 0
        size = self.engine.timing.frame_samples
        for group in hear([(self.engine, self._choose_head("ctc"))], [recording], advance):
            for heard in group:
                if isinstance(heard, AudioError):
                    raise heard
                frames += [x[heard.piece.own(size)].numpy() for x in heard.frames]
                cues.append(heard.cues)
                samples = heard.piece.end
        return np.concatenate(frames), Cues(*np.concatenate(cues).T), samples

    def transcriber(
        self,
        method: str = "greedy",
        beam_size: int = 4,
        blank_penalty: float = 0.0,
        nbest: int = 1,
        inventory: str | os.PathLike[str] | Iterable[str] | None = None,
        head: str | None = None,
    ) -> Transcriber:
        """Check and fix the options of a search.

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
        search, phones = Search(method, beam_size, blank_penalty, nbest), None
        if inventory is not None:
            phones = read_inventory(Path(inventory)) if isinstance(inventory, str | os.PathLike) else list(inventory)
            search = Search("beam", max(beam_size, 2), blank_penalty, nbest)
        return Transcriber(self.engine, self._choose_head(head), search, phones)

    def _choose_head(self, wanted: str | None) -> str:
        if wanted not in (None, *(names := ("transducer", "joint", "ctc"))):
            raise unknown("head", str(wanted), names)
        if wanted and wanted not in self.engine.heads:
            raise ZipaError(f"this needs a model with a {wanted} head, and this one has none")
        return wanted or self.engine.heads[0]


def transcribe_each(
    transcribers: Sequence[Transcriber],
    items: Iterable[Item],
    load: Callable[[Item], Recording | np.ndarray],
    advance: Advance | None = None,
) -> Iterator[tuple[Item, Transcription | AudioError]]:
    """Each item in order, with its transcription or with the reason why it could not be read. Several models vote."""
    waiting: deque[tuple[Item, AudioError | None]] = deque()

    def recordings() -> Iterator[Recording]:
        for item in items:
            try:
                audio = load(item)
                waiting.append((item, None))
            except AudioError as error:
                audio = np.zeros(0, np.float32)
                waiting.append((item, error))
            yield audio if isinstance(audio, Recording) else Recording(audio)

    for results in transcribe_with_all(transcribers, recordings(), advance):
        item, failure = waiting.popleft()
        yield item, failure or (results if isinstance(results, AudioError) else voted(results))


def _recording(audio: object, rate: int, channel: int | None) -> Recording:
    if isinstance(audio, bytes | bytearray | memoryview):
        return Recording(bytes(audio), channel)
    return Recording(Path(audio) if isinstance(audio, str | os.PathLike) else np.asarray(audio), channel, rate=rate)
