"""The acted dialogue of the game Fish Fillets NG, in Czech and Dutch."""

import re
from pathlib import Path
from typing import NamedTuple

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, required, untranscribed
from zipa.corpora.splitting import split_for
from zipa.data.provenance import Source
from zipa.files import find_files, read_text

_STRING = r'"((?:[^"\\]|\\.)*)"'
_LINE = re.compile(rf"dialogId\(\s*{_STRING}\s*,\s*{_STRING}(?:\s*,\s*{_STRING})*\s*\)\s*dialogStr\(\s*{_STRING}")


class _Line(NamedTuple):
    role: str
    """Named after the font of its subtitles: the two fish are `small` and `big`. An actor may have several roles."""
    text: str


def read_fillets(root: Path, _: Hints) -> Corpus:
    """Debian's `fillets-ng-data`, `-cs` and `-nl`, unpacked into one folder."""
    recordings = [path for path in find_files(root, r".*\.ogg") if path.parent.name in ("cs", "nl")]
    scripts = required(find_files(root, r".*dialogs_(cs|nl)\.lua"), "dialogs_<language>.lua", root)
    return Corpus(
        [Source("Fish Fillets NG", "GPL-2.0-or-later")], _lines(required(recordings, "speech", root), scripts)
    )


def _lines(recordings: list[Path], scripts: list[Path]) -> Items:
    lines = {
        (script.parent.name, script.stem[-2:], name): _Line(font.removeprefix("font_") or "other", text)
        for script in scripts
        for name, font, _, text in _LINE.findall(read_text(script))
    }
    for path in recordings:
        level, language = "share" if path.parents[2].name == "share" else path.parents[1].name, path.parent.name
        name = f"{language}-{path.parents[1].name}-{path.stem}"
        line = lines.get((level, language, path.stem))
        if line is None:  # it may not be speech
            yield Dropped(name, language, "no text")
            continue
        split = split_for(path.stem)  # some lines recur in several levels, so their names alone decide
        speech = Utterance(name, split, language, path, line.text, speaker=f"fillets-{language}-{line.role}")
        yield untranscribed(speech, "symbol with no known reading") if "\\" in line.text else speech
