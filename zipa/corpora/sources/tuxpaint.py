"""The spoken names of Tux Paint's picture stamps."""

import re
from pathlib import Path

import regex

from zipa.corpora.base import Corpus, Dropped, Hints, Utterance, required, untranscribed
from zipa.data.provenance import Source
from zipa.files import find_files, read_text

_SOURCE = Source("Tux Paint stamps (Bill Kendrick and others)", "GPL-2.0-or-later")
_RECORDING = re.compile(r"(?P<stamp>.+)_desc(_(?P<locale>[a-z]{2,3}(_[A-Z]{2})?))?(\.ogg|\.wav)+")
"""A stamp's other sounds, without `_desc`, are sound effects."""
_ENGLISH = "en"
_UNCERTAIN = regex.compile(
    r"""
    \d                                       # a number, which may be inflected
    | [()\[\]/]                              # a remark or an alternative, which may not be spoken
    | [.,:;!?–—].*\p{L} | \s-                # a second clause, which most speakers leave out
    | \b\p{Lu}{2,}\b                         # an abbreviation
    | (?<!['’])\b\p{L}\W*$                   # a letter's name, as in `The letter k.`
    | [\p{Cyrillic}\p{Greek}].*\p{Latin}     # a foreign word
    | \p{Latin}.*[\p{Cyrillic}\p{Greek}]
    """,
    regex.VERBOSE,
)


def read_tuxpaint(root: Path, _: Hints) -> Corpus:
    """Debian's `tuxpaint-stamps-default`, unpacked. It is all training data, with one speaker for each language."""
    found = [(path, name) for path in find_files(root, r".*_desc.*") if (name := _RECORDING.fullmatch(path.name))]
    required(found, "recordings such as cat_desc_fr.ogg", root)
    return Corpus([_SOURCE], (_stamp(path, name["stamp"], name["locale"] or _ENGLISH) for path, name in found))


def _stamp(audio: Path, stamp: str, locale: str) -> Utterance | Dropped:
    speaker = f"tuxpaint-{locale}"
    folders = audio.parent.as_posix().rpartition("/stamps/")[2].split("/")[-3:]
    texts = _descriptions(audio.with_name(f"{stamp}.txt"))
    text = texts.get(locale, "")
    speech = Utterance("-".join([speaker, *folders, stamp]), "train", locale, audio, text, speaker=speaker)
    if "alphabets" in folders:
        return untranscribed(speech, "letter name")
    if not text:
        return untranscribed(speech, "no text")
    if locale != _ENGLISH and text == texts[_ENGLISH]:
        return untranscribed(speech, "untranslated text")
    if _UNCERTAIN.search(text):
        return untranscribed(speech, "text with no certain reading")
    return speech


def _descriptions(path: Path) -> dict[str, str]:
    """By locale. The first line is English, and the others are `<locale>.utf8=<text>`."""
    english, *translations = (read_text(path).splitlines() if path.is_file() else None) or [""]
    texts = {_ENGLISH: english.strip()}
    for line in translations:
        locale, _, text = line.partition(".utf8=")
        texts[locale] = text.strip()
    return texts
