"""Writing a prepared folder shard by shard: in parallel, and carrying on where an interrupted run stopped."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from zipa.console import progress_bar
from zipa.data.provenance import Source, check_split, publish_splits, read_provenance
from zipa.data.shar import shard_paths
from zipa.errors import ZipaError
from zipa.files import exclusive, remove, staged, write_json
from zipa.processes import workers
from zipa.report import Report

Work = Callable[[Path, Path], Report]
"""Writes a shard's manifest and its archive. It is sent to a worker process."""


class Shard(NamedTuple):
    split: str
    key: str
    """Changes whenever the shard's contents would."""
    work: Callable[[], Work]
    """Called in the main process, and only if the shard is not done yet."""


class _Done(msgspec.Struct):
    split: str
    report: Report


def write_shards(
    shards: Iterable[Shard], out: Path, sources: list[Source], report: Report, jobs: int, keep_others: bool = False
) -> None:
    """Write `out/<split>/` and `out/corpus.json`, and add each shard's account to `report`."""
    drafts = out / ".partial"
    with exclusive(out), progress_bar() as bar:
        drafts.mkdir(exist_ok=True)
        task = bar.add_task("shards", total=None)
        folders: list[Path] = []
        running: deque[Future[None]] = deque()
        with workers(jobs) if jobs > 1 else ThreadPoolExecutor(1) as pool:
            for shard in shards:
                check_split(out, shard.split)
                folders.append(folder := drafts / f"{shard.split}.{shard.key}")
                if not folder.exists():
                    running.append(pool.submit(_write_one, shard.work(), shard.split, folder))
                while len(running) > jobs + 1:  # a waiting shard may hold its audio in memory
                    running.popleft().result()
                bar.update(task, completed=len(folders) - len(running))
            for future in running:
                future.result()
        _publish(folders, out, sources, report, keep_others)
        remove(drafts)


def _write_one(work: Work, split: str, folder: Path) -> None:
    with staged(folder) as draft:
        draft.mkdir()
        write_json(draft / "done.json", msgspec.to_builtins(_Done(split, work(*shard_paths(draft, 0)))))


def _publish(folders: list[Path], out: Path, sources: list[Source], report: Report, keep_others: bool) -> None:
    splits: dict[str, list[tuple[Path, Path]]] = {}
    for folder in folders:
        done = msgspec.json.decode((folder / "done.json").read_bytes(), type=_Done)
        report.merge(done.report)
        if done.report.total().kept:
            splits.setdefault(done.split, []).append(shard_paths(folder, 0))
    if not splits:
        if read_provenance(out) is None:  # whatever was prepared before stays as it is
            report.write(out)
        examples = (
            f"; for one, {name}: {why}" for items in report.dropped_items.values() for name, why in items.items() if why
        )
        raise ZipaError(f"nothing to prepare: {report.summary()}{next(examples, '')}")
    # Hard links leave the drafts whole, in case this is interrupted.
    publish_splits(out, sources, splits, partial(os.link, follow_symlinks=False), keep_others)
