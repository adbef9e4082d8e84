"""The acted dialogue of the game Fish Fillets NG, in Czech and Dutch."""

import re
from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, required
from zipa.corpora.splitting import split_for
from zipa.data.provenance import Source
from zipa.files import find_files, read_text

_STRING = r'"((?:[^"\\]|\\.)*)"'
_LINE = re.compile(rf"dialogId\(\s*{_STRING}(?:\s*,\s*{_STRING})*\s*\)\s*dialogStr\(\s*{_STRING}")


def read_fillets(root: Path, _: Hints) -> Corpus:
    """Debian's `fillets-ng-data`, `-cs` and `-nl`, unpacked into one folder."""
    recordings = [path for path in find_files(root, r".*\.ogg") if path.parent.name in ("cs", "nl")]
    scripts = required(find_files(root, r".*dialogs_(cs|nl)\.lua"), "dialogs_<language>.lua", root)
    return Corpus(
        [Source("Fish Fillets NG", "GPL-2.0-or-later")], _lines(required(recordings, "speech", root), scripts)
    )


def _lines(recordings: list[Path], scripts: list[Path]) -> Items:
    texts = {
        (script.parent.name, script.stem[-2:], name): text
        for script in scripts
        for name, _, text in _LINE.findall(read_text(script))
    }
    for path in recordings:
        level, language = "share" if path.parents[2].name == "share" else path.parents[1].name, path.parent.name
        name = f"{language}-{path.parents[1].name}-{path.stem}"
        text = texts.get((level, language, path.stem))
        if text is None or "\\" in text:
            yield Dropped(name, language, "no text" if text is None else "symbol with no known reading")
        else:  # some lines recur in several levels, so their names alone decide the split
            yield Utterance(name, split_for(path.stem), language, path, text)
