"""Where the files that are made from users' recordings go. Nothing is ever overwritten."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from zipa.console import log
from zipa.escaping import as_utf8, one_line
from zipa.files import short_enough, write_text


def one_word(name: str) -> str:
    """For a format in which white space ends a name, and a semicolon begins a comment."""
    return one_line(re.sub(r"[\s;]", "_", name))


def output_names(inputs: Sequence[tuple[Path, Path]]) -> list[Path]:
    """A different name, yet to get a suffix, for each (path, relative name).

    Those that would clash gain the name of their folder, or keep their own suffix. They differ as `one_word` too.
    """

    def key(name: Path) -> str:
        return unicodedata.normalize("NFC", one_word(str(name))).casefold()  # as some file systems compare them

    def forms(path: Path, name: Path, number: int) -> list[Path]:
        folder = path.absolute().parent.name
        stems = name.stem, f"{folder}-{name.stem}", name.name, f"{folder}-{name.name}", f"{name.stem}-input{number}"
        return [name.parent / stem for stem in stems]

    choices = [forms(path, name, number) for number, (path, name) in enumerate(inputs, start=1)]
    counts = Counter(key(form) for own in choices for form in {key(form): form for form in own}.values())
    return [next((form for form in own if counts[key(form)] == 1), own[-1]) for own in choices]


def write_new(path: Path, text: str) -> None:
    """If another file has the name already, take the next free of `name-2`, `name-3` and so on."""
    data = as_utf8(text).encode()
    for number in itertools.count(1):
        ending = f"-{number}{path.suffix}" if number > 1 else path.suffix
        target = path.with_name(short_enough(path.stem, ending))
        if not (target.exists() or target.is_symlink()):
            write_text(target, text)
            break
        if target.is_file() and target.read_bytes() == data:
            break
    if number > 1:
        log.info("%s exists and is left as it is; the result is in %s", one_line(str(path)), one_line(str(target)))
