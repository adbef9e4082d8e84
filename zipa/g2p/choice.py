"""Which methods serve which language."""

from collections.abc import Sequence
from pathlib import Path

from zipa.console import log
from zipa.errors import ZipaError, unknown
from zipa.g2p.charsiu import CHARSIU_MODEL, TAGS, Charsiu, charsiu_tag
from zipa.g2p.converter import Converter
from zipa.g2p.dictionaries import CmuDict, Letters, Lexicon, NotIpa
from zipa.g2p.epitran_rules import Epitran, epitran_tables
from zipa.g2p.espeak import Espeak, NoVoice, default_voice
from zipa.g2p.measured import measured
from zipa.g2p.method import Method, Unavailable
from zipa.g2p.readings import READERS, Reading
from zipa.ipa.languages import language_code, language_name

_METHODS = ("lexicon", "letters", "cmudict", "espeak", "epitran", *READERS, "charsiu")
_OWN_METHODS = {"eng": "cmudict", "cmn": "pinyin", "yue": "jyutping", "jpn": "kana"}
_ROMANISED_OR_KANA = ("cmn", "yue", "nan", "jpn")
"""Epitran's tables for these do not read their usual scripts."""
_SAME_LANGUAGE = {
    "arb": "ara", "azj": "aze", "ekk": "est", "khk": "mon", "lvs": "lav", "nor": "nob", "npi": "nep", "ory": "ori",
    "pbu": "pus", "pes": "fas", "swh": "swa", "tgl": "fil", "uzn": "uzb", "zsm": "msa", "kur": "kmr",
}  # fmt: skip
_EPITRAN_NAMES = {"bos": "hrv", "fil": "tgl", "hbs": "srp", "nep": "npi", "pus": "pbu"}
_POOR_PFER = 8.0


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
        self._told: set[str] = set()
        self.used: dict[str, Converter] = {}
        for choice in choices:
            language, equals, methods = choice.partition("=")
            named = equals and ":" not in language
            self._choices[language_code(language) if named else None] = (methods if named else choice).split(",")
        for method in (method for methods in self._choices.values() for method in methods):
            kind, _, argument = method.partition(":")
            if kind not in _METHODS:
                raise unknown("G2P method", method, _METHODS)
            if kind in ("lexicon", "letters") and not Path(argument).is_file():
                raise ZipaError(f"there is no file '{argument}'; name one as {kind}:FILE")

    def __getitem__(self, language: str) -> Converter:
        """Raises `ZipaError` if all the language's methods need something that is not installed."""
        if language not in self.used:
            chosen = self._choices.get(language) or self._choices.get(None)
            methods = [self.method(language, name) for name in chosen] if chosen else self._default(language)
            self.used[language] = Converter(language, methods)
        return self.used[language]

    def method(self, language: str, name: str) -> Method:
        kind, _, argument = name.partition(":")
        language = usual_code(language)
        if kind == "cmudict":
            return CmuDict()
        if kind == "lexicon":
            return Lexicon(Path(argument))
        if kind == "letters":
            return Letters(Path(argument))
        if kind in READERS:
            return Reading(kind)
        if kind == "espeak":
            return Espeak(argument or default_voice(language), language)
        if kind == "epitran" and (codes := argument.split("/") if argument else _epitran_codes(language)):
            return Epitran(codes)
        if kind == "charsiu" and (tag := argument or charsiu_tag(language)):
            if tag not in TAGS:
                raise unknown("CharsiuG2P tag", tag, TAGS)
            return Charsiu(tag, self._model)
        raise ZipaError(f"'{kind}' has nothing for the language {language}; name a table or tag as {kind}:NAME")

    def _default(self, language: str) -> list[Method]:
        record = measured().get(usual_code(language))
        methods, missing = [], []
        for name in self._own_lexicon(language) + (record.methods if record else candidates(language)):
            try:
                methods.append(self.method(language, name))
            except NoVoice:
                continue
            except NotIpa as error:
                self._tell(f"{error}; it is passed over")
            except Unavailable as error:
                missing.append(str(error))
        if not methods and charsiu_tag(language):
            try:
                methods.append(self.method(language, "charsiu"))
            except Unavailable as error:
                missing.append(str(error))
        if missing and not methods and (record or charsiu_tag(language)):
            raise ZipaError(f"cannot convert {language_name(language)} to IPA: {'. Otherwise, '.join(missing)}")
        for reason in missing if record else ():
            self._tell(f"labels will be worse, because {reason}")
        if record and record.pfer and record.pfer > _POOR_PFER and not self._own_lexicon(language):
            self._tell(
                f"the best G2P for {language_name(language)} is poor: it differs from a dictionary by a PFER of "
                f"{record.pfer:.0f}%; name a dictionary with --g2p lexicon:FILE"
            )
        return methods

    def _own_lexicon(self, language: str) -> list[str]:
        paths = [self._lexicons / f"{name}.tsv" for name in (language, charsiu_tag(language))] if self._lexicons else []
        return [f"lexicon:{path}" for path in paths if path.exists()][:1]

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            log.warning("zipa: %s", message)


def usual_code(language: str) -> str:
    """Of two codes for one language, the one that the tables here use."""
    return _SAME_LANGUAGE.get(language, language)


def candidates(language: str) -> list[str]:
    """The methods that may serve a language, in the order that is used where they cannot be measured."""
    language = usual_code(language)
    own = [_OWN_METHODS[language]] if language in _OWN_METHODS else []
    has_table = language not in _ROMANISED_OR_KANA and _epitran_codes(language)
    return [*own, "epitran", "espeak"] if has_table else [*own, "espeak"]


def _epitran_codes(language: str) -> list[str]:
    """The plain table for each script, or failing that the first variant."""
    name = _EPITRAN_NAMES.get(language, language)
    codes = sorted((code for code in epitran_tables() if code.startswith(f"{name}-")), key=len)
    return [code for code in codes if code.count("-") == 1] or codes[:1]
