"""IPAPack++'s OpenSLR corpora: Javanese, Sinhala, Bengali, Tamil, and two of Kazakh. Each is known by its files."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, required
from zipa.corpora.splitting import with_held_out
from zipa.data.provenance import Source
from zipa.data.splits import split_named
from zipa.errors import ZipaError, some
from zipa.files import find_files, read_text
from zipa.formats.table import keyed_lines, split_rows, table_lines


def read_openslr(root: Path, hints: Hints) -> Corpus:
    if tables := [*root.glob("utt_spk_text.tsv"), *root.glob("*/utt_spk_text.tsv")]:
        items = (item for table in tables for item in _crowdsourced(table, hints))
        return Corpus([Source("OpenSLR 35, 52 or 53", "CC-BY-SA-4.0")], with_held_out(items))
    if folders := [*root.glob("*/trans_files"), *root.glob("*/*/trans_files")]:
        return Corpus([Source("IISc-MILE Tamil, OpenSLR 127", "CC-BY-2.0")], _tamil(sorted(folders)))
    if folders := [*root.glob("Meta"), *root.glob("*/Meta")]:
        return Corpus([Source("Kazakh Speech Corpus, OpenSLR 102", "CC-BY-4.0")], _kazakh_ksc(folders[0]))
    lists = required(find_files(root, r".*\.json"), "utt_spk_text.tsv, trans_files/, Meta/ or *.json", root)
    return Corpus(
        [Source("Kazakh Speech Dataset, OpenSLR 140", "CC-BY-SA-3.0")], with_held_out(_kazakh_ksd(root, lists))
    )


def _crowdsourced(table: Path, hints: Hints) -> Items:
    folder = table.absolute().parent
    language = hints.language_or(folder.name[4:] if folder.name.startswith("asr_") else None, table)
    for number, row in enumerate(split_rows(table_lines(read_text(table)), "\t", table)):
        if len(row) != 3 and not number:
            raise ZipaError(f"{table}: expected an id, a speaker and a text, but found {str(row)[:120]}")
        audio = folder / "data" / row[0][:2] / f"{row[0]}.flac"
        yield Utterance(f"{language}-{row[0]}", "train", language, audio, " ".join(row[2:]), speaker="".join(row[1:2]))


def _with_text(utterance: Utterance, transcript: Path) -> Utterance | Dropped:
    try:
        return replace(utterance, text=read_text(transcript))
    except (ZipaError, OSError) as error:
        return Dropped(utterance.id, utterance.language, "no text", str(error))


def _tamil(folders: list[Path]) -> Items:
    for folder in folders:
        for path in sorted(folder.glob("*.txt")):
            audio = folder.with_name("audio_files") / f"{path.stem}.wav"
            yield _with_text(Utterance(path.stem, split_named(folder.parent.name) or "train", "tam", audio), path)


def _kazakh_ksc(meta: Path) -> Items:
    for table in required(sorted(meta.glob("*.csv")), "*.csv", meta):
        (first, _), *rows = keyed_lines(table) or [("", "")]
        if first != "uttID":
            raise ZipaError(f"{table}: expected columns separated by spaces, the first uttID, but found '{first[:80]}'")
        for name, _ in rows:
            transcript = meta.with_name("Transcriptions") / f"{name}.txt"
            audio = meta.with_name("Audios_flac") / f"{name}.flac"
            yield _with_text(Utterance(name, split_named(table.stem) or "train", "kaz", audio), transcript)


def _kazakh_ksd(root: Path, lists: list[Path]) -> Items:
    recordings = defaultdict(list)
    for path in find_files(root, r".*\.wav"):
        recordings[path.name].append(path)
    for path in lists:
        text = read_text(path)
        try:
            entries = [(Path(entry["wav"]), str(entry["text"])) for entry in json.loads(text)]
        except (ValueError, TypeError, KeyError):
            found = " ".join(text[:120].split())
            raise ZipaError(f"{path}: expected a list of objects with wav and text, but it begins {found}") from None
        for wav, words in entries:
            namesakes = recordings[wav.name]
            fitting = _with_longest_ending(namesakes, wav) or [root / wav]
            name = wav.stem if len(namesakes) < 2 else "-".join(wav.with_suffix("").parts[-3:])
            if len(fitting) > 1:
                yield Dropped(f"ksd-{name}", "kaz", "several recordings fit", some(list(map(str, fitting)), 3))
            else:
                yield Utterance(f"ksd-{name}", "train", "kaz", fitting[0], words, speaker=wav.parent.name)


def _with_longest_ending(paths: list[Path], listed: Path) -> list[Path]:
    """The lists name each file under a top folder that the archives do not have. Its speaker's folder has to fit."""
    for length in range(len(listed.parts), min(len(listed.parts), 2) - 1, -1):
        if fitting := [path for path in paths if path.absolute().parts[-length:] == listed.parts[-length:]]:
            return fitting
    return paths if len(paths) == 1 else []
