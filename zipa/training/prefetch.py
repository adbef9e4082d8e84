"""Loading batches ahead, in worker processes that are started again if one is killed."""

import sys
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing.connection import wait
from typing import Any

import torch
from torch.utils.data import DataLoader

from zipa.console import log
from zipa.data.batches import Batches, Loaded
from zipa.data.sampler import BatchIndices
from zipa.training.stopping import ignore_stop_signals

MOST_DEATHS = 3
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
"""Forked workers start at once, and share the index of the data. Python's default would give each a copy."""
_FORGOTTEN_AFTER_BATCHES = 100
_DYING_SECONDS = 1.0
"""A worker's connections can break a moment before it is seen to have died."""


class WorkerKilled(Exception):
    """A worker process has ended without being asked to."""


def prefetched(
    batches: Batches, wanted: Iterator[BatchIndices], workers: int, pin_memory: bool
) -> Generator[Loaded, None, None]:
    """In order. Raises `WorkerKilled` after `MOST_DEATHS` in quick succession."""
    owed: deque[BatchIndices] = deque()

    def requests() -> Iterator[BatchIndices]:
        yield from list(owed)
        for indices in wanted:
            owed.append(indices)
            yield indices

    deaths = 0
    while True:
        loader = DataLoader(
            batches,
            batch_size=None,
            sampler=requests(),
            num_workers=workers,
            collate_fn=_unchanged,
            pin_memory=pin_memory,
            worker_init_fn=_leave_stopping_to_the_trainer,
            multiprocessing_context=_START_METHOD if workers else None,
        )
        try:
            with closing(_until_a_death(loader)) as deliveries:
                for count, loaded in enumerate(deliveries):
                    owed.popleft()
                    if count == _FORGOTTEN_AFTER_BATCHES:
                        deaths = 0
                    yield loaded
            return
        except WorkerKilled:
            deaths += 1
            if deaths >= MOST_DEATHS:
                raise
            log.warning("a loader worker was killed; starting the workers again")


def _until_a_death(loader: DataLoader) -> Generator[Loaded, None, None]:
    if not loader.num_workers:
        yield from loader
        return
    # Started on the main thread, it would set a SIGCHLD handler that raises there at any point, even in mid-step.
    with ThreadPoolExecutor(1) as thread:
        if loader.pin_memory:  # a new thread's GPU is the first, whichever this rank has
            thread.submit(torch.cuda.set_device, torch.cuda.current_device()).result()
        running: Any = thread.submit(loader.__iter__).result()
    try:
        yield from running
    except Exception:
        if wait([worker.sentinel for worker in running._workers], _DYING_SECONDS):
            raise WorkerKilled from None
        raise
    finally:
        running._shutdown_workers()
        for worker in running._workers:  # one that waits for a dead one's lock is still there, and ignores SIGTERM
            worker.kill()


def _unchanged(loaded: object) -> object:
    return loaded


def _leave_stopping_to_the_trainer(_worker: int) -> None:
    """Slurm and terminals signal every process of a job, but the trainer needs its loaders until it has saved."""
    ignore_stop_signals()
