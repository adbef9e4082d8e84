"""What a corpus reader is given, and what it gives."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from zipa.data.provenance import Source
from zipa.errors import LabelError, ZipaError, some

T = TypeVar("T")
_SPEAKERS_TO_SPLIT_BY = 20


@dataclass(frozen=True)
class Hints:
    """What a user can say about a corpus that its files do not."""

    language: str | None = None
    ipa: bool = False
    """The transcripts are IPA already."""
    tiers: tuple[str, ...] = ()
    run_commands: bool = False
    """A Kaldi folder's `wav.scp` may run shell commands."""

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


Items = Iterator[Utterance | Dropped]


@dataclass(frozen=True)
class Corpus:
    sources: list[Source]
    items: Iterable[Utterance | Dropped]
    """Utterances from one recording come together, so that it is decoded once."""


@contextmanager
def dropping(name: str, language: str) -> Iterator[list[Utterance | Dropped]]:
    """Collect one item's utterances in a list. If the block raises `LabelError`, the list says so instead."""
    items: list[Utterance | Dropped] = []
    try:
        yield items
    except LabelError as error:
        items[:] = [Dropped(name, language, error.reason, error.detail)]


def required(found: Iterable[T], what: str, root: Path) -> list[T]:
    """`found` as a list. If that is empty, the message says what `root` holds instead."""
    if listed := list(found):
        return listed
    contents = sorted(path.name for path in root.iterdir()) if root.is_dir() else []
    raise ZipaError(f"found no {what} in {root}" + (f", which holds {some(contents, 6)}" if contents else ""))


def split_for(key: str) -> str:
    """Put a tenth of all keys in `test` and a twentieth in `dev`. A key's split never depends on the other keys."""
    percentile = int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) % 100
    return "test" if percentile < 10 else "dev" if percentile < 15 else "train"


def split_named(name: str) -> str | None:
    """The split that a file or folder name stands for, if any."""
    words = re.split("[^a-z]+", name.lower())
    kinds = {
        "test": "test|testing|eval",
        "dev": "dev|devel|development|val|valid|validation",
        "train": "train|training",
    }
    return next((split for split, names in kinds.items() if set(words) & set(names.split("|"))), None)


def with_held_out(items: Iterable[Utterance | Dropped]) -> Items:
    """If all of a corpus is `train`, divide it: by speaker where there are enough of them, else by utterance.

    If it has splits of its own, keep their audio out of training: many corpora also have a list of everything.
    """
    items = list(items)
    utterances = [item for item in items if isinstance(item, Utterance)]
    divide = all(utterance.split == "train" for utterance in utterances)
    by_speaker = len({utterance.speaker for utterance in utterances}) >= _SPEAKERS_TO_SPLIT_BY
    held_out = {(utterance.audio, utterance.span) for utterance in utterances if utterance.split != "train"}
    for item in items:
        if isinstance(item, Utterance) and item.split == "train" and (item.audio, item.span) in held_out:
            item = Dropped(item.id, item.language, "also in a held-out set")
        if divide and isinstance(item, Utterance):
            item = replace(item, split=split_for((by_speaker and item.speaker) or item.id))
        yield item
