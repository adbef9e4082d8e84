"""The spoken names of the pictures in the game KTuberling. The package does not have their text."""

from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Utterance, required, untranscribed
from zipa.data.provenance import Source
from zipa.files import find_files

_SOURCE = Source("KTuberling (Albert Astals Cid and others)", "GPL-2.0-or-later")


def read_ktuberling(root: Path, _: Hints) -> Corpus:
    """Debian's `ktuberling-data`, unpacked. File names are in English or lack accents, so they are not used."""
    recordings = [
        path
        for path in find_files(root, r".*\.(ogg|opus|wav)")
        if path.parent.parent.name == "sounds" and "@" not in path.parent.name  # `sr@latin` and others repeat `sr`
    ]
    return Corpus([_SOURCE], map(_word, required(recordings, "sounds/<language>", root)))


def _word(audio: Path) -> Dropped:
    locale = audio.parent.name
    speaker = f"ktuberling-{locale}"
    return untranscribed(Utterance(f"{speaker}-{audio.stem}", "train", locale, audio, speaker=speaker), "no text")
