"""Timing rivals in turns, so that a busy machine slows them alike."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

Work = Callable[[], object]


def race(rivals: Mapping[str, Work], rounds: int, warm_up: int = 1) -> dict[str, float]:
    """The median seconds of one call."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(warm_up + rounds):
        for name, work in rivals.items():
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[warm_up:]) for name, times in seconds.items()}


def show(title: str, unit: str, rates: Mapping[str, float]) -> None:
    """Print rates, and how many times faster each of ours is than the fastest peer. Our names begin with `zipa`."""
    fastest = max((rate for name, rate in rates.items() if not name.startswith("zipa")), default=float("nan"))
    print(f"{title} [{unit}]")
    for name, rate in rates.items():
        print(f"  {name:24}{rate:12,.1f}" + f"{rate / fastest:10,.2f}x" * name.startswith("zipa"), flush=True)


@contextlib.contextmanager
def first_run(name: str, on_gpu: bool = False) -> Iterator[None]:
    """Print the time and the further memory that setting up a rival and running it take, with any compiling."""
    import torch

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    if on_gpu:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    peak = torch.cuda.max_memory_allocated if on_gpu else _peak_resident
    before, start = peak(), time.perf_counter()
    yield
    print(f"{name}: first run {time.perf_counter() - start:.1f} s, peak {(peak() - before) / 1e9:.2f} GB", flush=True)


def _peak_resident() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
