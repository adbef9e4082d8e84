"""Timing rivals in turns, so that a busy machine slows them alike."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping


def race(rivals: Mapping[str, Callable[[], object]], rounds: int, warm_up: int = 1, turn: int = 1) -> dict[str, float]:
    """The median seconds of one call. Each round times `turn` calls in a row."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(warm_up + rounds):
        for name, work in rivals.items():
            start = time.perf_counter()
            for _ in range(turn):
                work()
            seconds[name].append((time.perf_counter() - start) / turn)
    return {name: statistics.median(times[warm_up:]) for name, times in seconds.items()}


def show(title: str, unit: str, rates: Mapping[str, float]) -> None:
    """Print rates, and how many times faster the first is than each of the others."""
    ours, *peers = rates
    figures = [f"{ours} {rates[ours]:,.1f}"]
    figures += [f"{peer} {rates[peer]:,.1f} ({rates[ours] / rates[peer]:,.2f}x)" for peer in peers]
    print(f"{title} [{unit}]: {', '.join(figures)}", flush=True)
