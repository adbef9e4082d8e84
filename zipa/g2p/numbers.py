"""Numbers, amounts and abbreviations, as they are spoken."""

import re
from typing import Any, NamedTuple

from zipa.errors import LabelError
from zipa.ipa.languages import short_code


class _Conventions(NamedTuple):
    decimal_mark: str
    group_mark: str
    percent: str
    ampersand: str
    ordinal: str = "(?!)"
    """The endings that make a number an ordinal of one known form."""
    years_in_hundreds: bool = False


_CONVENTIONS = {
    "eng": _Conventions(".", ",", "percent", "and", "st|nd|rd|th", years_in_hundreds=True),
    "deu": _Conventions(",", ".", "Prozent", "und", years_in_hundreds=True),
    "nld": _Conventions(",", ".", "procent", "en", "e|ste|de"),
    "fra": _Conventions(",", ".", "pour cent", "et", "er|e|ème"),
    "spa": _Conventions(",", ".", "por ciento", "y", r"\.?º"),
    "ita": _Conventions(",", ".", "per cento", "e", "º"),
    "por": _Conventions(",", ".", "por cento", "e", r"\.?º"),
}
_CURRENCIES = {"$": ("dollar", "cent", "cents"), "€": ("euro", "cent", "cents"), "£": ("pound", "penny", "pence")}
_EUROS = {"deu": "Euro", "nld": "euro", "fra": "euros", "spa": "euros", "ita": "euro", "por": "euros"}
_YEARS = range(1100, 2100)
_ABBREVIATIONS = {
    "eng": "mr=mister mrs=missus ms=ms dr=doctor prof.=professor jr=junior sr.=senior mt.=mount vs=versus "
    "etc=et_cetera e.g.=for_example i.e.=that_is capt.=captain lt.=lieutenant sgt.=sergeant "
    "ltd=limited approx.=approximately",
    "deu": "dr.=Doktor prof.=Professor nr.=Nummer z.b.=zum_Beispiel d.h.=das_heißt usw=und_so_weiter "
    "bzw=beziehungsweise ca.=circa",
    "fra": "mme=madame mlle=mademoiselle dr=docteur etc=et_cetera",
    "spa": "sr.=señor sra.=señora srta.=señorita dr.=doctor dra.=doctora ud.=usted uds.=ustedes etc=etcétera",
    "ita": "sig.=signor dott.=dottor prof.=professor ecc.=eccetera",
    "por": "sr.=senhor sra.=senhora dr.=doutor dra.=doutora etc=et_cetera",
    "nld": "dhr.=de_heer mevr.=mevrouw bijv.=bijvoorbeeld enz.=enzovoort",
}
"""Those with no full stop are known with or without one."""
_EXPANSIONS = {
    language: {short: long.replace("_", " ") for short, long in (pair.split("=") for pair in pairs.split())}
    for language, pairs in _ABBREVIATIONS.items()
}
_UNKNOWN_ABBREVIATION = re.compile(r"[B-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]{1,3}\.")
"""Such as `St.`, which is a saint or a street."""


def expanded(word: str, has_full_stop: bool, language: str) -> str | None:
    """An abbreviation in full. Raises `LabelError` for one that has no single reading."""
    known = _EXPANSIONS.get(language, {})
    if long := known.get(word.lower()) or (has_full_stop and known.get(f"{word.lower()}.")):
        return long
    if has_full_stop and language in _EXPANSIONS and _UNKNOWN_ABBREVIATION.fullmatch(f"{word}."):
        raise LabelError("abbreviation with no known reading", f"{word}.")
    return None


def ampersand(language: str) -> str:
    return _CONVENTIONS[language].ampersand if language in _CONVENTIONS else "&"


def spoken_number(written: str, language: str) -> str:
    """A number, with any ending or sign. One that no library can spell out is left in digits, for espeak-ng.

    Raises `LabelError` for what can be said in several ways, such as `007`, `3/4` or `10:30`.
    """
    rules = _CONVENTIONS.get(language)
    if written.isdecimal() and (len(written) == 1 or int(written[0])) and len(written) < 20:
        is_year = rules and rules.years_in_hundreds and int(written) in _YEARS
        number = int(written)
        return (
            _in_words(number, language, to="year" if is_year else "cardinal")
            or _by_icu(number, language)
            or str(number)
        )
    if rules and (words := _by_conventions(written, language, rules)):
        return words
    raise LabelError("number with no known reading", written)


def _by_conventions(written: str, language: str, rules: _Conventions) -> str | None:
    if ordinal := re.fullmatch(rf"([1-9]\d{{0,8}})(?:{rules.ordinal})", written):
        return _in_words(int(ordinal[1]), language, to="ordinal")
    if language == "eng" and (decade := re.fullmatch(r"((?:1[1-9]|20)?[1-9]0)'?s", written)):
        return re.sub("y$", "ie", spoken_number(decade[1], language)) + "s"
    whole = rf"[1-9]\d{{0,2}}(?:\{rules.group_mark}\d{{3}}){{1,4}}|[1-9]\d{{0,14}}|0"
    amount = re.fullmatch(rf"([$€£]?)({whole})(?:\{rules.decimal_mark}(\d{{1,9}}))?([%€]?)", written)
    if not amount:
        return None
    before, digits, fraction, after = amount.groups(default="")
    units, sign = int(digits.replace(rules.group_mark, "")), before + after
    if language == "eng" and sign in _CURRENCIES and len(fraction) in (0, 2):
        return _english_money(units, int(fraction or 0), sign)
    words = _in_words(float(f"{units}.{fraction}") if fraction else units, language)
    if not words or fraction.endswith("0"):
        return None
    words = words.replace(" punto ", " coma ") if language == "spa" else words
    if sign == "€" and language in _EUROS and units > 1 and not fraction:
        return f"{words} {_EUROS[language]}"
    return {"": words, "%": f"{words} {rules.percent}"}.get(sign)


def _english_money(units: int, cents: int, sign: str) -> str:
    unit, cent, several_cents = _CURRENCIES[sign]
    whole = f"{_in_words(units, 'eng')} {unit}{'s' * (units != 1)}"
    rest = f"{_in_words(cents, 'eng')} {cent if cents == 1 else several_cents}"
    return f"{whole} and {rest}" if units and cents else rest if cents else whole


def _in_words(number: float, language: str, **options: Any) -> str | None:
    from num2words import num2words

    # num2words would take an unknown three-letter code for the language of its first two.
    if len(code := short_code(language)) != 2:
        return None
    try:
        return num2words(number, lang={"kk": "kz", "nb": "no"}.get(code, code), **options)
    except (NotImplementedError, OverflowError, LookupError, ValueError, TypeError):
        return None  # it lacks the language, or the number is too large for it


def _by_icu(number: int, language: str) -> str | None:
    from icu4py.messageformat import MessageFormat

    def spelt(locale: str) -> str:
        return MessageFormat("{n,spellout}", locale).format({"n": number})

    # For a language that it lacks, ICU takes the system's.
    words = spelt(short_code(language)) if number < 10**9 and language.isalpha() else None
    return words.replace("\u00ad", "").replace("\u200b", " ") if words and words != spelt("zxx") else None
