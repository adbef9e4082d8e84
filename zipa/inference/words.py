"""The words and phones that are to be aligned."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zipa.console import log
from zipa.errors import LabelError, ZipaError, some
from zipa.files import read_text
from zipa.ipa.normalise import FULL, normalise, segment
from zipa.ipa.notation import GUESSED, Notation, change_lines, is_guess
from zipa.ipa.symbols import LETTERS, describe
from zipa.ipa.transcript import Transcript, read_ipa, read_orthography, refuse_spelling

_NAME_THE_LANGUAGE = "for ordinary text, name its language"


class Word(NamedTuple):
    written: str
    phones: list[str]


def transcript_in(transcript: str) -> str:
    """The contents of the file that it names, or else the words themselves."""
    if transcript.lower().endswith((".textgrid", ".eaf", ".doc", ".docx")):
        raise ZipaError(f"{transcript} is not plain text; save only its words, in a .txt file")
    # A mistyped file name could pass for IPA.
    is_a_name = re.search(r"\.(txt|lab|ipa|text|[ct]sv)$|^\S*\w[/\\]\w\S*$", transcript, re.I)
    return read_text(Path(transcript)) if is_a_name or os.path.exists(transcript) else transcript  # noqa: PTH110


def words_of(
    text: str, language: str | None = None, g2p: Sequence[str] = (), notation: Notation = GUESSED, is_ipa: bool = False
) -> list[Word]:
    """With a `language` or `g2p`, the text is in ordinary spelling. Notes and guesses are named in the log."""
    if (language or g2p) and not is_ipa:
        from zipa.ipa.languages import language_code

        code = language_code(language)
        transcript = read_orthography(text, code, notation)
        words = _converted(transcript, code, g2p)
    else:
        if not is_ipa:
            refuse_spelling([text], f"{_NAME_THE_LANGUAGE}; if it is IPA, pass --ipa")
        transcript = read_ipa(text, notation)
        words = [Word(written, _phones_of(written, ipa)) for written, ipa in transcript.words]
    _name_what_is_left_out(transcript, [word for word in words if not word.phones])
    if not (words := [word for word in words if word.phones]):
        raise ZipaError("the transcript has no words")
    return words


def _converted(transcript: Transcript, language: str, g2p: Sequence[str]) -> list[Word]:
    from zipa.g2p.choice import Converters
    from zipa.g2p.words import spoken_runs

    runs = spoken_runs(transcript.spoken)
    found = dict(zip(runs, Converters(g2p)[language].pronunciations(runs), strict=True))
    if failed := {run: error for run, error in found.items() if isinstance(error, LabelError)}:
        reason = next(iter(failed.values())).reason
        raise ZipaError(f"cannot pronounce {some(list(failed))} ({reason}); respell them, or name a --g2p")
    phones = {run: list(spoken.phones) for run, spoken in found.items() if not isinstance(spoken, LabelError)}
    return [Word(run, phones[run]) for run in runs]


def _phones_of(written: str, ipa: str) -> list[str]:
    text, _, foreign = normalise(ipa, FULL)
    if foreign:
        found = describe(next(iter(foreign)))
        raise ZipaError(f"'{written[:100]}' in the transcript is not IPA, for it has {found}; {_NAME_THE_LANGUAGE}")
    return [] if LETTERS.isdisjoint(text) else segment(text)


def _name_what_is_left_out(transcript: Transcript, without_phones: list[Word]) -> None:
    left_out = Counter(note.written for note in transcript.notes)
    left_out.update(word.written for word in without_phones if any(map(str.isalnum, word.written)))
    guesses = {heading: count for heading, count in transcript.changes.items() if is_guess(heading)}
    for line in change_lines(guesses | left_out, "not speech, and not aligned"):
        log.warning("zipa: %s", line)
