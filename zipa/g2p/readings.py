"""Chinese characters and kanji, by way of a library's romanisation or kana."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import regex

from zipa.g2p.epitran_rules import rules_for
from zipa.g2p.method import Pronunciation, require_package

_HAN = regex.compile(r"\p{Han}+")
_JAPANESE = regex.compile(r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]+")
_TO_KATAKANA = {code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)}
_MANDARIN_TONES = {"1": "˥˥", "2": "˧˥", "3": "˨˩˦", "4": "˥˩", "5": ""}


def _mandarin(word: str) -> str:
    from pypinyin import Style, lazy_pinyin

    syllables = lazy_pinyin(word, Style.TONE3, neutral_tone_with_five=True, v_to_u=True, errors=lambda _: "?")
    if "?" in syllables:
        return ""
    return "".join(
        rules_for("cmn-Latn")(syllable[:-1]) + _MANDARIN_TONES.get(syllable[-1], "?") for syllable in syllables
    )


def _cantonese(word: str) -> str:
    import ToJyutping

    syllables = [ipa for _, ipa in ToJyutping.get_ipa_list(word)]
    return "".join(syllables) if all(syllables) else ""


def _japanese(run: str) -> str:
    """A whole run, because a word's reading depends on its neighbours."""
    kana = (token.surface if token.phonetic == "*" else token.phonetic for token in _tokenizer().tokenize(run))
    return " ".join(rules_for("jpn-Kana")(word.translate(_TO_KATAKANA)) for word in kana)


@cache
def _tokenizer() -> Any:
    from janome.tokenizer import Tokenizer

    return Tokenizer()


READERS: dict[str, tuple[str, regex.Pattern[str], Callable[[str], str]]] = {
    "pinyin": ("pypinyin", _HAN, _mandarin),
    "jyutping": ("ToJyutping", _HAN, _cantonese),
    "kana": ("janome", _JAPANESE, _japanese),
}
"""For each method: its package, the words that it reads, and the function that does."""


class Reading:
    def __init__(self, kind: str) -> None:
        package, self._readable, self._read = READERS[kind]
        require_package(package)
        self.name = f"{kind}@{version(package)}" + ("" if kind == "jyutping" else f"+{version('epitran')}")

    def __call__(self, words: Sequence[str]) -> dict[str, Pronunciation]:
        return {
            word: Pronunciation(ipa) for word in words if self._readable.fullmatch(word) and (ipa := self._read(word))
        }
