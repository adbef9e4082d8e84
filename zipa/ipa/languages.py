"""One code for each language, whatever a corpus calls it."""

import contextlib
import re
from functools import cache

UNKNOWN = "und"


@cache
def language_code(name: str | None) -> str:
    """The ISO 639-3 code for a tag or an English name: `en`, `en_us` and `English` all give `eng`.

    Anything else, such as a Glottocode, is kept in lower case.
    """
    import langcodes

    name = (name or "").strip().lower() or UNKNOWN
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


def short_code(language: str) -> str:
    """The two-letter code of an ISO 639-3 language, if it has one."""
    import langcodes

    return langcodes.standardize_tag(language, macro=True) if langcodes.tag_is_valid(language) else language
