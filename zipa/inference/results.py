"""What the recogniser returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from zipa.audio.cues import Cues
from zipa.formats.tiers import Interval, stretches
from zipa.formats.timed import Document, Phone
from zipa.inference import speech_marks
from zipa.inference.boundaries import with_boundaries
from zipa.inference.transcriber import Searched, Transcriber
from zipa.inference.voting import voted

PAUSE_SECONDS = 0.2


class Origin(NamedTuple):
    """Where a result's audio came from."""

    path: Path | None = None
    channel: int | None = None


class Result(ABC):
    """Phones with times, which can be written in any of the formats."""

    @abstractmethod
    def document(self) -> Document: ...

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.TextGrid`, `.eaf`, `.ctm`, `.tsv` or `.json` file. One that is there already is replaced."""
        self.document().save(path)

    def as_text(self, form: str) -> str:
        """What a `textgrid`, `eaf`, `ctm`, `tsv` or `json` file would hold."""
        return self.document().file_text(form.lower())


@dataclass(frozen=True)
class Transcription(Result):
    text: str
    token_ids: list[int]
    """As the search gave them, with any that stand for no sound. After a vote, the first model's."""
    score: float
    seconds: float
    """The length of the recording."""
    alternatives: tuple["Transcription", ...]
    """The rest of the n-best list, best first."""
    _marked: Callable[[], list[Phone]] = field(repr=False, compare=False)
    """Gives the phones, each lasting only the frame or two with which the model marked it."""
    _cues: Cues = field(repr=False, compare=False)
    _origin: Origin = field(repr=False, compare=False)

    @classmethod
    def of(cls, transcribers: Sequence[Transcriber], searched: Searched, origin: Origin) -> "Transcription":
        """Several models vote."""
        detokenisers = [transcriber.detokeniser for transcriber in transcribers]
        best, *others = searched.by_model[0]
        marked: Callable[[], list[Phone]]
        if len(transcribers) > 1:
            phones = voted([own.phones(found[0]) for own, found in zip(detokenisers, searched.by_model, strict=True)])
            text, marked, others = "".join(phone.ipa for phone in phones), partial(list, phones), []
        else:
            text, marked = detokenisers[0].text(best), partial(detokenisers[0].phones, best)
        alternatives = tuple(cls.of(transcribers, searched._replace(by_model=[[other]]), origin) for other in others)
        token_ids = best.token_ids.tolist()
        return cls(text, token_ids, best.score, searched.seconds, alternatives, marked, searched.cues, origin)

    @cached_property
    def phones(self) -> list[Phone]:
        placed = with_boundaries(self._marked(), self._cues, self.seconds)
        return speech_marks.discounted(placed, self._cues.speech)

    @cached_property
    def notes(self) -> list[Interval]:
        """The stretches that have speech but no phones, or phones but no speech."""
        speech = self._cues.speech
        marks = [*speech_marks.untranscribed(self.phones, speech), *speech_marks.outside_speech(self.phones, speech)]
        return sorted(marks)

    def document(self) -> Document:
        runs = stretches([Interval(phone.start, phone.end, phone.ipa) for phone in self.phones], PAUSE_SECONDS)
        phrases = [Interval(run[0].start, run[-1].end, "".join(phone.label for phone in run)) for run in runs]
        tiers = {"ipa": phrases} | ({"notes": self.notes} if self.notes else {})
        return Document(self._origin.path, self.seconds, self.phones, tiers, self._facts(), self._origin.channel)

    def _facts(self) -> dict[str, Any]:
        others = [other._facts() | {"phones": list(map(Phone.as_json, other.phones))} for other in self.alternatives]
        return {"text": self.text, "token_ids": self.token_ids, "score": self.score, "alternatives": others}


@dataclass(frozen=True)
class Alignment(Result):
    phones: list[Phone]
    words: list[Interval]
    misfits: list[Interval]
    """The stretches where the transcript is not what the model hears. Times within them mean little."""
    seconds: float
    _origin: Origin = field(repr=False, compare=False)

    @property
    def text(self) -> str:
        return "".join(phone.ipa for phone in self.phones)

    @property
    def fits(self) -> bool:
        return not self.misfits

    def document(self) -> Document:
        tiers = {"words": self.words} | ({"misfits": self.misfits} if self.misfits else {})
        facts = {"text": self.text, "fits": self.fits}
        return Document(self._origin.path, self.seconds, self.phones, tiers, facts, self._origin.channel)
