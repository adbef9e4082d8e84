"""Common Voice, LibriSpeech, MLS, AISHELL-1 and FLEURS.

Lhotse's recipes for these open every recording before they return and stop at a damaged one, and its AISHELL recipe
removes the word spaces that G2P needs. So the transcripts are read here, and the audio is left to the workers.
"""

import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, required
from zipa.data.provenance import Source
from zipa.data.splits import split_named
from zipa.errors import ZipaError
from zipa.files import find_files, read_text
from zipa.formats.table import keyed_lines, read_columns, split_rows, table_lines

_SPLITS = ("train", "dev", "test")


def _folders_with(root: Path, *names: str) -> list[Path]:
    """`root` or its subfolders, down to two levels: a full search would list millions of recordings."""
    found = {path.parent for name in names for depth in range(3) for path in root.glob("*/" * depth + name)}
    return required(sorted(found), names[0], root)


def read_common_voice(root: Path, hints: Hints) -> Corpus:
    """`<locale>/{train,dev,test}.tsv` and `<locale>/clips/`. `validated.tsv` holds the test clips too: not read."""
    headings = {"speaker": "client id", "path": "path", "text": "sentence", "locale": "locale"}

    def items(folders: list[Path]) -> Items:
        for table in (path for folder in folders for s in _SPLITS if (path := folder / f"{s}.tsv").exists()):
            ragged: list[list[str]] = []
            rows = read_columns(read_text(table), headings, lambda has: {"path", "text"} <= has, table, ragged)
            yield from (Dropped(row[1], table.absolute().parent.name, "malformed row") for row in ragged)
            if rows is None:
                raise ZipaError(f"{table} has no columns named path and sentence")
            for row in rows:
                language = row.get("locale") or hints.language or table.absolute().parent.name
                audio = table.with_name("clips") / row["path"]
                yield Utterance(audio.stem, table.stem, language, audio, row["text"], speaker=row.get("speaker"))

    folders = _folders_with(root, *(f"{split}.tsv" for split in _SPLITS))
    languages = [hints.language or folder.absolute().name for folder in folders]
    return Corpus([Source("Common Voice", "CC0-1.0")], items(folders), languages=languages)


def read_librispeech(root: Path, _: Hints) -> Corpus:
    """`<part>/<speaker>/<chapter>/`. The parts keep their names."""

    def items(transcripts: list[Path]) -> Items:
        for path in transcripts:
            part = path.absolute().parents[2].name
            if not split_named(part):
                raise ZipaError(f"expected {path} in a part such as test-clean, but it is in '{part}'")
            split = "train" if part.startswith("train") else part
            for name, text in keyed_lines(path):
                yield Utterance(name, split, "eng", path.with_name(f"{name}.flac"), text, speaker=name.split("-")[0])

    transcripts = required(find_files(root, r".*\.trans\.txt"), "*.trans.txt", root)
    return Corpus([Source("LibriSpeech", "CC-BY-4.0")], items(transcripts))


def read_mls(root: Path, hints: Hints) -> Corpus:
    """`mls_<language>[_opus]/<split>/transcripts.txt`, with FLAC or Opus below it."""

    def items(folders: list[Path]) -> Items:
        for folder in (folder for folder in folders if folder.name in _SPLITS):
            corpus = folder.absolute().parent.name
            language = hints.language_or(corpus.split("_")[1] if corpus.startswith("mls_") else None, folder)
            recordings = {path.stem: path for path in find_files(folder, r".*\.(flac|opus)")}
            for name, text in keyed_lines(folder / "transcripts.txt"):
                audio = recordings.get(name, folder / "audio" / name)
                yield Utterance(f"{language}-{name}", folder.name, language, audio, text, speaker=name.split("_")[0])

    folders = _folders_with(root, "transcripts.txt")
    corpora = {folder.absolute().parent.name for folder in folders}
    languages = [corpus.split("_")[1] for corpus in sorted(corpora) if corpus.startswith("mls_")]
    return Corpus([Source("Multilingual LibriSpeech", "CC-BY-4.0")], items(folders), languages=languages)


def read_aishell(root: Path, _: Hints) -> Corpus:
    """`transcript/aishell_transcript_v0.8.txt` and `wav/<split>/<speaker>/`."""
    folder = _folders_with(root, "aishell_transcript_v0.8.txt")[0]
    texts = dict(keyed_lines(folder / "aishell_transcript_v0.8.txt"))
    recordings = folder.absolute().with_name("wav")
    paths = required(sorted(recordings.glob("*/*/*.wav")), "<split>/<speaker>/*.wav (unpack each speaker)", recordings)
    items = (
        Utterance(path.stem, path.parents[1].name, "cmn", path, texts[path.stem], speaker=path.parent.name)
        if path.stem in texts
        else Dropped(path.stem, "cmn", "no text")
        for path in paths
    )
    return Corpus([Source("AISHELL-1", "Apache-2.0")], items)


def read_fleurs(root: Path, _: Hints) -> Corpus:
    """`<code>/<split>.tsv`, with `<code>/audio/<split>.tar.gz` packed or unpacked."""
    folders = _folders_with(root, *(f"{split}.tsv" for split in _SPLITS))
    tables = [path for folder in folders for split in _SPLITS if (path := folder / f"{split}.tsv").exists()]
    items = (item for table in tables for item in _fleurs_split(table))
    return Corpus([Source("FLEURS", "CC-BY-4.0")], items, languages=[folder.absolute().name for folder in folders])


def _fleurs_split(table: Path) -> Items:
    code, texts = table.absolute().parent.name, {}
    for row in split_rows(table_lines(read_text(table)), "\t", table):
        if len(row) >= 4 and row[1].endswith(".wav"):
            texts[row[1]] = row[2]  # the normalised text has lost the marks that show 3.5 to be unreadable
        elif texts:
            yield Dropped(f"{code}-{row[0][:40]}", code, "malformed row")
        else:
            raise ZipaError(f"{table}: expected a number, a WAV's name and two texts, but found {str(row)[:120]}")
    for name, audio in _fleurs_audio(table.with_name("audio") / table.stem):
        if name in texts:
            yield Utterance(f"{code}-{Path(name).stem}", table.stem, code, audio, texts.pop(name))
    yield from (Dropped(f"{code}-{Path(name).stem}", code, "no audio") for name in texts)


def _fleurs_audio(folder: Path) -> Iterator[tuple[str, Path | bytes]]:
    if folder.is_dir():
        yield from ((path.name, path) for path in sorted(folder.iterdir()))
    elif (packed := folder.with_suffix(".tar.gz")).exists():
        try:
            with tarfile.open(packed, "r|gz") as archive:
                for member in archive:
                    if member.isfile() and (file := archive.extractfile(member)):
                        yield Path(member.name).name, file.read()
        except (tarfile.TarError, zlib.error, EOFError) as error:
            raise ZipaError(f"{packed} is damaged ({error}); download it again") from None
