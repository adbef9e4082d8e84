"""ARPAbet, as CMUdict writes it."""

from collections.abc import Iterable

from zipa.errors import LabelError

_VOWELS = "AA:ɑ AE:æ AH:ʌ AO:ɔ AW:aʊ AX:ə AY:aɪ EH:ɛ ER:ɝ EY:eɪ IH:ɪ IY:i OW:oʊ OY:ɔɪ UH:ʊ UW:u"
_UNSTRESSED = "AH0:ə ER0:ɚ"
_CONSONANTS = "CH:t͡ʃ DH:ð G:ɡ HH:h JH:d͡ʒ NG:ŋ R:ɹ SH:ʃ TH:θ Y:j ZH:ʒ"
_IPA = {letter: letter.lower() for letter in "BDFKLMNPSTVWZ"} | dict(
    pair.split(":") for pair in f"{_VOWELS} {_UNSTRESSED} {_CONSONANTS}".split()
)


def arpabet_to_ipa(phones: Iterable[str]) -> str:
    """Join phones such as `AH0` into IPA. Stress digits choose between vowels and are otherwise left out."""
    try:
        return "".join(_IPA.get(phone) or _IPA[phone.rstrip("012")] for phone in map(str.upper, phones))
    except KeyError as error:
        raise LabelError("not ARPAbet", error.args[0]) from None
