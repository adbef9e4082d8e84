"""The one reader of transcripts. It gives the words as typed, what is said for each, and what is not speech."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from zipa.errors import LabelError, ZipaError, some
from zipa.ipa.field_marks import as_ipa
from zipa.ipa.notation import GUESSED, Notation
from zipa.ipa.notes import Note, split_notes
from zipa.ipa.symbols import LETTERS, MARKS

_QUOTED = re.compile(r"(?<!\S)‘([^‘]{1,2000}?)’(?![^\s.,;:!?])")
_SIGN_OF_SPELLING = re.compile(r"^\W*[A-Z][a-z]|[cgpstw]h|ck|qu|ng|igh|ee|oo")
_ONLY_IN_IPA = frozenset(c for c in (*LETTERS, *MARKS, "ˈ") if not c.isascii() and not "\u0300" <= c <= "\u036f") - set(
    "çøæœð"
)
_LEAST_SHARE_OF_SIGNS, _MOST_SHARE_OF_IPA = 0.12, 0.02


class Word(NamedTuple):
    written: str
    spoken: str
    """IPA, or in ordinary text the same as `written`."""


class Transcript(NamedTuple):
    words: list[Word]
    notes: list[Note]
    changes: Counter[str]

    @property
    def spoken(self) -> str:
        return " ".join(word.spoken for word in self.words if word.spoken)

    def complete(self) -> "Transcript":
        """Raises `LabelError` if some speech has not been written down, so that a model could not learn from it."""
        if missing := [note.written for note in self.notes if note.is_speech]:
            raise LabelError("untranscribed speech", some(missing))
        return self


def read_ipa(text: str, notation: Notation = GUESSED) -> Transcript:
    """Anything that is still not IPA is left in the words, for the normaliser to report."""
    changes: Counter[str] = Counter()
    words, notes = _sorted(split_notes(_QUOTED.sub(r"“\1”", text), True, notation, changes), changes)
    spoken = []
    for word in words:
        ipa, own_changes = as_ipa(word, notation)
        changes.update(own_changes)
        spoken.append(Word(word, ipa))
    return Transcript(spoken, notes, changes)


def read_orthography(text: str, language: str, notation: Notation = GUESSED) -> Transcript:
    """`pau` and `sil` are words in many languages, so they are taken for markers only in English."""
    changes: Counter[str] = Counter()
    if language == "eng" and notation.markers is None:
        notation = replace(notation, markers="notes")
    words, notes = _sorted(split_notes(text, False, notation, changes), changes)
    return Transcript([Word(word, word) for word in words], notes, changes)


def read_phone(written: str) -> str:
    """One item of an inventory or a dictionary, where a mark that stands alone can only be a sound."""
    return as_ipa("ʔ" if written in ("'", "’") else written, Notation(question="glottal", exclamation="click"))[0]


def refuse_spelling(texts: Iterable[str], advice: str) -> None:
    """For transcripts that nobody has said are IPA. Most of the alphabet is IPA too, so spelling could pass for it."""
    words = [word.written for text in texts for word in read_ipa(text).words]
    signs = [word for word in words if _SIGN_OF_SPELLING.search(word)]
    in_ipa = sum(not _ONLY_IN_IPA.isdisjoint(word) for word in words)
    is_evident = len(set(signs)) > 1 or any(not word.islower() for word in signs)
    if is_evident and len(signs) >= _LEAST_SHARE_OF_SIGNS * len(words) and in_ipa <= _MOST_SHARE_OF_IPA * len(words):
        raise ZipaError(f"words such as {some(list(dict.fromkeys(signs))[:3])} look like spelling, not IPA; {advice}")


def _sorted(items: list[str | Note], changes: Counter[str]) -> tuple[list[str], list[Note]]:
    notes = [item for item in items if isinstance(item, Note)]
    changes.update(f"note {note.written[:30]}" for note in notes)
    return [item for item in items if isinstance(item, str)], notes
