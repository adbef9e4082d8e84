"""What a corpus reader is given, and what it gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from zipa.data.provenance import Source
from zipa.data.spans import Span
from zipa.errors import LabelError, ZipaError, some
from zipa.ipa.notation import GUESSED, Notation


@dataclass(frozen=True)
class Hints:
    """What a user can say about a corpus that its files do not."""

    language: str | None = None
    ipa: bool = False
    """The transcripts are IPA already."""
    tiers: tuple[str, ...] = ()
    run_commands: bool = False
    """A Kaldi folder's `wav.scp`, or a Lhotse manifest, may run shell commands."""
    ignored: tuple[Path, ...] = ()
    """Folders not to search: those that the command writes to."""
    notation: Notation = GUESSED

    def language_or(self, found: str | None, origin: object, ipa: bool = False) -> str:
        """The language in the files, or else the user's. Only IPA can do without one."""
        if not (found or self.language or self.ipa or ipa):
            raise ZipaError(f"{origin} names no language; pass --language, or --ipa if its transcripts are IPA")
        return found or self.language or ""


@dataclass(frozen=True)
class Deferred:
    """Audio that takes more than decoding a file. `load` is sent to a worker process, and `key` identifies it."""

    key: str
    load: Callable[[], np.ndarray] = field(compare=False, repr=False)
    origins: tuple[Span, ...] = ()
    """The recordings that it is a stretch of."""


Audio = Path | bytes | Deferred
"""`bytes` are the contents of an audio file."""


@dataclass(frozen=True)
class Utterance:
    id: str
    split: str
    language: str
    audio: Audio
    text: str = ""
    """In the language's own spelling."""
    ipa: str | None = None
    """If there is none, it is made from `text`."""
    speaker: str | None = None
    span: tuple[float, float] | None = None
    """The start and end in `audio`, in seconds."""


@dataclass(frozen=True)
class Dropped:
    """An item of the corpus that cannot be used, for the report."""

    id: str
    language: str
    reason: str
    detail: str = ""
    speech: Utterance | None = None
    """Where only its text is unusable: the utterance without it."""


def untranscribed(speech: Utterance, reason: str) -> Dropped:
    """Speech whose text, if it has any, cannot be trusted. It can still go into a pool."""
    return Dropped(speech.id, speech.language, reason, speech.text[:60], replace(speech, text="", ipa=""))


Items = Iterator[Utterance | Dropped]


@dataclass(frozen=True)
class Corpus:
    sources: list[Source]
    items: Iterable[Utterance | Dropped]
    """Utterances from one recording come together, so that it is decoded once."""
    places: Sequence[Path] = ()
    """Files and folders that it reads, if they can lie outside its own folder."""
    languages: Sequence[str] = ()
    """Those whose text will need G2P, where that is known before the items are read."""
    is_own: bool = False
    """A user's corpus, whose IPA may have notes and field marks. A public corpus's IPA is taken as it is."""


@contextmanager
def dropping(name: str, language: str) -> Iterator[list[Utterance | Dropped]]:
    """Collect one item's utterances in a list. If the block raises `LabelError`, the list says so instead."""
    items: list[Utterance | Dropped] = []
    try:
        yield items
    except LabelError as error:
        items[:] = [Dropped(name, language, error.reason, error.detail)]


def required[T](found: Iterable[T], what: str, root: Path) -> list[T]:
    """`found` as a list. If that is empty, the message says what `root` holds instead."""
    if listed := list(found):
        return listed
    contents = sorted(path.name for path in root.iterdir()) if root.is_dir() else []
    raise ZipaError(f"found no {what} in {root}" + (f", which holds {some(contents, 6)}" if contents else ""))
