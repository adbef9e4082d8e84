"""Recordings with a table, as a user has them, and ways of looking at what zipa made of them."""

import json
import zlib

import numpy as np
import soundfile
from synthetic import random_phones, speak

from zipa.data.index import CutIndex


def take(number, version=0):
    """The phones and the waveform of a recording. Every version has the same length."""
    phones = random_phones(np.random.default_rng([number, version]), 6)
    return "".join(phones), speak(phones, np.random.default_rng([number, version]))


def record(folder, numbers, version=0, keep_labels=False):
    """Write `u<number>.wav`, and enter each in `folder/list.tsv`, which is returned."""
    folder.mkdir(parents=True, exist_ok=True)
    table = folder / "list.tsv"
    rows = dict(line.split("\t") for line in table.read_text().splitlines()[1:]) if table.exists() else {}
    for number in numbers:
        label, waveform = take(number, version)
        soundfile.write(folder / f"u{number:03d}.wav", waveform, 16_000)
        if not keep_labels:
            rows[f"u{number:03d}.wav"] = label
    table.write_text("audio\tipa\n" + "".join(f"{name}\t{label}\n" for name, label in sorted(rows.items())))
    return table


def labels(split):
    return {cut.id: cut.label for cut in CutIndex(split)}


def dropped(folder):
    items = json.loads((folder / "report.json").read_text())["dropped_items"]
    return {reason: sorted(names) for reason, names in items.items()}


def snapshot(folder):
    """All that is in a folder, hidden or not."""
    return {str(p.relative_to(folder)): p.is_file() and zlib.crc32(p.read_bytes()) for p in folder.rglob("*")}
