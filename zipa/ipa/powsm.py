"""Labels in the style of POWSM (arXiv 2510.24992), on which PhoneticXEUS was trained."""

import string

from zipa.errors import LabelError
from zipa.ipa.normalise import Style, normalise, segment
from zipa.ipa.symbols import VOWELS

_RESPELT = str.maketrans("ʡᶑ", "ʔɗ", string.punctuation)
_AT_WORD_START = {"p": "pʰ", "t": "tʰ", "k": "kʰ", "b": "p", "d": "t", "ɡ": "k"}
_MOST_PHONES = 300


def powsm_label(ipa: str, language: str) -> str:
    """`ipa` has spaces between words. English is made narrower, by rule."""
    if language == "ina":
        raise LabelError("Interlingua")
    text = normalise(ipa.translate(_RESPELT), Style(ties=True, tones=True)).text
    words = [segment(word) for word in text.split()]
    if sum(map(len, words)) > _MOST_PHONES:
        raise LabelError(f"over {_MOST_PHONES} phones")
    return " ".join(map(_narrower, words)) if language == "eng" else text


def _narrower(phones: list[str]) -> str:
    narrow = []
    for before, phone, after in zip([" ", *phones], phones, [*phones[1:], " "], strict=False):
        if before == " " and after not in ("ʃ", "ʒ"):  # an affricate may be written without its tie
            phone = _AT_WORD_START.get(phone, phone)
        if phone == "l\u0334" and before[0] not in VOWELS:
            phone = "l"
        if phone[0] in VOWELS and after[0] in "mnŋ":
            phone = f"{phone[0]}\u0303{phone[1:]}"
        narrow.append(phone)
    return "".join(narrow)
