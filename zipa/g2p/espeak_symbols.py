"""From what espeak-ng writes for a voice to the IPA that dictionaries of that language use."""

import re
from functools import cache

from zipa.g2p.espeak_worker import SEPARATOR
from zipa.ipa.symbols import TIE, VOWELS

_AFFRICATE = re.compile("(?<=[tdʈɖ])(?=[szʃʒʂʐɕʑɬ])|(?<=p)(?=f)")
"""Within one phoneme."""
_LEFT_IN_ASCII = str.maketrans(
    {"S": "ʃ", "Z": "ʒ", "N": "ŋ", "A": "ɑ", "X": "χ", "?": "ʔ", "`": "ʼ", "^": "ʲ", "#": "\u0325", "[": "\u032a"}
    | dict.fromkeys('-"+ᵝ0123456789', "")
)
"""Parts of its own names for phonemes, where it has no IPA for them. Its digits are tones in no common notation."""

_VOWEL, _NO_VOWEL, _UNSTRESSED = f"[{VOWELS}]", f"(?![ˈˌ]?[{VOWELS}])", "(?<![ˈˌ])"
_PORTUGUESE = {
    "æ": "ɐ",
    "y": "i",
    "x": "ʁ",
    "[rɹ]": "ɾ",
    "ɾə": "ɾ",
    f"({_VOWEL})\u0303?[ɪʊ]?[ŋmn](?=[^{VOWELS}ˈˌ ])": "\\1\u0303",  # a nasal before a consonant only colours its vowel
    f"(?<={_VOWEL})ɪ": "j",
    f"(?<={_VOWEL})ʊ": "w",
    "ʊ": "u",
}
_BY_VOICE = {
    "af": {"ɐ": "a"},
    "ca": {"ɡ(?=n)": "ŋ", "ɐ": "ə", "ʊ": "u", "ʑ": "ʒ", "ɕ": "ʃ", "ɾr": "r"},
    "da": {"ʔ": ""},  # a stød, written before its vowel
    "de": {"ʔʔ": "ʊɐ", "ɜ": "ɐ", "ɔø": "ɔʏ", f"(?<=ː)[ɾr]{_NO_VOWEL}": "ɐ̯", "r": "ɾ", f"^(?=[ˈˌ]?{_VOWEL})": "ʔ"},
    "en-us": {"oːɹ": "ɔɹ", "ɜː": "ɜ˞", "ː": "", "[ɾʔ]": "t", "ɐ": "ə", "ᵻ": "ɪ", "n\u0329": "ən"},  # as in CMUdict
    "es": {"jj": "ʝ"},
    "fa": {"a": "æ", "ɑ": "ɒː", "q": "ɢ", "r": "ɾ"},
    "fi": {"a": "ɑ", "ɪ": "i"},
    "hi": {"c": "t͡ʃ", "ɟ": "d͡ʒ", "ʌ": "ə"},
    "hu": {"ɑ": "ɒ"},
    "is": {"b": "p", "d": "t", "ɡ": "k", "ɟ": "c", "y": "ʏ", "ʋ": "v"},
    "it": {"ɪ": "i", "ʊ": "u"},
    "nl": {"ɵ": "ʏ"},
    "pl": {"ɲʲ": "ɲ", "ʃ": "ʂ", "ʒ": "ʐ"},
    "pt": _PORTUGUESE,
    "ru": {"ɭ": "l", "y": "ɨ", "ʃʲ": "ɕ", "ʃ": "ʂ", "ʒ": "ʐ", "ɑ": "a", "ʌ": "ə", f"{_UNSTRESSED}i": "ɪ"},
    **{voice: {"ɜ": ""} for voice in ("cmn", "hak", "my", "shn", "th", "vi", "yue")},  # their third tone
}
"""Patterns and their replacements, in order. They were chosen on the words that also choose each language's methods."""


def as_ipa(phonemes: str, voice: str) -> str:
    ipa = _AFFRICATE.sub(TIE, phonemes.translate(_LEFT_IN_ASCII)).replace(SEPARATOR, "")
    for pattern, replacement in _respellings(voice):
        ipa = pattern.sub(replacement, ipa)
    return ipa


@cache
def _respellings(voice: str) -> list[tuple[re.Pattern[str], str]]:
    rules = _BY_VOICE.get(voice) or _BY_VOICE.get(voice.partition("-")[0], {})
    return [(re.compile(pattern), replacement) for pattern, replacement in rules.items()]
