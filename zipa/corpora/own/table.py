"""A CSV or TSV file with a row for each utterance."""

import re
import unicodedata
from pathlib import Path

from zipa.corpora.base import Corpus, Hints, Items, Utterance, dropping, required
from zipa.corpora.splitting import with_held_out
from zipa.data.provenance import Source
from zipa.data.splits import split_named
from zipa.errors import LabelError, ZipaError
from zipa.files import read_text
from zipa.formats.table import read_columns
from zipa.formats.transcripts import LANGUAGE_HEADING

_HEADINGS = {
    "audio": "(audio|wav|file|recording) ?(file|name|path|filepath|filename)?|path",
    "ipa": "ipa|phones|phonemes|phonetic( transcription)?",
    "text": "text|sentence|transcript(ion)?|orthograph(y|ic)|words?",
    "id": "(utt(erance)? ?)?id",
    "language": LANGUAGE_HEADING,
    "speaker": "speaker( ?id)?",
    "split": "split|set",
    "start": r"(start|begin)( time)?( \(s\))?",
    "end": r"(end|stop)( time)?( \(s\))?",
}


def find_tables(root: Path) -> list[Path]:
    return [root] if root.is_file() else sorted(p for p in root.iterdir() if p.suffix.lower() in (".csv", ".tsv"))


def read_tables(root: Path, hints: Hints) -> Corpus:
    """One table, or a folder of them. Audio paths are relative to the table."""
    tables = required(find_tables(root), "*.csv or *.tsv", root)
    return Corpus([Source(root.resolve().name)], with_held_out(item for t in tables for item in _rows(t, hints)))


def _rows(table: Path, hints: Hints) -> Items:
    rows = read_columns(read_text(table), _HEADINGS, lambda has: "audio" in has and bool(has & {"ipa", "text"}), table)
    if rows is None:
        raise ZipaError(f"{table} needs a header row with a column named audio, and one named text or ipa")
    for row in sorted(rows, key=lambda row: row["audio"]):
        path = Path(row["audio"].replace("\\", "/"))
        name = row.get("id") or path.as_posix().removesuffix(path.suffix)
        text = row.get("text", "")
        ipa = row.get("ipa") or (text if hints.ipa or not text else None)
        language = hints.language_or(row.get("language"), table, ipa is not None)
        split = split_named(row.get("split") or table.stem)
        if row.get("split") and not split:
            raise ZipaError(f"{table}: the split '{row['split']}' is not train, dev or test")
        with dropping(name, language) as items:
            span = None
            if row.get("start") or row.get("end"):
                span = _seconds(row.get("start") or "0"), _seconds(row["end"]) if row.get("end") else float("inf")
                name = row.get("id") or f"{name}-{round(span[0] * 1000):08d}"
            speaker = row.get("speaker") or None
            items.append(Utterance(name, split or "train", language, table.parent / path, text, ipa, speaker, span))
        yield from items


def _seconds(cell: str) -> float:
    """Seconds, with a decimal point or comma, or `H:MM:SS`."""
    cell = unicodedata.normalize("NFKC", cell)
    if not re.fullmatch(r"(\d+:\d\d:)?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", cell):
        raise LabelError("time that is not in seconds", cell)
    return sum(float(part.replace(",", ".")) * 60**i for i, part in enumerate(reversed(cell.split(":"))))
