"""The Python interface to a model."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import AUDIO_FILES, AudioInput
from zipa.backends.base import Backend
from zipa.errors import AudioError, unknown
from zipa.files import find_files
from zipa.inference.ctc_output import ctc_output
from zipa.inference.pipeline import Request
from zipa.inference.results import Alignment, Origin, Transcription
from zipa.inference.transcriber import Transcriber, search_each
from zipa.inference.words import words_of
from zipa.ipa.notation import Notation
from zipa.search.inventory import inventory_phones, read_inventory
from zipa.search.options import DecodeOptions, Head

type AnyPath = str | os.PathLike[str]
type Audio = AnyPath | bytes | np.ndarray
"""A file, its contents, or samples."""
type Several = list[Audio] | list[str] | list[Path] | list[np.ndarray] | tuple[Audio, ...]
type Outcome = Transcription | AudioError

_TRANSCRIBERS_KEPT = 4


class SearchArguments(TypedDict, total=False):
    """`DecodeOptions` explains them. An inventory can also be a file."""

    method: str | None
    beam_size: int
    blank_penalty: float
    nbest: int
    inventory: AnyPath | Iterable[str] | None
    head: Head | None


class Arguments(SearchArguments, total=False):
    rate: int
    """The sample rate of arrays."""
    channel: int | None
    """Counted from 1. By default all are mixed."""


def decode_options(**arguments: Unpack[SearchArguments]) -> DecodeOptions:
    phones = arguments.get("inventory")
    if isinstance(phones, str | os.PathLike):
        phones = read_inventory(Path(phones))
    fields: dict[str, Any] = {**arguments, "inventory": None if phones is None else inventory_phones(phones)}
    return DecodeOptions(**fields)


class Recogniser:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.tokens, self.device = backend, backend.tokens, backend.device
        self._transcriber = lru_cache(_TRANSCRIBERS_KEPT)(partial(Transcriber, backend))

    @overload
    def transcribe(
        self, audio: Audio, *, errors: Literal["raise"] = "raise", **arguments: Unpack[Arguments]
    ) -> Transcription: ...
    @overload
    def transcribe(self, audio: Audio, *, errors: Literal["keep"], **arguments: Unpack[Arguments]) -> Outcome: ...
    @overload
    def transcribe(
        self, audio: Several, *, errors: Literal["raise"] = "raise", **arguments: Unpack[Arguments]
    ) -> list[Transcription]: ...
    @overload
    def transcribe(
        self, audio: Several, *, errors: Literal["keep"], **arguments: Unpack[Arguments]
    ) -> list[Outcome]: ...
    def transcribe(self, audio: Audio | Several, *, errors: str = "raise", **arguments: Unpack[Arguments]) -> object:
        """One recording gives a `Transcription`, a list gives a list of them, and a folder a dict of them by path.

        A list or a folder is run in batches. With `errors="keep"`, a recording that cannot be read has its
        `AudioError` in place of a result.
        """
        if errors not in ("raise", "keep"):
            raise unknown("choice of errors", errors, ("raise", "keep"))
        if isinstance(audio, list | tuple):
            return self._transcribe_all(audio, errors, arguments)
        if isinstance(audio, str | os.PathLike) and Path(audio).is_dir():
            paths = find_files(Path(audio), AUDIO_FILES)
            return dict(zip(paths, self._transcribe_all(paths, errors, arguments), strict=True))
        return self._transcribe_all([audio], errors, arguments)[0]

    def log_probs(self, audio: Audio, *, rate: int = SAMPLE_RATE, channel: int | None = None) -> np.ndarray:
        """The CTC head's output, (frames, tokens)."""
        return ctc_output(self.backend, _audio_input(audio, rate, channel)).log_probs

    def align(
        self,
        audio: Audio,
        transcript: str,
        language: str | None = None,
        *,
        rate: int = SAMPLE_RATE,
        channel: int | None = None,
        g2p: Sequence[str] = (),
        notation: Sequence[str] = (),
        ipa: bool = False,
    ) -> Alignment:
        """Find when each word and phone was said. The transcript is IPA, or with a `language` ordinary text.

        `g2p`, `notation` and `ipa` are as the options of `zipa align`.
        """
        from zipa.inference.alignment import align  # transcribing does not wait for numba to load

        words = words_of(transcript, language, g2p, Notation.of(notation), ipa)
        return align(self.backend, _audio_input(audio, rate, channel), words)

    def _transcribe_all(self, audio: Sequence[Audio], errors: str, arguments: Arguments) -> list[Outcome]:
        rate, channel = arguments.pop("rate", SAMPLE_RATE), arguments.pop("channel", None)
        transcribers = [self._transcriber(decode_options(**arguments))]  # type: ignore[misc]
        inputs = (_audio_input(each, rate, channel) for each in audio)
        requests = (Request(Origin(each.path, channel), each.blocks()) for each in inputs)
        outcomes: list[Outcome] = []
        for origin, searched in search_each(transcribers, requests, with_cues=True):
            if not isinstance(searched, AudioError):
                outcomes.append(Transcription.of(transcribers, searched, origin))
            elif errors == "keep":
                outcomes.append(searched)
            else:
                raise searched
        return outcomes


def _audio_input(audio: object, rate: int, channel: int | None) -> AudioInput:
    if isinstance(audio, bytes | bytearray | memoryview):
        return AudioInput(bytes(audio), channel)
    return AudioInput(Path(audio) if isinstance(audio, str | os.PathLike) else np.asarray(audio), channel, rate=rate)
