"""The letters and syllables of KLettres, which teaches children to read."""

import re
from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, required, untranscribed
from zipa.data.provenance import Source
from zipa.files import find_files, read_text

_SOURCE = Source("KLettres (Anne-Marie Mahfouf and others)", "GPL-2.0-or-later")
_SOUND = re.compile(r'<sound\s+name="([^"]*)"\s+file="([^"]*)"')
_UNREADABLE = {"he": "written without vowels", "en_GB": "no G2P for the accent"}
_NO_SYLLABLE = re.compile(r"[^aeiouy]h|ll|.*:")
"""Digraphs, which may be named or sounded, and Malayalam's visarga, which is written as a colon."""


def read_klettres(root: Path, _: Hints) -> Corpus:
    """Debian's `klettres-data`, unpacked. It is all training data, with one speaker for each language."""
    lists = required(find_files(root, r"sounds\.xml"), "<language>/sounds.xml", root)
    return Corpus([_SOURCE], (item for path in lists for item in _language(path)))


def _language(sound_list: Path) -> Items:
    folder = sound_list.parent
    names: dict[Path, set[str]] = {}
    for name, file in _SOUND.findall(read_text(sound_list)):
        names.setdefault(folder.parent / file, set()).add(name.strip().lower())
    for audio in find_files(folder, r".*\.ogg"):
        yield _sound(audio, folder.name, names.get(audio, set()))


def _sound(audio: Path, locale: str, names: set[str]) -> Utterance | Dropped:
    speaker = f"klettres-{locale}"
    text = min(names, default="")
    speech = Utterance(f"{speaker}-{audio.parent.name}-{audio.stem}", "train", locale, audio, text, speaker=speaker)
    if len(names) != 1:
        return untranscribed(speech, "conflicting texts" if names else "no text")
    if locale in _UNREADABLE:
        return untranscribed(speech, _UNREADABLE[locale])
    if _is_named(text, locale) if audio.parent.name == "alpha" else _NO_SYLLABLE.fullmatch(text):
        return untranscribed(speech, "letter name")
    return speech


def _is_named(letter: str, locale: str) -> bool:
    """The name of one of Malayalam's plain letters is the syllable that it stands for."""
    return not (locale == "ml" and len(letter) == 1)
