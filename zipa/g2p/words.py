"""From written text to the words that are spoken."""

import re
import unicodedata

import regex

from zipa.errors import LabelError
from zipa.g2p.numbers import ampersand, expanded, spoken_number
from zipa.ipa.symbols import describe

UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
"""Scripts that are written without spaces between words."""
PUNCTUATION = '.,;:!?¡¿"()[]<>«»„“”…'
_WORD = regex.compile(r"[\p{L}\p{M}]+(?:'[\p{L}\p{M}]+)*|\d+")
_SPACED_LETTER = r"[\p{L}--\p{Han}--\p{Hiragana}--\p{Katakana}--\p{Thai}--\p{Lao}--\p{Khmer}--\p{Myanmar}]"
_NUMBER = regex.compile(
    rf"(?V1)[$€£]?(?:(?<!{_SPACED_LETTER}){_SPACED_LETTER}++)?\d(?:[.,:/٫٬']?(?:{_SPACED_LETTER}|\d))*+[%€]?"
)
_SYMBOL = regex.compile(r"(?V1)[[\p{S}\p{N}#%&*@§‰]--\d--[<>=~]]")
_APOSTROPHE = regex.compile(r"(?<=[\p{L}\d])[’‘`´](?=\p{L})|(?<=\p{Cyrillic})ʼ")
_INVISIBLE = regex.compile(r"[\u00ad\u200c-\u200f\u202a-\u202e\u2060\ufeff\u0640]")
_GROUPED_DIGITS = re.compile(r"\d\s\d{3}(?!\d)")
_SIGN_APART = re.compile(r"(?<=\d) (?=[%€])|(?<=\S) (?=[ๆໆៗ])")
_REPEAT_MARKS = "ๆໆៗ"
_DOTTED_AND_DOTLESS_I = ("tur", "aze")


def spoken_runs(text: str) -> list[str]:
    """Split `text` at its spaces. Raises `LabelError` for `1 000`, which may be one number or two."""
    if number := _GROUPED_DIGITS.search(text):
        raise LabelError("number with no known reading", number[0])
    return _SIGN_APART.sub("", text).split()


def spoken_words(run: str, language: str) -> list[str]:
    """The words in a run of text, with numbers and abbreviations in full, and apostrophes kept inside their words.

    Raises `LabelError` for what is spoken in a way that the text does not show, such as `3/4`, `St.` or `#`.
    """
    run = unicodedata.normalize("NFC", run)
    if language in _DOTTED_AND_DOTLESS_I:
        run = run.replace("İ", "i").replace("I", "ı")
    word = run.strip(PUNCTUATION)
    if in_full := expanded(word, f"{word}." in run, language):
        return in_full.split()
    if word.isalpha() and "ʼ" not in word and not UNSPACED.search(word):
        return [word]
    if language == "deu" and re.fullmatch(r"\d\d?\.", run):  # an ordinal, whose ending depends on its case
        raise LabelError("number with no known reading", run)
    run = _APOSTROPHE.sub("'", _INVISIBLE.sub("", run)).replace("&", f" {ampersand(language)} ")
    run = _NUMBER.sub(lambda match: f" {spoken_number(match[0], language)} ", run)
    if symbol := _SYMBOL.search(run):
        raise LabelError("symbol with no known reading", describe(symbol[0]))
    return [word for part in _WORD.findall(run) for word in _segmented(part, language)]


def _segmented(run: str, language: str) -> list[str]:
    """Japanese is left to the method that reads it, which needs the context."""
    if not UNSPACED.search(run):
        return [run]
    if language == "jpn":
        return regex.findall(r"\p{Latin}+|\P{Latin}+", run)

    from icu4py.breakers import WordBreaker

    words: list[str] = []
    for part in re.split(f"([{_REPEAT_MARKS}])", run):
        words += words[-1:] if part and part in _REPEAT_MARKS else WordBreaker(part, "und")
    return words
