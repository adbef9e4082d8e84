"""One code for each language, whatever a corpus calls it."""

import contextlib
import re
from functools import cache

UNKNOWN = "und"
_SCRIPTS = {"Hans": ("Hani",), "Hant": ("Hani",), "Jpan": ("Hira", "Kana"), "Kore": ("Hang",)}


@cache
def language_code(name: str | None) -> str:
    """The ISO 639-3 code for a tag or an English name: `en`, `en_us` and `English` all give `eng`.

    Anything else, such as a Glottocode, is kept in lower case.
    """
    import langcodes

    name = (name or "").strip().lower() or UNKNOWN
    if re.fullmatch(r"zh([-_]han[st])?[-_](hk|mo|yue)", name):  # as Common Voice calls Cantonese
        return "yue"
    code = name
    with contextlib.suppress(LookupError, ValueError):
        if tag := re.fullmatch(r"([a-z]{2,3})([-_].*)?", name):
            code = langcodes.Language.get(tag[1], normalize=False).to_alpha3()
            standard = langcodes.Language.get(code)
            if standard.to_alpha3(variant="B") == code:  # a librarians' code, such as `ger`
                code = standard.to_alpha3()
        elif not re.search(r"\d", name):
            language = langcodes.find(name.replace("_", " "), "en")
            # The search also accepts a name that merely begins like one that it knows.
            if " " not in name or name in language.display_name().lower():
                code = language.to_alpha3()
    return "cmn" if code == "zho" else code


def language_name(language: str) -> str:
    """For a message: `Basque (eus)`."""
    import langcodes

    if not langcodes.tag_is_valid(language):
        return language
    return f"{langcodes.Language.get(language).display_name()} ({language})"


@cache
def scripts_of(language: str) -> tuple[str, ...]:
    """Unicode's codes for the scripts in which a language is usually written."""
    import langcodes

    script = langcodes.Language.get(language).maximize().script if langcodes.tag_is_valid(language) else None
    return _SCRIPTS.get(script or "", (script or "Latn",))


@cache
def short_code(language: str) -> str:
    """The two-letter code of an ISO 639-3 language, if it has one."""
    import langcodes

    return langcodes.standardize_tag(language, macro=True) if langcodes.tag_is_valid(language) else language
