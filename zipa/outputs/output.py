"""The folder that a command writes to."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from zipa.errors import ZipaError
from zipa.files import checksum, remove
from zipa.outputs.record import PRIVATE, Made, Record, all_records, read_record, write_record
from zipa.outputs.unrecorded import recognised

_MOST_LINKS = 40


class Output:
    def __init__(self, folder: Path, command: str, inputs: Iterable[Path] = (), waits: bool = False) -> None:
        """With `waits`, a second job waits for its turn in the folder. Otherwise it is refused."""
        self.folder, self.command = folder, command
        self._inputs: set[Path] = set()
        self._lock = FileLock(self.scratch("lock"), timeout=-1 if waits else 0)
        self.protect(inputs)

    def protect(self, inputs: Iterable[Path]) -> None:
        """Never change these files and folders, nor what they link to."""
        self._inputs.update(place for path in inputs for place in _with_links(path))

    def scratch(self, name: str) -> Path:
        """A hidden path that is this command's alone."""
        return self.folder / PRIVATE / f"{self.command}.{name}"

    def made(self) -> list[str]:
        """The names that earlier runs made, whether or not they are still there."""
        return list(self._record().made)

    def holds_input(self, name: str) -> bool:
        target = self.folder.resolve() / name
        return os.path.lexists(target) and any(place.is_relative_to(target) for place in self._inputs)

    def check(self, *names: str) -> None:
        """Refuse, without writing anything, unless each name is free or is as this command made it."""
        if any(self.folder.glob("cuts.[0-9]*.jsonl.gz")):  # Lhotse takes every file in such a folder for a shard
            raise ZipaError(f"{self.folder} is a folder of Lhotse Shar; write to another folder")
        made = self._record().made
        for name in names:
            path = self.folder / name
            if self.holds_input(name):
                raise ZipaError(f"{path} is an input of this command, which would replace it; write to another folder")
            if os.path.lexists(path) and (objection := self._objection(path, made.get(name))):
                raise ZipaError(f"{objection}; move it away, or write to another folder")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs of this command out, until the block or this process ends."""
        (self.folder / PRIVATE).mkdir(parents=True, exist_ok=True)
        try:
            claim = self._lock.acquire()
        except Timeout:
            raise ZipaError(f"another job is working in {self.folder}") from None
        with claim:
            yield

    def reserve(self, *names: str) -> None:
        """Take names for files and folders that the command will go on changing in place."""
        self.check(*names)
        with self.claimed():
            record = self._record()
            record.made |= {name: Made() for name in names}
            write_record(self.folder, self.command, record)

    @contextmanager
    def replacing(self, *names: str) -> Iterator[Path]:
        """Yield an empty folder, whose contents move here if the block succeeds. `names` that it lacks are removed."""
        self.check(*names)
        with self.claimed():
            draft = self.scratch("draft")
            remove(draft)
            draft.mkdir()
            try:
                yield draft
                self._publish(draft, sorted({*names, *(path.name for path in draft.iterdir())}))
            finally:
                remove(draft)

    def _publish(self, draft: Path, names: list[str]) -> None:
        self.check(*names)
        record = self._record()
        fresh = {path.name: _describe(path) for path in draft.iterdir()}
        # A job that is killed between two renames leaves a record that fits both the old and the new.
        for name in names:
            if name in fresh or name in record.made:
                record.made[name] = _either(record.made.get(name), fresh.get(name))
        record.unfinished = sorted({*record.unfinished, *names})
        write_record(self.folder, self.command, record)

        previous = self.scratch("previous")
        for name in names:
            target = self.folder / name
            remove(previous)
            if target.is_dir() or (name not in fresh and os.path.lexists(target)):
                target.rename(previous)
            if name in fresh:
                (draft / name).replace(target)
        remove(previous)

        record.made = {name: made for name, made in record.made.items() if name not in names} | fresh
        record.unfinished = [name for name in record.unfinished if name not in names]
        write_record(self.folder, self.command, record)

    def _record(self) -> Record:
        return read_record(self.folder, self.command) or recognised(self.folder, self.command)

    def _objection(self, path: Path, made: Made | None) -> str | None:
        if made is None:
            return f"{path} was not written by zipa {self.command}"
        if made.checksum and not (path.is_file() and checksum(path) == made.checksum):
            return f"{path} has changed since zipa {self.command} wrote it"
        if made.files is None:
            return None
        own = set(made.files)
        strangers = [child for child in path.iterdir() if child.name not in own] if path.is_dir() else [path]
        return f"{strangers[0]} was not written by zipa {self.command}" if strangers else None


def refuse_unfinished(path: Path) -> None:
    """For readers: refuse a file or folder that a killed command left half replaced, or among others that are."""
    for command, record in all_records(path.parent).items():
        if path.name in record.unfinished:
            raise ZipaError(f"zipa {command} has not finished writing {path}; run it again")


def _describe(path: Path) -> Made:
    if path.is_dir():
        return Made(files=sorted(child.name for child in path.iterdir()))
    return Made(checksum(path))


def _either(old: Made | None, new: Made | None) -> Made:
    listings = [made.files for made in (old, new) if made and made.files is not None]
    return Made(files=sorted(set().union(*listings))) if listings else Made()


def _with_links(path: Path) -> Iterator[Path]:
    """Where a path is, and each place that it leads to through links."""
    yield path.resolve()
    for _ in range(_MOST_LINKS):
        if not path.is_symlink():
            return
        yield path.parent.resolve() / path.name
        path = path.parent / path.readlink()
