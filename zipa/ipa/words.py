"""From written text to the words that are spoken."""

import unicodedata

import regex
from num2words import num2words

from zipa.errors import LabelError
from zipa.ipa.symbols import describe

_WORD = regex.compile(r"[\p{L}\p{M}]+(?:'[\p{L}\p{M}]+)*")
_NUMBER = regex.compile(r"[\p{L}\d]*\d(?:[.,:/]?[\p{L}\d])*")
_SYMBOL = regex.compile(r"[\p{S}\p{N}#%&*@§‰]")


def spoken_words(text: str, language: str) -> list[str]:
    """Split `text` into words, with whole numbers spelt out and apostrophes kept inside their words.

    Raises `LabelError` for what is spoken in a way that the text does not show, such as `3.5`, `2nd` or `#`.
    """
    text = unicodedata.normalize("NFC", text).replace("’", "'")
    text = _NUMBER.sub(lambda match: _spell_number(match[0], language), text)
    if symbol := _SYMBOL.search(text):
        raise LabelError("symbol with no known reading", describe(symbol[0]))
    return _WORD.findall(text)


def _spell_number(digits: str, language: str) -> str:
    if digits.isdecimal() and (len(digits) == 1 or int(digits[0])):
        try:
            return num2words(int(digits), lang=language)
        except (NotImplementedError, OverflowError, KeyError, ValueError):
            pass  # num2words lacks the language, or the number is too large for it
    raise LabelError("number with no known reading", digits)
