"""Worker processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from zipa.errors import ZipaError


def end_with_parent() -> None:
    """Call in a worker, so that it does not outlive a parent that was killed, and leaves Ctrl-C to that parent."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def workers(count: int) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), end_with_parent)
    try:
        yield pool
    except BrokenProcessPool:
        raise ZipaError("a worker was killed, perhaps for want of memory; the same command carries on") from None
    except BaseException:
        for process in multiprocessing.active_children():  # one task can take hours
            process.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map[T, R](function: Callable[[T], R], tasks: Iterable[T], count: int) -> Iterator[R]:
    """The results in order, from `count` processes, or from this one."""
    if count <= 1:
        yield from map(function, tasks)
        return
    with workers(count) as pool:
        yield from pool.map(function, tasks)
