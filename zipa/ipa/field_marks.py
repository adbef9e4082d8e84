"""From a word as field linguists type it to IPA."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from zipa.ipa.notation import Notation, guess
from zipa.ipa.symbols import CAN_BE_EJECTIVE, MARKS, VOWELS

_AMERICANIST = {
    "č": "t͡ʃ", "ǰ": "d͡ʒ", "ǯ": "d͡ʒ", "š": "ʃ", "ž": "ʒ", "ñ": "ɲ", "ł": "ɬ", "ƛ": "t͡ɬ", "λ": "d͡ɮ",
    "ȼ": "t͡s", "¢": "t͡s", "ṭ": "ʈ", "ḍ": "ɖ", "ṇ": "ɳ", "ṣ": "ʂ", "ẓ": "ʐ", "ḷ": "ɭ", "ṛ": "ɽ", "ḥ": "ħ", "x̣": "χ",
    "ḳ": "q", "ṅ": "ŋ", "ʾ": "ʔ", "ʿ": "ʕ", "ʻ": "ʔ", "ꞌ": "ʔ", "·": "ː", "ꞏ": "ː", "\u0328": "\u0303", "\u0313": "ʼ",
}  # fmt: skip
_ALSO_IPA = {"y": "j", "c": "t͡s", "j": "d͡ʒ", "ü": "y", "ö": "ø", "ï": "ɨ", "ň": "ɲ"}
"""Americanist letters that have another value in the IPA."""
_CEDILLA = "\u0327"
_CHAO = str.maketrans("12345", "˩˨˧˦˥")
PUNCTUATION = ',;!?"“”„«»‹›…–—¿¡*()<>{}'
MORPHEME_MARKS = "-‐‑=~+_#∅Ø"
_APOSTROPHES = "'’‘`´"

_LETTER = r"[^\W\d_]"
_VOWEL = f"[{VOWELS}][{MARKS}:]{{0,8}}"


class _Rule(NamedTuple):
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]
    heading: str
    """Under which its changes are counted."""
    setting: str = ""
    """The one that decides, if the mark has another use."""


@lru_cache(maxsize=1 << 16)
def as_ipa(word: str, notation: Notation) -> tuple[str, Counter[str]]:
    """The word, and what was changed in it. Respelling is left to the normaliser."""
    changes: Counter[str] = Counter()
    text = decomposed = unicodedata.normalize("NFD", word)
    for pattern, rule in _rules(notation):
        text, count = pattern.subn(rule.replacement, text)
        if count:
            is_guess = rule.setting and getattr(notation, rule.setting) is None
            changes[guess(rule.heading, rule.setting) if is_guess else rule.heading] += count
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
def _rules(notation: Notation) -> list[tuple[re.Pattern[str], _Rule]]:
    kinds = _letters, _marks_of_structure, _digits, _letters_typed_as_punctuation, _apostrophes
    rules = [*(rule for kind in kinds for rule in kind(notation)), _Rule(f"[{PUNCTUATION}]", "", "punctuation")]
    return [(re.compile(rule.pattern), rule) for rule in rules]


def _letters(notation: Notation) -> Iterator[_Rule]:
    only_capital = r"^(\W*)([A-Z])(?=[^A-Z]*$)(?=.*[a-zɐ-ʯ])"
    yield _Rule(only_capital, lambda match: match[1] + match[2].lower(), "capital letter")
    if notation.letters != "ipa":
        letters = _AMERICANIST | (_ALSO_IPA if notation.letters == "americanist" else {})
        table = {unicodedata.normalize("NFD", letter): ipa for letter, ipa in letters.items()}
        either = "|".join(sorted(table, key=len, reverse=True))
        heading = "Americanist letter" + ("" if notation.letters else ", with y, c and j as in the IPA")
        yield _Rule(f"(?:{either})(?!{_CEDILLA})", lambda match: table[match[0]], heading, "letters")


def _marks_of_structure(notation: Notation) -> Iterator[_Rule]:
    if notation.brackets == "speech":
        yield _Rule(r"^\(([^()]*)\)$", r"\1", "punctuation")
    if notation.optional == "drop":
        yield _Rule(r"\([^()]{0,200}\)", "", "optional sound left out")
    else:
        yield _Rule(r"\(([^()]{1,200})\)", r"\1", "optional sound kept", "optional")
    yield _Rule(f"[{MORPHEME_MARKS}]", "", "morpheme mark")


def _digits(notation: Notation) -> Iterator[_Rule]:
    if notation.digits == "drop":
        yield _Rule(r"\d", "", "digit left out")
    else:
        after_a_sound = rf"(?<=[^\s\d{PUNCTUATION}./\[])[1-5]{{1,4}}(?!\d)"
        yield _Rule(after_a_sound, lambda match: match[0].translate(_CHAO), "digits read as Chao tones", "digits")


def _letters_typed_as_punctuation(notation: Notation) -> Iterator[_Rule]:
    if notation.question != "punctuation":
        yield _Rule(r"\?" if notation.question else rf"\?(?={_LETTER})", "ʔ", "? read as ʔ", "question")
    yield _Rule(rf"(?<={_LETTER}|[{MARKS}])\?", "", "? read as punctuation", "question")
    if notation.exclamation != "punctuation":
        yield _Rule("!" if notation.exclamation else f"!(?={_LETTER})", "ǃ", "! read as a click", "exclamation")
    if notation.bar == "click":
        yield _Rule(r"\|\|", "ǁ", "|| read as a click")
        yield _Rule(r"\|", "ǀ", "| read as a click")
    else:
        yield _Rule(rf"\|+(?={_LETTER})", "", "| within a word read as a boundary", "bar")


def _apostrophes(notation: Notation) -> Iterator[_Rule]:
    mark, as_glottal = f"[{_APOSTROPHES}]", "apostrophe read as ʔ"
    yield _Rule(f"(?<=[{CAN_BE_EJECTIVE}]){mark}", "ʼ", "apostrophe read as an ejective")
    if notation.apostrophe == "glottal":
        yield _Rule(mark, "ʔ", as_glottal)
    elif notation.apostrophe is None:
        yield _Rule(rf"({_VOWEL}){mark}(?=[{VOWELS}]|\W*$)", r"\1ʔ", as_glottal, "apostrophe")
        yield _Rule(f"^{mark}(?=[{VOWELS}])", "ʔ", as_glottal, "apostrophe")
    # After a sonorant, a curly one is left to the normaliser, as the mark of glottalisation.
    yield _Rule("(?<![mnŋɲlrwj])’|['‘`´]", "ˈ", "apostrophe read as stress", "apostrophe")
