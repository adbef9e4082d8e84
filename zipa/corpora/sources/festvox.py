"""The Russian sentences from which Festival's voice `msu_ru_nsh_clunits` was built."""

import re
from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, required
from zipa.data.provenance import Source
from zipa.files import find_files, read_text

_SOURCE = Source("Festvox Russian voice (Nickolay V. Shmyrev)", "BSD-like")
_PROMPT = re.compile(r'\(\s*(\S+)\s+"(.*)"\s*\)')
_STRESS = "+"


def read_festvox_ru(root: Path, _: Hints) -> Corpus:
    """Debian's `festvox-ru`, unpacked. It is all training data, from one speaker."""
    script = required(find_files(root, r"txt\.done\.data"), "etc/txt.done.data", root)[0]
    return Corpus([_SOURCE], _sentences(script))


def _sentences(script: Path) -> Items:
    for name, text in _PROMPT.findall(read_text(script)):
        audio = script.parent.with_name("wav") / f"{name}.wav"
        if audio.is_file():
            yield Utterance(f"festvox-{name}", "train", "rus", audio, text.replace(_STRESS, ""), speaker="festvox-ru")
        else:
            yield Dropped(f"festvox-{name}", "rus", "no audio")
