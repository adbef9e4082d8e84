"""Writing a prepared folder shard by shard: in parallel, and carrying on where an interrupted run stopped."""

import os
import shutil
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from zipa.console import log, progress_bar
from zipa.data.linking import link
from zipa.data.provenance import FILE_NAME, Contents, Ingredient, Source, read_provenance, write_provenance
from zipa.data.shar import Shard, archive_beside, shard_paths
from zipa.data.splits import check_split_name
from zipa.errors import ZipaError
from zipa.files import flush_to_disk, remove, staged, write_json
from zipa.outputs import Output
from zipa.processes import workers
from zipa.report import Report

_DESCRIPTIONS = FILE_NAME, "report.json"


class Outcome(msgspec.Struct):
    """Of writing one shard."""

    report: Report
    cuts: int
    same_archive: str = ""
    """One elsewhere that holds exactly its cuts."""
    same_manifest: str = ""
    """The one beside that, if it says the same. Linked together, they stay in step when both are made again."""


Work = Callable[[Path, Path], Outcome]
"""Writes a shard's manifest, and any archive. It is sent to a worker process."""


class Task(NamedTuple):
    split: str
    key: str
    """Changes whenever the shard's contents would."""
    work: Callable[[], Work]
    """Called in the main process, and only if the shard is not done yet."""


class Draft(NamedTuple):
    split: str
    key: str
    shard: Shard
    outcome: Outcome


class Drafts:
    def __init__(self, output: Output, jobs: int, only_split: str | None) -> None:
        self._output, self._jobs = output, jobs
        self._folder = output.scratch("shards")
        self._earlier = read_provenance(output.folder) if only_split else None
        earlier_splits = self._earlier.splits if self._earlier else []
        self.kept_splits = [name for name in earlier_splits if name != only_split and (output.folder / name).exists()]
        """Those of an earlier run that stay as they are."""

    def write(self, tasks: Iterable[Task]) -> list[Draft]:
        begun: list[tuple[str, str]] = []
        running: deque[Future[None]] = deque()
        checked: set[str] = set()
        with progress_bar() as bar, workers(self._jobs) if self._jobs > 1 else ThreadPoolExecutor(1) as pool:
            row = bar.add_task("shards", total=None)
            for split, key, work in tasks:
                if split not in checked:
                    check_split_name(split)
                    self._output.check(split)
                    checked.add(split)
                begun.append((split, key))
                if not (folder := self._folder / f"{split}.{key}").exists():
                    running.append(pool.submit(_write_one, work(), folder))
                while len(running) > self._jobs + 1:  # a waiting shard may hold its audio in memory
                    running.popleft().result()
                bar.update(row, completed=len(begun) - len(running))
            for future in running:
                future.result()
        return [self._read(split, key) for split, key in begun]

    def publish(
        self,
        drafts: Sequence[Draft],
        sources: list[Source],
        report: Report,
        settings: dict[str, Any],
        made_from: Sequence[Ingredient] = (),
    ) -> None:
        """Make these shards the folder's splits. `report` gains their accounts, and is written with the `settings`."""
        splits: dict[str, list[Draft]] = defaultdict(list)
        for draft in drafts:
            report.merge(draft.outcome.report)
            if draft.outcome.cuts:
                splits[draft.split].append(draft)
        if not splits:
            self._give_up(report)
        folder, earlier = self._output.folder, self._earlier
        replaced = [name for name in self._output.made() if name not in self.kept_splits]
        for name in sorted({*replaced} - {*splits, *_DESCRIPTIONS}):
            log.warning("removing %s, which an earlier run made", folder / name)
        contents = {}
        if earlier and self.kept_splits:
            sources = [*earlier.sources, *sources]
            contents = {name: own for name, own in earlier.contents.items() if name in self.kept_splits}
        with self._output.replacing(*replaced) as staging:
            for split, own_drafts in splits.items():
                _assemble(own_drafts, staging / split, folder / split)
                contents[split] = Contents.of([draft.shard.manifest for draft in own_drafts], settings)
            write_provenance(staging, sources, contents, made_from, self.kept_splits, folder if made_from else None)
            report.write(staging, **settings)
        remove(self._folder)

    def _read(self, split: str, key: str) -> Draft:
        folder = self._folder / f"{split}.{key}"
        manifest = shard_paths(folder, 0)[0]
        outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
        return Draft(split, key, Shard(manifest, archive_beside(manifest)), outcome)

    def _give_up(self, report: Report) -> None:
        if FILE_NAME not in self._output.made():  # whatever was prepared before stays as it is
            with self._output.replacing() as staging:
                report.write(staging)
        remove(self._folder)
        examples = (
            f"; for one, {name}: {why}" for items in report.dropped_items.values() for name, why in items.items() if why
        )
        raise ZipaError(f"nothing to prepare: {report.summary()}{next(examples, '')}")


@contextmanager
def drafting(output: Output, jobs: int, only_split: str | None = None) -> Iterator[Drafts]:
    """Claim a folder, to replace all of its splits or `only_split`."""
    if only_split is not None:
        check_split_name(only_split)
    output.check(*_DESCRIPTIONS, *([only_split] if only_split else ["train", "dev", "test", *output.made()]))
    with output.claimed():
        yield Drafts(output, jobs, only_split)


def _write_one(work: Work, folder: Path) -> None:
    with staged(folder) as draft:
        draft.mkdir()
        write_json(draft / "outcome.json", msgspec.to_builtins(work(*shard_paths(draft, 0))))
        flush_to_disk(draft)


def _assemble(drafts: list[Draft], staging: Path, split: Path) -> None:
    """Hard links leave the drafts whole, in case this is interrupted."""
    staging.mkdir()
    is_linked = all(draft.outcome.same_archive for draft in drafts)
    for number, (_, _, own, outcome) in enumerate(drafts):
        manifest, archive = shard_paths(staging, number)
        if is_linked and outcome.same_manifest:
            link(manifest, Path(outcome.same_manifest), split)
        else:
            _duplicate(own.manifest, manifest)
        if is_linked:
            link(archive, Path(outcome.same_archive), split)
        elif own.archive:
            _duplicate(own.archive, archive)


def _duplicate(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # the exFAT of most portable disks has no hard links
        shutil.copyfile(source, target)
