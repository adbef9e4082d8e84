"""The processes of one training run. Rank and world size come from here, and here from torchrun's variables."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from zipa.errors import Status, ZipaError
from zipa.models.device import choose_device
from zipa.training.network import keep_gloo_off_loopback

_HOST_TIMEOUT = timedelta(hours=2)
"""Long enough for one rank to index a large corpus, validate or save while the others wait."""
_STEP_TIMEOUT = timedelta(minutes=10)
"""For summing gradients, where ranks wait only for each other's passes. A hang idles every GPU for this long."""


def is_launched() -> bool:
    """Whether this process is one of several ranks."""
    return "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1
    _hosts: Any = None
    """A group on the CPUs, so that ranks can agree on something without waiting for their GPUs."""

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self._hosts)
        return values

    def largest(self, *values: float) -> list[float]:
        """The largest of each value over all ranks."""
        tensor = torch.tensor(values, dtype=torch.float64)
        if self.size > 1:
            dist.all_reduce(tensor, dist.ReduceOp.MAX, self._hosts)
        return tensor.tolist()

    def together[T](self, action: Callable[[], T]) -> list[T]:
        """Run `action` on every rank and gather the results. If it is refused on any, it is refused on all."""
        outcome: T | ZipaError | OSError
        try:
            outcome = action()
        except (ZipaError, OSError) as error:
            outcome = error
        results = []
        for result in self.gather(outcome):
            if isinstance(result, ZipaError | OSError):
                raise result
            results.append(result)
        return results

    def on_leader[T](self, action: Callable[[], T]) -> T:
        """Run `action` on rank 0, and give its result or its refusal to all."""
        return self.together(action if self.leads else lambda: None)[0]  # type: ignore[return-value]


@contextmanager
def join_world(device_name: str) -> Iterator[World]:
    alone = not is_launched()
    device = choose_device(device_name, None if alone else int(os.environ["LOCAL_RANK"]))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if alone:
        yield World(device)
        return
    store, rank, size = next(dist.rendezvous("env://", timeout=_HOST_TIMEOUT))
    keep_gloo_off_loopback(store, rank, size)
    back_end = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(back_end, timeout=_STEP_TIMEOUT, world_size=size, rank=rank, store=store)
    try:
        yield World(device, rank, size, dist.new_group(backend="gloo", timeout=_HOST_TIMEOUT))
    except (ZipaError, OSError) as error:
        if store.add(f"said {error}", 1) > 1:  # most refusals reach every rank, and one line is enough
            raise SystemExit(Status.WRONG_CALL) from None
        raise
    dist.destroy_process_group()
