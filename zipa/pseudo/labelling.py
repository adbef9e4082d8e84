"""Running the teachers over the pool."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import Recording
from zipa.console import log, progress_bar, show_messages
from zipa.data.provenance import Source
from zipa.data.shar import mark_dropped, shard_paths, shard_writer, why_dropped, write_manifest
from zipa.errors import UNREADABLE, AudioError, ZipaError, some
from zipa.files import digest, staged
from zipa.inference.engine import open_engine
from zipa.inference.recogniser import Recogniser
from zipa.inference.transcriber import Transcriber, transcribe_with_all
from zipa.processes import parallel_map
from zipa.pseudo.pool import PoolShard, open_pool
from zipa.pseudo.store import Run, StoredShard, Teacher, language_of, write_run


@dataclass(frozen=True)
class Faculty:
    """The teachers, and how they are to be run."""

    models: Sequence[str]
    precision: str = "fp32"
    method: str = "greedy"

    def describe(self) -> list[Teacher]:
        teachers: dict[str, Teacher] = {}
        for name in self.models:
            model = open_engine(name, "cpu")
            key = digest(model.digest(), self.precision, self.method)
            if key in teachers:  # it would agree with itself
                log.warning("%s is the same model as %s, and counts once", name, teachers[key].name)
            teachers.setdefault(key, Teacher(name, key, [Source(**source) for source in model.sources]))
        return list(teachers.values())

    def transcriber(self, teacher: Teacher, device: str) -> Transcriber:
        return Recogniser(open_engine(teacher.name, device, self.precision)).transcriber(self.method)


def label_pool(
    faculty: Faculty,
    data: Sequence[Path],
    out: Path,
    store: Path,
    cutting: str,
    job: tuple[int, int],
    devices: Sequence[str],
) -> Run:
    """Do what is left of job `job[0]` (from 1) of `job[1]`, with one process for each device."""
    teachers = faculty.describe()
    pools = [open_pool(root, cutting) for root in data]
    shards = list({shard.key: shard for found, _ in pools for shard in found}.values())
    sources = list(dict.fromkeys(source for _, found in pools for source in found))
    run = Run(teachers, sources, os.path.relpath(store.resolve(), out.resolve()), [shard.key for shard in shards])
    write_run(out, run)
    own = shards[job[0] - 1 :: job[1]]
    due = [shard for shard in own if any(map(StoredShard(store / shard.key).lacks, teachers))]
    log.info("%d teachers; %d of %d shards to label", len(teachers), len(due), len(own))
    shares = [(device, due[i :: len(devices)]) for i, device in enumerate(devices[: len(due)])]
    list(parallel_map(partial(_work, faculty, teachers, store, len(shares) > 1), shares, len(shares)))
    return run


def local_devices(device: str) -> list[str]:
    """Every GPU for `auto` and `cuda`, or those of a list such as `cuda:0,cuda:2`."""
    count = torch.cuda.device_count()
    return [f"cuda:{number}" for number in range(count)] if count and device in ("auto", "cuda") else device.split(",")


def _work(
    faculty: Faculty, teachers: list[Teacher], store: Path, in_worker: bool, share: tuple[str, list[PoolShard]]
) -> None:
    device, shards = share
    if in_worker:
        show_messages()
    store.mkdir(parents=True, exist_ok=True)
    loaded: dict[str, Transcriber] = {}
    with progress_bar(shown=not in_worker) as bar:
        for number, shard in enumerate(bar.track(shards, description="shards"), start=1):
            stored = StoredShard(store / shard.key)
            with FileLock(store / f".{shard.key}.lock"):
                absent = list(filter(stored.lacks, teachers))
                loaded |= {t.key: faculty.transcriber(t, device) for t in absent if t.key not in loaded}
                if absent:
                    _label_shard(shard, stored, absent, [loaded[teacher.key] for teacher in absent])
            if bar.disable:
                log.info("%s: labelled shard %d of %d", device, number, len(shards))


def _label_shard(
    shard: PoolShard, stored: StoredShard, teachers: list[Teacher], transcribers: list[Transcriber]
) -> None:
    names: dict[str, None] = {}

    def waveforms(draft: Path | None) -> Iterator[Recording]:
        """The shard's audio. The first time through, its cuts are written to `draft` as well."""
        cuts: list[dict[str, Any]] = []
        with ExitStack() as stack:
            copy = stack.enter_context(shard_writer(*shard_paths(draft, 0))) if draft and shard.copies_audio else None
            for cut, audio in shard.clips():
                if isinstance(audio, AudioError):
                    mark_dropped(cut, UNREADABLE, str(audio))
                elif cut["id"] in names:
                    mark_dropped(cut, "duplicate id")
                elif audio is not None:
                    names[cut["id"]] = None
                    yield Recording(audio)
                if copy:  # a lost recording keeps its place in the archive, as a moment of silence
                    kept = audio if isinstance(audio, np.ndarray) and len(audio) else np.zeros(SAMPLE_RATE // 100)
                    custom = {key: value for key, value in cut["custom"].items() if key != "pointer"}
                    copy(cut["id"], kept, {"language": language_of(cut)}, custom)
                else:
                    cuts.append(cut)
        if draft and not copy:
            manifest, link = shard_paths(draft, 0)
            write_manifest(manifest, cuts)
            if shard.archive:
                link.symlink_to(shard.archive)

    with ExitStack() as stack:
        draft = None if stored.folder.exists() else stack.enter_context(staged(stored.folder))
        if draft:
            draft.mkdir()
        texts = []
        for results in transcribe_with_all(transcribers, waveforms(draft)):
            assert not isinstance(results, AudioError)  # the clips have been read already
            texts.append([result.text for result in results])
        if not draft and (lost := [c["id"] for c in stored.cuts() if not why_dropped(c) and c["id"] not in names]):
            raise ZipaError(f"earlier teachers heard {some(lost, 3)}, which cannot be read now; is the pool in reach?")
        for number, teacher in enumerate(teachers):
            hypotheses = {name: row[number] for name, row in zip(names, texts, strict=True)}
            StoredShard(draft or stored.folder).add(teacher, hypotheses)
