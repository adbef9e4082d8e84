"""Dividing the GPUs of several nodes among independent training runs."""

from collections.abc import Sequence
from typing import NamedTuple


class Share(NamedTuple):
    runs: list[int]
    """The runs that train here, one after another."""
    gpus: dict[int, list[int]]
    """By node, the numbers of its GPUs."""

    @property
    def size(self) -> int:
        return sum(map(len, self.gpus.values()))


def divide(costs: Sequence[float], nodes: int, gpus_per_node: int) -> list[Share]:
    """Shares that use every GPU, and take about as long as each other. Every node works out the same ones."""
    gpus = nodes * gpus_per_node
    queues = _queues(costs, min(len(costs), gpus))
    sizes = _sizes([sum(costs[run] for run in queue) for queue in queues], gpus)
    free = {node: list(range(gpus_per_node)) for node in range(nodes)}
    return [Share(queue, _take(free, size)) for queue, size in zip(queues, sizes, strict=True)]


def _queues(costs: Sequence[float], count: int) -> list[list[int]]:
    """From the dearest down, each run joins the queue that would end first."""
    queues: list[list[int]] = [[] for _ in range(count)]
    for run in sorted(range(len(costs)), key=lambda run: -costs[run]):
        min(queues, key=lambda queue: sum(costs[queued] for queued in queue)).append(run)
    return queues


def _sizes(costs: Sequence[float], gpus: int) -> list[int]:
    """One GPU each, and every further one to whichever would end last."""
    sizes = [1] * len(costs)
    for _ in range(gpus - len(costs)):
        slowest = max(range(len(costs)), key=lambda share: costs[share] / sizes[share])
        sizes[slowest] += 1
    return sizes


def _take(free: dict[int, list[int]], size: int) -> dict[int, list[int]]:
    """From the emptiest nodes, so that a share lies on few of them."""
    taken = {}
    while size:
        node = max(free, key=lambda node: len(free[node]))
        taken[node], free[node] = free[node][:size], free[node][size:]
        size -= len(taken[node])
    return dict(sorted(taken.items()))
