"""From written text to the words that are spoken."""

import re
import unicodedata

import regex

from zipa.errors import LabelError
from zipa.ipa.languages import short_code
from zipa.ipa.symbols import describe

_WORD = regex.compile(r"[\p{L}\p{M}]+(?:'[\p{L}\p{M}]+)*")
_NUMBER = regex.compile(r"[\p{L}\d]*\d(?:[.,:/٫٬]?[\p{L}\d])*")
_SYMBOL = regex.compile(r"[\p{S}\p{N}#%&*@§‰]")
_APOSTROPHE = regex.compile(r"(?<=\p{L})[’‘`´](?=\p{L})")
_INVISIBLE = regex.compile(r"[\u00ad\u200c-\u200f\ufeff]")
_GROUPED_DIGITS = re.compile(r"\d\s\d{3}(?!\d)")
_PUNCTUATION = '.,;:!?¡¿"()«»„“”'


def spoken_runs(text: str) -> list[str]:
    """Split `text` at its spaces. Raises `LabelError` for `1 000`, which may be one number or two."""
    if number := _GROUPED_DIGITS.search(text):
        raise LabelError("number with no known reading", number[0])
    return text.split()


def spoken_words(run: str, language: str) -> list[str]:
    """The words in a run of text, with whole numbers spelt out and apostrophes kept inside their words.

    Raises `LabelError` for what is spoken in a way that the text does not show, such as `3.5`, `2nd` or `#`.
    """
    run = unicodedata.normalize("NFC", run)
    if (word := run.strip(_PUNCTUATION)).isalpha():
        return [word]
    run = _APOSTROPHE.sub("'", _INVISIBLE.sub("", run))
    run = _NUMBER.sub(lambda match: _spell_number(match[0], language), run)
    if symbol := _SYMBOL.search(run):
        raise LabelError("symbol with no known reading", describe(symbol[0]))
    return _WORD.findall(run)


def _spell_number(digits: str, language: str) -> str:
    from num2words import num2words

    # num2words would take an unknown three-letter code for the language of its first two.
    if digits.isdecimal() and (len(digits) == 1 or int(digits[0])) and len(code := short_code(language)) == 2:
        try:
            return num2words(int(digits), lang={"kk": "kz"}.get(code, code))
        except (NotImplementedError, OverflowError, LookupError, ValueError):
            pass  # num2words lacks the language, or the number is too large for it
    raise LabelError("number with no known reading", digits)
