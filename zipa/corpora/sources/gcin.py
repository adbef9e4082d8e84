"""The syllables of Taiwanese Mandarin that the input method gcin speaks. Their folders are named in zhuyin."""

from functools import partial
from pathlib import Path

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import read_audio
from zipa.corpora.base import Corpus, Deferred, Dropped, Hints, Utterance, required, untranscribed
from zipa.data.provenance import Source
from zipa.files import digest, find_files, fingerprint

_SOURCES = {
    "3": Source("gcin voice 3 (Edward Der-Hua Liu)", "GPL-3.0-only OR LGPL-3.0-only"),
    "5": Source("gcin voice 5 (ChionMeilin, with the voice of Chu Lo)", "CC-BY-3.0"),
}
"""By the name of a speaker's files."""
_CUT_SHORT = "5"
"""This speaker's recordings stop after 0.3 s, often at their loudest."""
_CODAS = ("n", "ŋ", "ɻ", "ai", "ei", "au", "ou")
_SILENCE_SAMPLES = SAMPLE_RATE // 8

_INITIALS = {
    "ㄅ": "p", "ㄆ": "pʰ", "ㄇ": "m", "ㄈ": "f",
    "ㄉ": "t", "ㄊ": "tʰ", "ㄋ": "n", "ㄌ": "l",
    "ㄍ": "k", "ㄎ": "kʰ", "ㄏ": "x",
    "ㄐ": "t͡ɕ", "ㄑ": "t͡ɕʰ", "ㄒ": "ɕ",
    "ㄓ": "ʈ͡ʂ", "ㄔ": "ʈ͡ʂʰ", "ㄕ": "ʂ", "ㄖ": "ʐ",
    "ㄗ": "t͡s", "ㄘ": "t͡sʰ", "ㄙ": "s",
}  # fmt: skip
_FINALS = {
    "ㄚ": "a", "ㄛ": "ɔ", "ㄜ": "ɤ", "ㄝ": "ɛ", "ㄞ": "ai", "ㄟ": "ei", "ㄠ": "au", "ㄡ": "ou",
    "ㄢ": "an", "ㄣ": "ən", "ㄤ": "aŋ", "ㄥ": "əŋ", "ㄦ": "əɻ",
    "ㄧ": "i", "ㄧㄚ": "ja", "ㄧㄛ": "jɔ", "ㄧㄝ": "jɛ", "ㄧㄞ": "jai", "ㄧㄠ": "jau", "ㄧㄡ": "jou",
    "ㄧㄢ": "jɛn", "ㄧㄣ": "in", "ㄧㄤ": "jaŋ", "ㄧㄥ": "iŋ",
    "ㄨ": "u", "ㄨㄚ": "wa", "ㄨㄛ": "wɔ", "ㄨㄞ": "wai", "ㄨㄟ": "wei",
    "ㄨㄢ": "wan", "ㄨㄣ": "wən", "ㄨㄤ": "waŋ", "ㄨㄥ": "oŋ",
    "ㄩ": "y", "ㄩㄝ": "ɥɛ", "ㄩㄢ": "ɥɛn", "ㄩㄣ": "yn", "ㄩㄥ": "joŋ",
}  # fmt: skip
_IRREGULAR = {
    **{initial: _INITIALS[initial] + "ɨ" for initial in "ㄓㄔㄕㄖㄗㄘㄙ"},  # the apical vowel is not written
    **{f"{initial}ㄛ": _INITIALS[initial] + "wɔ" for initial in "ㄅㄆㄇㄈ"},
    **{f"{initial}ㄥ": _INITIALS[initial] + "oŋ" for initial in "ㄅㄆㄇㄈ"},  # in Taiwan
    "ㄨㄥ": "woŋ",
}


def read_gcin(root: Path, _: Hints) -> Corpus:
    """Debian's `gcin-voice`, unpacked. It is all training data, from two speakers."""
    recordings = required(find_files(root, r"[35]\.ogg"), "recordings such as ㄅㄚ4/3.ogg", root)
    return Corpus(list(_SOURCES.values()), map(_syllable, recordings))


def _syllable(path: Path) -> Utterance | Dropped:
    speaker, zhuyin = f"gcin-{path.stem}", path.parent.name
    ipa = _as_ipa(zhuyin.rstrip("1234"))  # the digit is the tone
    audio = Deferred(digest(str(path.absolute()), fingerprint([path])), partial(_padded, path))
    speech = Utterance(f"{speaker}-{zhuyin}", "train", "cmn", audio, zhuyin, ipa, speaker)
    if not ipa:
        return untranscribed(speech, "letter name")
    if path.stem == _CUT_SHORT and ipa.endswith(_CODAS):
        return untranscribed(speech, "end may be cut off")
    return speech


def _padded(path: Path) -> np.ndarray:
    """The files have no silence around their syllable, and a model could tell Mandarin by that."""
    return np.pad(read_audio(path), _SILENCE_SAMPLES)


def _as_ipa(zhuyin: str) -> str:
    """Empty if it is not a syllable."""
    initial = _INITIALS.get(zhuyin[:1], "")
    final = _FINALS.get(zhuyin[1:] if initial else zhuyin)
    return _IRREGULAR.get(zhuyin) or (initial + final if final else "")
