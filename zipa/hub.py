"""Downloading from the Hugging Face hub, or from the mirror in `$HF_ENDPOINT`."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from zipa.console import log, progress_bar
from zipa.errors import ZipaError
from zipa.outputs import Output

_AT_ONCE = 4


class Remote(NamedTuple):
    repository: str
    path: PurePosixPath
    size: int
    revision: str | None


@contextmanager
def reaching(repository: str, advice: str) -> Iterator[None]:
    """Turn a failure to download into one line."""
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    try:
        yield
    except ZipaError:
        raise
    except Exception as error:  # the hub's, or those of whichever HTTP client it uses
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise ZipaError(f"cannot download {repository} ({reason}); {advice}") from None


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
        with progress_bar() as bar, ThreadPoolExecutor(_AT_ONCE) as pool:
            task = bar.add_task("MB", total=needed // 10**6)
            for size in pool.map(fetch, missing):
                bar.advance(task, size / 10**6)


def _readable(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
