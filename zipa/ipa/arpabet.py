"""ARPAbet: CMUdict's, and the narrower phones that TIMIT and Buckeye add."""

from collections.abc import Iterable

from zipa.errors import LabelError

_VOWELS = "AA:ɑ AE:æ AH:ʌ AO:ɔ AW:aʊ AX:ə AY:aɪ EH:ɛ ER:ɝ EY:eɪ IH:ɪ IY:i OW:oʊ OY:ɔɪ UH:ʊ UW:u"
_UNSTRESSED = "AH0:ə ER0:ɚ"
_CONSONANTS = "CH:t͡ʃ DH:ð G:ɡ HH:h JH:d͡ʒ NG:ŋ R:ɹ SH:ʃ TH:θ Y:j ZH:ʒ"
_NARROW = "AX-H:ə̥ AXR:ɚ IX:ɪ UX:ʉ DX:ɾ NX:ɾ̃ EL:l̩ EM:m̩ EN:n̩ ENG:ŋ̍ EPI:ʔ̞ Q:ʔ TQ:ʔ HV:ɦ"


def _table(*groups: str) -> dict[str, str]:
    # Rhotic vowels are spelt in two characters, as in PRiSM's references: PanPhon would skip the single ones.
    return dict(pair.split(":") for pair in " ".join(groups).replace("ɝ", "ɜ˞").replace("ɚ", "ə˞").split())


_NASALISED = {f"{name}N": f"{ipa[0]}\u0303{ipa[1:]}" for name, ipa in _table(_VOWELS).items()}
_IPA = {letter: letter.lower() for letter in "BDFKLMNPSTVWZ"} | _NASALISED
_IPA |= _table(_VOWELS, _UNSTRESSED, _CONSONANTS, _NARROW)


def arpabet_to_ipa(phones: Iterable[str]) -> str:
    """Join phones such as `AH0` into IPA. Stress digits choose between vowels and are otherwise left out."""
    try:
        return "".join(_IPA.get(phone) or _IPA[phone.rstrip("012")] for phone in map(str.upper, phones))
    except KeyError as error:
        raise LabelError("not ARPAbet", error.args[0]) from None
