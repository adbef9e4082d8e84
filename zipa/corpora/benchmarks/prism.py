"""PRiSM's copies of its test sets (arXiv 2601.14046): Kaldi-style folders, or the hub's Parquet files."""

import re
from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, required
from zipa.corpora.own.kaldi import kaldi_folders, read_map, read_recordings
from zipa.data.provenance import Source
from zipa.errors import ZipaError, some
from zipa.files import find_files

_SOURCES = [Source("PRiSM's test sets", "varies by set; most are non-commercial")]
_NAMES = {"l2arctic_perceived": "l2arctic", "gmuaccent": "accent-archive", "tusom2021": "tusom"}
_TEXT_COLUMNS = ("transcript", "ipa", "phones", "phonemes", "text")


def read_prism(root: Path, hints: Hints) -> Corpus:
    """Each `test_<set>` folder becomes a split named after its set. Parquet files become the split `test`."""
    if folders := kaldi_folders(root):
        return Corpus(_SOURCES, (item for folder in folders for item in _from_kaldi(folder.absolute(), hints)))
    tables = required(find_files(root, r".*\.parquet"), "wav.scp or *.parquet", root)
    return Corpus(_SOURCES, (item for table in tables for item in _from_parquet(table, hints)))


def _from_kaldi(folder: Path, hints: Hints) -> Items:
    name = folder.name.removeprefix("test_")
    references = read_map(folder / "text.good")
    tags = next((read_map(folder / file) for file in ("text.lang", "text") if (folder / file).exists()), {})
    for utterance, audio in read_recordings(folder, hints).items():
        tag = re.match("<([^>]+)>", tags.get(utterance, ""))
        language = tag[1] if tag else hints.language or ""
        if utterance in references:
            yield Utterance(utterance, _NAMES.get(name, name), language, audio, ipa=references[utterance])
        else:
            yield Dropped(utterance, language, "no text")


def _from_parquet(path: Path, hints: Hints) -> Items:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(path)
        columns = table.schema_arrow.names
        text = next((name for name in _TEXT_COLUMNS if name in columns), None)
        if text is None or "audio" not in columns:
            raise ZipaError(f"{path}: expected the columns audio and transcript, but found {some(columns)}")
        for number, row in enumerate(row for batch in table.iter_batches(16) for row in batch.to_pylist()):
            name = str(row.get("id") or row.get("utt_id") or f"{path.stem}-{number}")
            audio = row["audio"].get("bytes") if isinstance(row["audio"], dict) else row["audio"]
            ipa = " ".join(row[text]) if isinstance(row[text], list) else row[text] or ""
            language = row.get("lang") or row.get("language") or hints.language or ""
            if isinstance(audio, bytes):
                yield Utterance(name, "test", language, audio, ipa=ipa)
            else:
                yield Dropped(name, language, "no audio", f"the audio column holds {str(row['audio'])[:80]}")
    except pyarrow.ArrowException as error:
        raise ZipaError(f"{path} is not a readable Parquet file: {error}") from None
