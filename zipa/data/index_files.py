"""The files of an index: a record for each cut, a few columns of numbers, and facts about them all."""

from __future__ import annotations

import hashlib
import itertools
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.data.cuts import Cut
from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.pointers import Excerpt
from zipa.data.shar import Shard
from zipa.data.source import read_cuts
from zipa.report import Report

_CHUNK = 2000
"""Checkpoints hold the content digest, which depends on this and on `_identity`. Neither can change."""
COLUMNS = {"end": np.int64, "samples": np.int64, "language": np.int32, "weight": np.float32}
RECORDS, FAULTY, FACTS = "cuts.bin", "faulty.bin", "index.json"
_KEPT_CUSTOM = ("reference", "orthographic")


class Facts(msgspec.Struct):
    languages: list[str] = []
    digest: str = ""
    left_out: Report = msgspec.field(default_factory=Report)
    unreadable: int = 0
    fault: str = ""
    """Of the first cut that is known to be unreadable."""
    command: str | None = None
    audio_folders: set[str] = set()
    state: str = ""
    """Of the source's files and of the index's own, when it was built."""


def write_columns(shards: list[Shard], folder: Path) -> Facts:
    facts, cuts = Facts(), read_cuts(shards)
    languages: dict[str, int] = {}
    faulty: list[Cut] = []
    content = hashlib.sha256()
    encode = msgspec.msgpack.Encoder().encode
    for name in (*COLUMNS, RECORDS):
        (folder / name).touch()
    while chunk := list(itertools.islice(cuts, _CHUNK)):
        _note(chunk, facts)
        for cut in chunk:
            if cut.custom:
                cut.custom = {key: cut.custom[key] for key in _KEPT_CUSTOM if key in cut.custom}
        faulty += [cut for cut in chunk if cut.fault]
        chunk = [cut for cut in chunk if not cut.fault]
        records = list(map(encode, chunk))
        content.update(encode(_identity(chunk)))
        with (folder / RECORDS).open("ab") as file:
            columns = {
                "end": file.tell() + np.cumsum(list(map(len, records))),
                "samples": np.rint(np.array([cut.audio.seconds for cut in chunk]) * SAMPLE_RATE),
                "language": [languages.setdefault(cut.language, len(languages)) for cut in chunk],
                "weight": [cut.weight for cut in chunk],
            }
            file.write(b"".join(records))
        for name, kind in COLUMNS.items():
            with (folder / name).open("ab") as file:
                file.write(np.asarray(columns[name], kind).tobytes())
    for cut in faulty:
        facts.left_out.drop(cut.language, cut.id, cut.fault)
    (folder / FAULTY).write_bytes(encode(faulty))
    facts.languages, facts.digest = list(languages), content.hexdigest()[:24]
    return facts


def _note(cuts: list[Cut], facts: Facts) -> None:
    """Enter what has to be known of their audio before any of it is read."""
    excerpts = [cut.audio for cut in cuts if isinstance(cut.audio, Excerpt)]
    paths = {audio.pointer.path for audio in excerpts} | {audio.pointer.relative for audio in excerpts}
    facts.audio_folders.update(os.path.dirname(path) for path in paths if path)  # noqa: PTH120
    faults = [audio.fault for audio in excerpts if audio.fault]
    facts.unreadable += len(faults)
    facts.fault = facts.fault or next(iter(faults), "")
    suspects = [cut.audio for cut in cuts if isinstance(cut.audio, LhotseAudio) and not cut.audio.is_one_file]
    facts.command = facts.command or next(filter(None, map(LhotseAudio.command, suspects)), None)


def _identity(cuts: list[Cut]) -> list[list[Any]]:
    """All that training takes from them, but for where their audio lies."""
    pointers = [cut.audio.pointer for cut in cuts if isinstance(cut.audio, Excerpt)]
    return [
        [(cut.id, cut.label, cut.language, cut.custom, cut.weight) for cut in cuts],
        [(cut.audio.start, cut.audio.seconds, cut.audio.channels) for cut in cuts],
        [(pointer.digest, pointer.checksum) for pointer in pointers],
    ]
