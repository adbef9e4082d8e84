"""The machines of a run, and where they meet."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from torch.distributed import DistError, HashStore, Store, TCPStore

from zipa.errors import ZipaError

_MEETING_TIMEOUT = timedelta(minutes=10)
_LEAVING_TIMEOUT = timedelta(seconds=30)


@dataclass(frozen=True)
class Cluster:
    """Each machine is started with the same command, and its own `node_rank`."""

    nodes: int = 1
    node_rank: int = 0
    rendezvous: str | None = None
    """`host:port` on the first machine."""

    def __post_init__(self) -> None:
        if self.nodes > 1 and not (re.fullmatch(r".+:\d+", self.rendezvous or "") and self.node_rank < self.nodes):
            raise ZipaError("several nodes need --rendezvous HOST:PORT, and each a --node-rank below --nodes")

    @property
    def host(self) -> str:
        return str(self.rendezvous).rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(str(self.rendezvous).rpartition(":")[2])

    def ranks_per_node(self, world_size: int) -> int:
        ranks, spare = divmod(world_size, self.nodes)
        if spare:
            raise ZipaError(f"a world size of {world_size} cannot be shared evenly among {self.nodes} nodes")
        return ranks

    @contextmanager
    def meeting(self) -> Iterator[Store]:
        """The store at the rendezvous. The first node serves it, and so is the last to leave."""
        if self.nodes == 1:
            yield HashStore()
            return
        is_first = self.node_rank == 0
        try:
            store = TCPStore(self.host, self.port, None, is_first, _MEETING_TIMEOUT, multi_tenant=True)
            yield store
        except DistError as error:
            raise ZipaError(f"the nodes cannot meet at {self.rendezvous}: {str(error).splitlines()[0]}") from None
        with suppress(DistError):  # the work is done
            store.set(f"left {self.node_rank}", "")
            if is_first:
                store.wait([f"left {node}" for node in range(self.nodes)], _LEAVING_TIMEOUT)
