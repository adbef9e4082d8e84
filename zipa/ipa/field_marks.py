"""From a word as field linguists type it to IPA."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from zipa.ipa.notation import Notation, guess
from zipa.ipa.symbols import CAN_BE_EJECTIVE, MARKS, VOWELS

_AMERICANIST = {
    "č": "t͡ʃ", "ǰ": "d͡ʒ", "ǯ": "d͡ʒ", "š": "ʃ", "ž": "ʒ", "ñ": "ɲ", "ň": "ɲ", "ł": "ɬ", "ƛ": "t͡ɬ", "λ": "d͡ɮ",
    "ȼ": "t͡s", "¢": "t͡s", "ṭ": "ʈ", "ḍ": "ɖ", "ṇ": "ɳ", "ṣ": "ʂ", "ẓ": "ʐ", "ḷ": "ɭ", "ṛ": "ɽ", "ḥ": "ħ", "x̣": "χ",
    "ḳ": "q", "ṅ": "ŋ", "ʾ": "ʔ", "ʿ": "ʕ", "ʻ": "ʔ", "ꞌ": "ʔ", "·": "ː", "ꞏ": "ː", "\u0328": "\u0303", "\u0313": "ʼ",
}  # fmt: skip
_ALSO_IPA = {"y": "j", "c": "t͡s", "j": "d͡ʒ", "ü": "y", "ö": "ø", "ï": "ɨ"}
"""Americanist letters that have another value in the IPA."""
_CHAO = str.maketrans("12345", "˩˨˧˦˥")
PUNCTUATION = ',;!?"“”„«»‹›…–—¿¡*()<>{}'
MORPHEME_MARKS = "-‐‑=~+_#∅Ø"
_APOSTROPHES = "'’‘`´"

_LETTER = r"[^\W\d_]"
_VOWEL = f"[{VOWELS}][{MARKS}:]{{0,8}}"


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    replacement: str | Callable[[re.Match[str]], str]
    heading: str


@lru_cache(maxsize=1 << 16)
def as_ipa(word: str, notation: Notation) -> tuple[str, Counter[str]]:
    """The word, and what was changed in it. Respelling is left to the normaliser."""
    changes: Counter[str] = Counter()
    text = decomposed = unicodedata.normalize("NFD", word)
    for pattern, replacement, heading in _rules(notation):
        text, count = pattern.subn(replacement, text)
        if count:
            changes[heading] += count
    return word if text == decomposed else text, changes


def characters_read() -> set[str]:
    """A word with none of these is left as it is, under the default notation."""
    marks = {unicodedata.normalize("NFD", letter)[-1] for letter in _AMERICANIST} - set(MARKS)
    capitals = {character for character in map(chr, range(0x250)) if character.isupper()}
    return {
        *(x for x in _AMERICANIST if len(x) == 1),
        *marks,
        *capitals,
        *PUNCTUATION,
        *MORPHEME_MARKS,
        *_APOSTROPHES,
        *"12345[]|",
    }


def decomposed_letters() -> list[str]:
    """The Americanist letters that are an IPA letter with an IPA mark."""
    spelt = (unicodedata.normalize("NFD", letter) for letter in _AMERICANIST)
    return [letter for letter in spelt if len(letter) > 1 and letter[-1] in MARKS]


@lru_cache
def _rules(notation: Notation) -> list[_Rule]:
    """In order."""
    rules: list[_Rule] = []

    def add(pattern: str, replacement: str | Callable[[re.Match[str]], str], what: str, setting: str = "") -> None:
        is_guess = setting and getattr(notation, setting) is None
        rules.append(_Rule(re.compile(pattern), replacement, guess(what, setting) if is_guess else what))

    add(r"^(\W*)([A-Z])(?=[^A-Z]*$)(?=.*[a-zɐ-ʯ])", lambda match: match[1] + match[2].lower(), "capital letter")
    letters = _AMERICANIST | (_ALSO_IPA if notation.letters == "americanist" else {})
    table = {unicodedata.normalize("NFD", letter): ipa for letter, ipa in letters.items()}
    either = "|".join(sorted(table, key=len, reverse=True))
    add(
        f"(?:{either})(?!\u0327)",
        lambda match: table[match[0]],
        "Americanist letter, with y, c and j as in the IPA"
        if notation.letters != "americanist"
        else "Americanist letter",
        "letters",
    )

    if notation.brackets == "speech":
        add(r"^\(([^()]*)\)$", r"\1", "punctuation")
    if notation.optional == "drop":
        add(r"\([^()]{0,200}\)", "", "optional sound left out")
    else:
        add(r"\(([^()]{1,200})\)", r"\1", "optional sound kept", "optional")
    add(f"[{MORPHEME_MARKS}]", "", "morpheme mark")

    if notation.digits == "drop":
        add(r"\d", "", "digit left out")
    else:
        after_a_sound = rf"(?<=[^\s\d{PUNCTUATION}.:/\[])"
        add(
            after_a_sound + r"[1-5]{1,4}(?!\d)",
            lambda match: match[0].translate(_CHAO),
            "digits read as Chao tones",
            "digits",
        )

    if notation.question != "punctuation":
        add(r"\?" if notation.question else rf"\?(?={_LETTER})", "ʔ", "? read as ʔ", "question")
    add(rf"(?<={_LETTER}|[{MARKS}])\?", "", "? read as punctuation", "question")
    if notation.exclamation != "punctuation":
        add("!" if notation.exclamation else f"!(?={_LETTER})", "ǃ", "! read as a click", "exclamation")
    if notation.bar == "click":
        add(r"\|\|", "ǁ", "|| read as a click")
        add(r"\|", "ǀ", "| read as a click")
    else:
        add(rf"\|+(?={_LETTER})", "", "| within a word read as a boundary", "bar")

    add(f"(?<=[{CAN_BE_EJECTIVE}])[{_APOSTROPHES}]", "ʼ", "apostrophe read as an ejective")
    if notation.apostrophe == "glottal":
        add(f"[{_APOSTROPHES}]", "ʔ", "apostrophe read as ʔ")
    elif notation.apostrophe is None:
        add(f"({_VOWEL})[{_APOSTROPHES}](?=[{VOWELS}]|\\W*$)", r"\1ʔ", "apostrophe read as ʔ", "apostrophe")
        add(f"^[{_APOSTROPHES}](?=[{VOWELS}])", "ʔ", "apostrophe read as ʔ", "apostrophe")
    add("(?<![mnŋɲlrwj])’|['‘`´]", "ˈ", "apostrophe read as stress", "apostrophe")
    add(f"[{PUNCTUATION}]", "", "punctuation")
    return rules
