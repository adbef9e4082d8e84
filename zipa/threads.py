"""Worker threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

_TASKS_WAITING = 4
"""Beyond one for each thread. They keep the threads busy while the caller makes more."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allowed_threads() -> int:
    """One for each core, or as few as `OMP_NUM_THREADS` says."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(wanted), available_cores())) if wanted.isdecimal() else available_cores()


def threaded_map[T, R](function: Callable[[T], R], tasks: Iterable[T], count: int) -> Iterator[R]:
    """The results in order, from `count` threads, or from this one. Tasks are taken only shortly before their turn."""
    if count <= 1:
        yield from map(function, tasks)
        return
    pool = ThreadPoolExecutor(count)
    started: deque[Future[R]] = deque()
    try:
        for task in tasks:
            started.append(pool.submit(function, task))
            if len(started) >= count + _TASKS_WAITING:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
