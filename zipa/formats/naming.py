"""Where the files that are made from users' recordings go. Nothing is ever overwritten."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from zipa.console import log
from zipa.files import staged


def output_names(inputs: Sequence[tuple[Path, Path]]) -> list[Path]:
    """A different name, yet to get a suffix, for each (path, relative name).

    Those that would clash gain the name of their folder, or keep their own suffix.
    """

    def key(name: Path) -> str:
        return unicodedata.normalize("NFC", str(name)).casefold()  # as some file systems compare them

    def forms(path: Path, name: Path, number: int) -> list[Path]:
        folder = path.absolute().parent.name
        stems = name.stem, f"{folder}-{name.stem}", name.name, f"{folder}-{name.name}", f"{name.stem}-input{number}"
        return [name.parent / stem for stem in stems]

    choices = [forms(path, name, number) for number, (path, name) in enumerate(inputs, start=1)]
    counts = Counter(key(form) for own in choices for form in {key(form): form for form in own}.values())
    return [next((form for form in own if counts[key(form)] == 1), own[-1]) for own in choices]


def write_new(path: Path, text: str) -> None:
    """If another file has the name already, take the next free of `name-2`, `name-3` and so on."""
    data = text.encode(errors="surrogateescape")
    for target in itertools.chain([path], (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))):
        if not (target.exists() or target.is_symlink()):
            with staged(target) as draft:
                draft.write_bytes(data)
            break
        if target.is_file() and target.read_bytes() == data:
            break
    if target != path:
        log.info("%s exists and is left as it is; the result is in %s", path, target)
