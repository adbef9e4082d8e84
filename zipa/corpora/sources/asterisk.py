"""The Asterisk telephone prompts: the same sentences in five languages, with one voice each."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Utterance, required
from zipa.corpora.splitting import split_for
from zipa.data.provenance import Source
from zipa.errors import LabelError
from zipa.files import decode_text

_LICENCES = {"en": "CC-BY-SA-3.0", "es": "CC-BY-SA-3.0", "fr": "CC-BY-SA-3.0", "it": "CC-BY-3.0", "ru": "CC-BY-3.0"}
_SHOWN_SYMBOL = re.compile(r"\[[\W_]*\]")  # as in "dollar [$]"
_NOTE = re.compile(r"[(\[<].*")  # a tone, a silence or a remark, which may or may not be spoken
# The rules of a language give a letter's sound, not its name.
_SPELT_OUT = re.compile(r"\b(?:[A-ZА-Я]{2,}|[b-df-hj-np-tv-xzB-DF-HJ-NP-TV-XZ])\b(?!['’]|-il|-elle)")


def read_asterisk(root: Path, _: Hints) -> Corpus:
    """Read Debian's packages unpacked into `root`, or upstream's archives unpacked into `root/<language>`."""
    scripts = {code: path for code in _LICENCES for path in sorted(root.rglob(f"core-sounds-{code}.txt*"))}
    required(scripts, "core-sounds-<language>.txt", root)
    sources = [Source(f"Asterisk core sounds ({language})", _LICENCES[language]) for language in scripts]
    return Corpus(sources, (item for language, path in scripts.items() for item in _prompts(root, language, path)))


def _prompts(root: Path, language: str, script: Path) -> Iterator[Utterance | Dropped]:
    voice = next((path for path in sorted(root.rglob(f"{language}_??_*")) if path.is_dir()), script.parent)
    recordings = {path.relative_to(voice).with_suffix("").as_posix(): path for path in voice.rglob("*.g722")}
    texts = _read_script(script)
    for name in sorted(texts.keys() | recordings.keys()):
        identifier = f"{language}-{name.replace('/', '-')}"
        split = split_for(name)  # every language has the same prompts, so the name alone decides
        try:
            if name not in recordings:
                raise LabelError("no audio")
            text = _spoken_text(name, texts[name], language)
        except LabelError as error:
            audio = recordings.get(name)
            speech = Utterance(identifier, split, language, audio, ipa="", speaker=language) if audio else None
            yield Dropped(identifier, language, error.reason, error.detail, speech)
        else:
            yield Utterance(identifier, split, language, recordings[name], text, speaker=language)


def _read_script(path: Path) -> defaultdict[str, set[str]]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    texts = defaultdict(set)
    for line in decode_text(data, path).splitlines():
        name, colon, text = line.strip().partition(":")
        if colon and not name.startswith(";"):
            texts[name.strip()].add(text.strip())
    return texts


def _spoken_text(name: str, texts: set[str], language: str) -> str:
    if len(texts) != 1:
        raise LabelError("conflicting texts" if texts else "no text", " | ".join(sorted(texts)))
    text = _SHOWN_SYMBOL.sub("", min(texts)).strip()
    if note := _NOTE.search(text):
        raise LabelError("note in brackets", note[0][:60])
    if re.fullmatch("letters/.", name) or (language != "en" and _SPELT_OUT.search(text)):
        raise LabelError("spelt-out letters", text[:60])
    return text
