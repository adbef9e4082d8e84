"""Running the teachers over the pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from filelock import FileLock

from zipa.backends.onnx_files import is_export, open_export
from zipa.backends.pytorch import TorchBackend
from zipa.console import log, progress_bar, show_messages
from zipa.data.provenance import Source
from zipa.files import Place, digest
from zipa.inference.loading import open_backend
from zipa.inference.transcriber import Transcriber
from zipa.models.device import choose_device
from zipa.models.location import model_places
from zipa.models.store import open_model
from zipa.outputs import Output
from zipa.processes import parallel_map
from zipa.pseudo.clips import PoolShard
from zipa.pseudo.hypotheses import RUN_FILE, Run, ShardEntry, StoredShard, Teacher, read_run, write_run
from zipa.pseudo.pool import open_pool
from zipa.pseudo.shard_work import is_up_to_date, label_shard
from zipa.search.options import DecodeOptions


@dataclass(frozen=True)
class Ensemble:
    """The teachers, and how they are to be run."""

    models: Sequence[str]
    precision: str = "fp32"
    method: str | None = None
    """By default each model's own."""

    def describe(self) -> list[Teacher]:
        teachers: dict[str, Teacher] = {}
        for name in self.models:
            model = open_export(Path(name)) if is_export(Path(name), "fp32") else TorchBackend(open_model(name), "cpu")
            key = digest(model.digest(), self.precision, self.method or model.default_method)
            if key in teachers:  # it would agree with itself
                log.warning("%s is the same model as %s, and counts once", name, teachers[key].name)
            teachers.setdefault(key, Teacher(name, key, [Source(**source) for source in model.sources]))
        return list(teachers.values())

    def transcriber(self, teacher: Teacher, device: str) -> Transcriber:
        return Transcriber(open_backend(teacher.name, device, self.precision), DecodeOptions(self.method))


@dataclass(frozen=True)
class PoolOptions:
    data: Sequence[Path]
    cutting: str = "pauses"
    run_commands: bool = False


class Job(NamedTuple):
    """One of the jobs that share a pool. They are numbered from 1."""

    number: int = 1
    of: int = 1


class _Task(NamedTuple):
    shard: PoolShard
    stored: StoredShard


def label_pool(
    ensemble: Ensemble,
    pool: PoolOptions,
    output: Output,
    later: Sequence[str],
    store: Path,
    job: Job,
    devices: Sequence[str],
) -> Run:
    """Do what is left of the job, with one process for each device. `later` are the names that will be written next."""
    out = output.folder
    output.protect([*pool.data, *(place for model in ensemble.models for place in model_places(model))])
    output.check(RUN_FILE, *later)
    teachers = ensemble.describe()
    pools = [open_pool(root, pool.cutting, pool.run_commands, (out, out / "train", store)) for root in pool.data]
    output.protect(place for opened in pools for place in opened.places)
    output.check(RUN_FILE, *later)

    with output.claimed():  # the first job of an array names the shards, and the others take its names
        shards = _by_key([shard for opened in pools for shard in opened.shards], out)
        sources = list(dict.fromkeys(source for opened in pools for source in opened.sources))
        entries = [ShardEntry(key, Place.of(shard.base, out), shard.state) for key, shard in shards.items()]
        settings = {"precision": ensemble.precision, "method": ensemble.method or "default", "cutting": pool.cutting}
        run = Run(teachers, sources, Place.of(store, out), [*entries], settings)
        write_run(output, run)

    store.mkdir(parents=True, exist_ok=True)
    tasks = [_Task(shard, StoredShard(store / key, (shard.base,))) for key, shard in shards.items()]
    own = tasks[job.number - 1 :: job.of]
    due = [task for task in own if not _is_done(task, teachers)]
    log.info("%d teachers; %d of %d shards to label", len(teachers), len(due), len(own))
    shares = [(device, due[i :: len(devices)]) for i, device in enumerate(devices[: len(due)])]
    list(parallel_map(partial(_work, ensemble, teachers, len(shares) > 1), shares, len(shares)))
    return run


def local_devices(device: str) -> list[str]:
    """Every GPU for `auto` and `cuda`, or those of a list such as `cuda:0,cuda:2`."""
    chosen = [choose_device(name) for name in device.split(",")]
    if device in ("auto", "cuda") and chosen[0].type == "cuda":
        return [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return list(map(str, chosen))


def _by_key(shards: list[PoolShard], out: Path) -> dict[str, PoolShard]:
    """A shard whose files are untouched since the last run keeps its key, and is not read."""
    earlier = read_run(out).shards if (out / RUN_FILE).exists() else []
    keys = {(entry.base.absolute, entry.state): entry.key for entry in earlier if isinstance(entry, ShardEntry)}
    return {keys.get((str(shard.base.resolve()), shard.state)) or shard.identify(): shard for shard in shards}


def _lock(stored: StoredShard) -> FileLock:
    return FileLock(stored.folder.with_name(f".{stored.folder.name}.lock"))


def _is_done(task: _Task, teachers: list[Teacher]) -> bool:
    if not task.stored.is_there(teachers):
        return False
    with _lock(task.stored):
        return is_up_to_date(task.shard, task.stored, teachers)


def _work(ensemble: Ensemble, teachers: list[Teacher], in_worker: bool, share: tuple[str, list[_Task]]) -> None:
    device, tasks = share
    if in_worker:
        show_messages()
    loaded: dict[str, Transcriber] = {}

    def load(teacher: Teacher) -> Transcriber:
        if teacher.key not in loaded:
            loaded[teacher.key] = ensemble.transcriber(teacher, device)
        return loaded[teacher.key]

    with progress_bar(shown=not in_worker) as bar:
        for number, (shard, stored) in enumerate(bar.track(tasks, description="shards"), start=1):
            with _lock(stored):
                if not is_up_to_date(shard, stored, teachers):  # another job may have come first
                    label_shard(shard, stored, teachers, load)
            if bar.disable:
                log.info("%s: labelled shard %d of %d", device, number, len(tasks))
