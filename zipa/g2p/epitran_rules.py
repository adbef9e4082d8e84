"""Epitran's tables and rules, applied without its `Epitran` class.

That class loads PanPhon's features, which conversion does not use. It takes a second, and fails where the system's
encoding is not UTF-8, as on Windows. Its loop over a word is also slower than one substitution.
"""

import csv
import importlib
import logging
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

import regex

from zipa.errors import ZipaError, unknown
from zipa.extras import package_data
from zipa.g2p.method import Pronunciation

_APOSTROPHES = "'’ʻ‘ʼ"
_MISSING_LETTERS = {
    "ful-Latn": {"ƭ": "t"},
    "mya-Mymr": {"း": "", "ှ": "\u0325"},
    "pbu-Arab": {"ے": "aj", "ږ": "ʐ", "ښ": "ʂ", "ذ": "z", "ظ": "z", "ض": "z", "ث": "s", "ۀ": "ə", "ئ": "əj", "ۍ": "əj"},
    "tgk-Cyrl": {"я": "jæ", "е\u0308": "jɔ", "ю": "ju", "э": "e", "и\u0304": "i"},
}
"""Common letters that a table lacks."""
_SAME_SIGN = str.maketrans({"ါ": "ာ", "္": "်"})
"""Burmese writes a tall form of one vowel, and stacks consonants instead of marking them as final."""
_TONE_LETTERS = re.compile("[˩˨˧˦˥]")


@cache
def epitran_tables() -> dict[str, Path]:
    """Epitran's own tables. English has none: it needs Flite, and without it gives empty words, not an error."""
    return {path.stem: path for path in sorted(package_data("epitran").glob("map/???-[A-Z]*.csv"))}


class Rules:
    """From a word in lower case to IPA, by one table and the rules that go before and after it."""

    def __init__(self, code: str) -> None:
        epitran = _import_epitran()
        self._is_hangul = code.endswith("Hang")
        self._table = _MISSING_LETTERS.get(code, {}) | _read_table(epitran_tables()[code])
        self._spellings = re.compile("|".join(sorted(self._table, key=len, reverse=True)))
        self._before = epitran.ppprocessor.PrePostProcessor(code, "pre", False)
        self._after = epitran.ppprocessor.PrePostProcessor(code, "post", False)
        unread_marks = epitran.stripdiacritics.StripDiacritics(code).diacritics
        self._stripped = {ord(mark): None for mark in unread_marks if len(mark) == 1}
        # In some languages an apostrophe is part of a letter. In the others it has no sound.
        self._apostrophe = next((mark for mark in _APOSTROPHES if mark in "".join(self._table)), "")

    def __call__(self, word: str) -> str:
        if self._is_hangul:  # its syllables have to be taken apart first
            from jamo import h2j, j2hcj

            word = j2hcj(h2j(word))
        word = word.translate(_SAME_SIGN)
        text = unicodedata.normalize("NFD", word.replace("'", self._apostrophe)).translate(self._stripped)
        text = self._spellings.sub(lambda match: self._table.get(match[0], match[0]), self._before.process(text))
        return unicodedata.normalize("NFC", self._after.process(text))


class Epitran:
    """Epitran's rules. A word goes to the first table that is for its script."""

    def __init__(self, codes: Sequence[str]) -> None:
        for code in codes:
            if code not in epitran_tables():
                raise unknown("Epitran table", code, epitran_tables())
        self._known: dict[str, str] = {}
        self.name = f"epitran:{'/'.join(codes)}@{_version()}"
        # Epitran passes unknown letters through, and Latin ones would then look like IPA.
        self._scripts = {code: regex.compile(rf"[\p{{scx={code[4:8]}}}\p{{M}}\p{{Lm}}']+") for code in codes}

    def __call__(self, words: Sequence[str]) -> dict[str, Pronunciation]:
        for word in set(map(str.lower, words)).difference(self._known):
            code = next((code for code, script in self._scripts.items() if script.fullmatch(word)), None)
            self._known[word] = rules_for(code)(word) if code else ""
        return {word: Pronunciation(ipa) for word in words if (ipa := self._known[word.lower()])}


@cache
def _version() -> str:
    return version("epitran")


@cache
def rules_for(code: str) -> Rules:
    return Rules(code)


def _read_table(path: Path) -> dict[str, str]:
    """Without tones, as Epitran gives it by default."""
    _, *rows = csv.reader(unicodedata.normalize("NFD", path.read_text("utf-8")).splitlines())
    if any(len(row) != 2 for row in rows):
        raise ZipaError(f"Epitran's table {path.stem} is damaged; choose another method with --g2p")
    return {spelling: _TONE_LETTERS.sub("", sounds) for spelling, sounds in rows}


def _import_epitran() -> ModuleType:
    """Importing it sets up the logging of the whole process, unless the root logger has a handler already."""
    root, placeholder = logging.getLogger(), logging.NullHandler()
    root.addHandler(placeholder)
    try:
        return importlib.import_module("epitran")
    finally:
        root.removeHandler(placeholder)
