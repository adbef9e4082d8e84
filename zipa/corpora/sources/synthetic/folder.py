"""The folder that `zipa synthesise` writes and `zipa prepare synthetic` reads."""

from dataclasses import replace
from pathlib import Path

import soundfile

from zipa.audio import SAMPLE_RATE
from zipa.corpora.base import Corpus, Hints, Utterance, required
from zipa.corpora.own.table import read_tables
from zipa.corpora.sources.synthetic.cuts import synthesise
from zipa.data.provenance import Source
from zipa.files import write_text
from zipa.formats.table import table_row
from zipa.ipa.languages import UNKNOWN
from zipa.outputs import Output, refuse_unfinished

SOURCE = Source("Synthetic words, spoken by eSpeak NG", "GPL-3.0-or-later")
"""The terms are eSpeak NG's, because the speech contains its recordings of consonants."""
_TABLE, _AUDIO = "words.tsv", "audio"


def write_synthetic(output: Output, minutes: float, seed: int) -> int:
    """Write audio files and a table of their labels. Returns how many there are."""
    rows, seconds = [], 0.0
    with output.replacing(_TABLE, _AUDIO) as draft:
        (draft / _AUDIO).mkdir()
        for cut in synthesise(seed):
            path = f"{_AUDIO}/{cut.id}.wav"
            soundfile.write(draft / path, cut.waveform, SAMPLE_RATE)
            rows.append(table_row(cut.id, path, cut.speaker, UNKNOWN, cut.ipa))
            seconds += len(cut.waveform) / SAMPLE_RATE
            if seconds >= 60 * minutes:
                break
        write_text(draft / _TABLE, "".join([table_row("id", "audio", "speaker", "language", "ipa"), *rows]))
    return len(rows)


def read_synthetic(root: Path, hints: Hints) -> Corpus:
    """All of it is for training: an error rate on synthetic speech says little about real speech."""
    refuse_unfinished(root / _TABLE)
    table = required(root.glob(_TABLE), f"{_TABLE} from zipa synthesise", root)[0]
    items = read_tables(table, hints).items
    return Corpus([SOURCE], (replace(item, split="train") if isinstance(item, Utterance) else item for item in items))
