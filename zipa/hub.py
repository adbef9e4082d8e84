"""Downloading from the Hugging Face hub, or from the mirror in `$HF_ENDPOINT`."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from zipa.console import log, progress_bar
from zipa.errors import ZipaError

_AT_ONCE = 4
_PAUSES = 1, 2, 4, 8, 16, 32, 64
"""The seconds between attempts."""
_BROKEN_TRANSFERS = {"TransportError", "ConnectionError", "Timeout", "ChunkedEncodingError"}
"""The base classes of httpx, of requests and of Python. The hub's client has used both libraries."""


class _Setback(ZipaError):
    """A failure that may pass."""


class Remote(NamedTuple):
    repository: str
    path: PurePosixPath
    size: int
    revision: str | None


@contextmanager
def without_hub_bars() -> Iterator[None]:
    """Hide the progress bars of the hub's client. Its setting is the whole process's, so it is put back afterwards."""
    from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

    were_disabled = are_progress_bars_disabled()
    if not were_disabled:
        disable_progress_bars()
    try:
        yield
    finally:
        if are_progress_bars_disabled() != were_disabled:
            (disable_progress_bars if were_disabled else enable_progress_bars)()


@contextmanager
def reaching(repository: str, advice: str) -> Iterator[None]:
    """Turn a failure to download into one line."""
    try:
        with without_hub_bars():
            yield
    except ZipaError:
        raise
    except Exception as error:  # the hub's, or those of whichever HTTP client it uses
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        kind = _Setback if _may_pass(error) else ZipaError
        raise kind(f"cannot download {repository} ({reason}); {advice}") from None


def cached_snapshot(repository: str) -> Path | None:
    """A model's folder in the hub's cache. The client's own function for this takes 0.4 s to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = Path(HF_HUB_CACHE) / f"models/{repository}".replace("/", "--")
    revision = folder / "refs/main"
    return folder / "snapshots" / revision.read_text("ascii").strip() if revision.is_file() else None


def patiently[T](action: Callable[[], T]) -> T:
    """Repeat an action that downloads within `reaching`, while the hub is busy or the connection breaks.

    The hub's client resumes a broken transfer by itself, but gives up within seconds, and on a 5xx at once.
    """
    for pause in _PAUSES:
        try:
            return action()
        except _Setback as setback:
            log.warning("%s; trying again in %d s", str(setback).rpartition("); ")[0] + ")", pause)
            time.sleep(pause)
    return action()


def _may_pass(error: BaseException | None) -> bool:
    from huggingface_hub.errors import OfflineModeIsEnabled

    if error is None or isinstance(error, OfflineModeIsEnabled):
        return False
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return status in (408, 429) or status >= 500
    return any(base.__name__ in _BROKEN_TRANSFERS for base in type(error).__mro__) or _may_pass(error.__cause__)


def list_dataset(repository: str, revision: str | None = None) -> list[Remote]:
    from huggingface_hub import HfApi
    from huggingface_hub.hf_api import RepoFile

    with reaching(repository, "check the network, or $HF_ENDPOINT"):
        entries = list(HfApi().list_repo_tree(repository, recursive=True, repo_type="dataset", revision=revision))
    files = [Remote(repository, PurePosixPath(e.path), e.size, revision) for e in entries if isinstance(e, RepoFile)]
    return [file for file in files if not any(part.startswith((".", "/")) for part in file.path.parts)]


def download(files: Sequence[Remote], out: Path, dry_run: bool = False) -> None:
    """Fetch those files of datasets that `out` lacks, after stating their size and checking the free space."""
    from huggingface_hub import hf_hub_download

    from zipa.outputs import Output

    def fetch(file: Remote) -> int:
        # Forcing the download would also turn off the client's retries.
        (out / file.path).unlink(missing_ok=True)
        with reaching(f"{file.repository}/{file.path}", "the same command carries on"):
            hf_hub_download(file.repository, str(file.path), repo_type="dataset", revision=file.revision, local_dir=out)
        return file.size

    missing = [f for f in files if not (out / f.path).exists() or (out / f.path).stat().st_size != f.size]
    for file in missing:
        # The hub's client keeps a record of each file that it has fetched.
        if (out / file.path).exists() and not (out / f".cache/huggingface/download/{file.path}.metadata").exists():
            raise ZipaError(f"{out / file.path} is not the hub's file, and zipa did not fetch it; move it away")
    with Output(out, "download").claimed():
        for leftover in out.glob(".cache/huggingface/**/*.incomplete"):
            leftover.unlink()
        needed, free = sum(file.size for file in missing), shutil.disk_usage(out).free
        total = _readable(sum(file.size for file in files))
        log.info("%d files, %s; %s still to fetch; %s free", len(files), total, _readable(needed), _readable(free))
        if dry_run:
            return
        if needed > free:
            raise ZipaError(f"{out} needs {_readable(needed - free)} more free space; choose subsets or another disk")
        with without_hub_bars(), progress_bar() as bar, ThreadPoolExecutor(_AT_ONCE) as pool:
            task = bar.add_task("MB", total=needed // 10**6)
            for size in pool.map(patiently, [partial(fetch, file) for file in missing]):
                bar.advance(task, size / 10**6)


def _readable(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
