"""Starting one process for each device, through torchrun's agent."""

import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from zipa.errors import Status, ZipaError
from zipa.models.device import choose_device
from zipa.processes import available_cores, end_with_parent
from zipa.training.stopping import on_stop_signal


@dataclass(frozen=True)
class Cluster:
    """The machines of a run. Each is started with the same command, and its own `node_rank`."""

    nodes: int = 1
    node_rank: int = 0
    rendezvous: str | None = None
    """`host:port` on the first machine."""


def launch(command: Callable[[], int], world_size: int, cluster: Cluster, device: str) -> int:
    """Run `command` as this machine's share of the ranks, and return their exit status."""
    ranks, spare = divmod(world_size, cluster.nodes)
    if spare:
        raise ZipaError(f"a world size of {world_size} cannot be shared evenly among {cluster.nodes} nodes")
    if cluster.nodes > 1 and not (cluster.rendezvous and cluster.node_rank < cluster.nodes):
        raise ZipaError("several nodes need --rendezvous HOST:PORT, and each a --node-rank below --nodes")
    choose_device(device, ranks - 1)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, min(4, available_cores() // ranks))))
    for name in ("torch.distributed", "torch.distributed.elastic", "torch.multiprocessing.spawn"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # a rank that fails has said why
    stopping = threading.Event()

    def stop_ranks() -> None:
        stopping.set()
        for process in multiprocessing.active_children():
            process.terminate()

    # On the main thread the agent would take the signals, and kill ranks that need over 30 s to save.
    with TemporaryDirectory() as logs, ThreadPoolExecutor(1) as pool, on_stop_signal(stop_ranks):
        config = LaunchConfig(cluster.nodes, cluster.nodes, ranks, DefaultLogsSpecs(logs), "zipa", max_restarts=0)
        if cluster.nodes > 1:
            config.rdzv_backend, config.rdzv_endpoint = "static", cluster.rendezvous or ""
            config.rdzv_configs["rank"] = cluster.node_rank
        else:
            config.rdzv_backend, config.rdzv_endpoint, config.local_addr = "c10d", "localhost:0", "localhost"
        try:
            return max(pool.submit(elastic_launch(config, _run_rank), command).result().values())
        except ChildFailedError as error:
            rank, failure = error.get_first_failure()
            if failure.exitcode > 0:
                return failure.exitcode
            if stopping.is_set():
                return Status.STOPPED_EARLY
            raise ZipaError(f"rank {rank} was killed by {failure.signal_name()}; the same command resumes") from None


def _run_rank(command: Callable[[], int]) -> int:
    end_with_parent()
    status = command()
    if status not in (Status.OK, Status.STOPPED_EARLY):
        sys.exit(status)  # so that the agent ends the other ranks
    return status
