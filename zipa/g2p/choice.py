"""Which methods serve which language."""

from collections.abc import Sequence
from pathlib import Path

from zipa.errors import ZipaError, unknown
from zipa.g2p.converter import Converter
from zipa.g2p.epitran_rules import epitran_tables
from zipa.g2p.methods import CHARSIU_MODEL, Charsiu, CmuDict, Epitran, Lexicon, Method
from zipa.ipa.languages import language_code

# Where a language has several tags, the first is its default.
_CHARSIU_TAGS = """
ady afr amh ang ara arg arm-e arm-w aze bak bel bos bul bur cat cze dan dut egy eng-us eng-uk enm epo est eus fas fin
fra fra-qu geo ger gle glg grc gre hbs-latn hbs-cyrl hin hun ice ido ina ind isl ita jpn kaz khm kor kur lat-clas
lat-eccl lit ltz mac mlt mri msa nan nob ori pap pol por-bz por-po ron rus san slk slo slv sme snd spa spa-latin spa-me
sqi srp swa swe syc tam tat tgl tha tts tuk tur uig ukr urd uzb vie-n vie-c vie-s wel-nw wel-sw yue zho-s zho-t
""".split()
_ROMANISED_OR_KANA = ("cmn", "yue", "nan", "jpn")
"""Epitran's tables for these do not read their usual scripts."""
_METHODS = ("lexicon", "cmudict", "epitran", "charsiu")


class Converters:
    """A converter for each language, made when it is first needed.

    These are cheap to make again: the dictionaries, rules and models behind them are loaded once in a process.
    """

    def __init__(self, choices: Sequence[str] = (), lexicons: Path | None = None, model: str | None = None) -> None:
        """
        Args:
            choices: Each is `[LANGUAGE=]METHOD[:ARGUMENT],...`. One without a language is for all others.
            lexicons: A folder of `<tag>.tsv`, such as CharsiuG2P's `dicts`. They come first in the default choice.
            model: CharsiuG2P's model: a hub id or a folder.
        """
        self._lexicons, self._model = lexicons, model or CHARSIU_MODEL
        self._choices: dict[str | None, list[str]] = {}
        self.used: dict[str, Converter] = {}
        for choice in choices:
            language, equals, methods = choice.partition("=")
            named = equals and ":" not in language
            self._choices[language_code(language) if named else None] = (methods if named else choice).split(",")
        for methods_chosen in self._choices.values():
            for method in methods_chosen:
                if method.partition(":")[0] not in _METHODS:
                    raise unknown("G2P method", method, _METHODS)

    def __getitem__(self, language: str) -> Converter:
        if language not in self.used:
            chosen = self._choices.get(language) or self._choices.get(None) or self._default(language)
            self.used[language] = Converter(language, [self._method(language, method) for method in chosen])
        return self.used[language]

    def _default(self, language: str) -> list[str]:
        lexicon = []
        if self._lexicons:
            paths = [self._lexicons / f"{name}.tsv" for name in (language, _charsiu_tag(language))]
            lexicon = [f"lexicon:{path}" for path in paths if path.exists()][:1]
        if language == "eng":
            return [*lexicon, "cmudict"]
        if language not in _ROMANISED_OR_KANA and _epitran_codes(language):
            return [*lexicon, "epitran"]
        return [*lexicon, "charsiu"] if _charsiu_tag(language) else lexicon

    def _method(self, language: str, method: str) -> Method:
        kind, _, argument = method.partition(":")
        if kind == "cmudict":
            return CmuDict()
        if kind == "lexicon" and argument:
            return Lexicon(Path(argument))
        if kind == "epitran" and (codes := [argument] if argument else _epitran_codes(language)):
            return Epitran(codes)
        if kind == "charsiu" and (tag := argument or _charsiu_tag(language)):
            if tag not in _CHARSIU_TAGS:
                raise unknown("CharsiuG2P tag", tag, _CHARSIU_TAGS)
            return Charsiu(tag, self._model)
        raise ZipaError(f"'{kind}' has nothing for the language {language}; name a file, table or tag as {kind}:NAME")


def _epitran_codes(language: str) -> list[str]:
    """The plain table for each script, or failing that the first variant."""
    codes = sorted((code for code in epitran_tables() if code.startswith(f"{language}-")), key=len)
    return [code for code in codes if code.count("-") == 1] or codes[:1]


def _charsiu_tag(language: str) -> str | None:
    return next((tag for tag in _CHARSIU_TAGS if language_code(tag) == language), None)
