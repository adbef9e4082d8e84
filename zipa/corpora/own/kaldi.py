"""Kaldi data folders."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from zipa.audio.read import as_waveform, read_audio
from zipa.console import log
from zipa.corpora.base import Audio, Corpus, Deferred, Dropped, Hints, Items, Utterance, dropping, required
from zipa.corpora.splitting import with_held_out
from zipa.data.provenance import Source
from zipa.data.splits import split_named
from zipa.errors import AudioError, ZipaError, some
from zipa.files import fingerprint
from zipa.formats.table import keyed_lines
from zipa.ipa.arpabet import arpabet_to_ipa


def kaldi_folders(root: Path) -> list[Path]:
    """`root` itself, or else those of its subfolders that are data folders."""
    return [path.parent for path in list(root.glob("wav.scp")) or sorted(root.glob("*/wav.scp"))]


def read_kaldi(root: Path, hints: Hints) -> Corpus:
    """`wav.scp` and `text`, with any `segments`, `utt2spk` and `utt2lang`."""
    folders = required(kaldi_folders(root), "wav.scp", root)
    if len(folders) > 1 and (unnamed := [folder.name for folder in folders if not split_named(folder.name)]):
        log.warning("taken as training data, because their names say neither dev nor test: %s", some(unnamed))
    items = (item for folder in folders for item in _utterances(folder.absolute(), hints))
    return Corpus([Source(root.resolve().name)], with_held_out(items))


def _utterances(folder: Path, hints: Hints) -> Items:
    recordings, texts = read_recordings(folder, hints), read_map(folder / "text")
    speakers, languages, segments = (
        read_map(folder / name) if (folder / name).exists() else {} for name in ("utt2spk", "utt2lang", "segments")
    )
    pronunciations = _pronunciations(folder.with_name("resource") / "text-phone")
    split = split_named(folder.name) or "train"
    places = {name: _segment(segments[name], folder) if segments else (name, None) for name in segments or recordings}
    for name in sorted(places.keys() | texts.keys(), key=lambda name: (places.get(name, ("",))[0], name)):
        language = hints.language_or(languages.get(name, "eng" if pronunciations else None), folder)
        recording, span = places.get(name, (None, None))
        if name not in texts or recording not in recordings:
            yield Dropped(name, language, "no audio" if name in texts else "no text")
            continue
        with dropping(name, language) as items:
            text, ipa = ("", texts[name]) if hints.ipa else (texts[name], None)
            if name in pronunciations:
                ipa = " ".join(arpabet_to_ipa(word) for _, word in sorted(pronunciations[name].items()))
            items.append(Utterance(name, split, language, recordings[recording], text, ipa, speakers.get(name), span))
        yield from items


def read_map(path: Path) -> dict[str, str]:
    table: dict[str, str] = {}
    if repeated := [key for key, value in keyed_lines(path) if table.setdefault(key, value) != value]:
        raise ZipaError(f"{path}: duplicate ids: {some(repeated)}")
    return table


def _segment(line: str, folder: Path) -> tuple[str, tuple[float, float]]:
    try:
        recording, start, end = line.split()
        return recording, (float(start), float("inf") if float(end) == -1 else float(end))
    except ValueError:
        raise ZipaError(f"{folder / 'segments'}: expected a recording, a start and an end, but found {line}") from None


def _pronunciations(path: Path) -> Mapping[str, dict[int, list[str]]]:
    """speechocean762's `text-phone`: each word's ARPAbet, under `<utterance>.<word number>`."""
    words: dict[str, dict[int, list[str]]] = defaultdict(dict)
    for key, phones in keyed_lines(path) if path.exists() else ():
        name, _, number = key.rpartition(".")
        if not number.isdecimal():
            raise ZipaError(f"{path}: expected keys such as utterance.0, but found {key}")
        words[name][int(number)] = [phone.partition("_")[0] for phone in phones.split()]
    return words


def read_recordings(folder: Path, hints: Hints) -> dict[str, Audio]:
    """`wav.scp`, whose entries are paths, `<file>.ark:<offset>`, or commands that end in `|`."""
    entries = read_map(folder / "wav.scp")
    # Kaldi runs from a recipe's top folder, wherever that is.
    bases = [folder, *folder.parents[:2], Path.cwd(), *folder.parents[2:]]
    recordings: dict[str, Audio] = {}
    for name, entry in entries.items():
        if entry.endswith("|"):
            if not hints.run_commands:
                raise ZipaError(f"{folder / 'wav.scp'} holds commands ({entry[:80]}); to run them, pass --run-commands")
            recordings[name] = Deferred(entry, partial(_run, entry[:-1]))
            continue
        in_archive = re.fullmatch(r"(.+):(\d+)", entry)
        file = in_archive[1] if in_archive else entry
        path = next((Path(os.path.normpath(base / file)) for base in bases if (base / file).exists()), folder / file)
        if in_archive and path.exists():
            key = f"{path}:{in_archive[2]}:{fingerprint([path])}"
            recordings[name] = Deferred(key, partial(_read_ark, path, int(in_archive[2])))
        else:
            recordings[name] = path
    return recordings


def _run(command: str) -> np.ndarray:
    result = subprocess.run(command, shell=True, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    if result.returncode:
        raise AudioError(f"'{command}' failed: {result.stderr.decode(errors='replace').strip()[-200:]}")
    return read_audio(result.stdout)


def _read_ark(path: Path, offset: int) -> np.ndarray:
    from kaldiio.matio import read_kaldi as read_entry

    with path.open("rb") as file:
        file.seek(offset)
        # Checked here because kaldiio would also unpickle an entry.
        if not (opening := file.read(5)).startswith((b"RIFF", b"AUDIO")):
            raise AudioError(f"{path}:{offset} is not audio: it begins {opening!r}")
        file.seek(offset)
        try:
            rate, samples = read_entry(file)
        except Exception as error:  # from whichever decoder the entry calls for
            raise AudioError(f"cannot read {path}:{offset}: {error}") from None
    if samples.ndim == 2:
        samples = samples.mean(axis=1).astype(samples.dtype)
    return as_waveform(samples, rate, f"{path}:{offset}")
