"""Starting one process for each device, through torchrun's agent."""

import logging
import multiprocessing
import os
import shutil
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from zipa.errors import Status, ZipaError
from zipa.models.device import choose_device
from zipa.processes import end_with_parent
from zipa.threads import available_cores
from zipa.training.cluster import Cluster
from zipa.training.stopping import on_stop_signal, shield_resource_tracker


def share_cores(ranks: int) -> None:
    """Limit the threads of each of the `ranks` processes that are about to start on this machine."""
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, min(4, available_cores() // ranks))))


def launch(command: Callable[[], int], ranks: int, cluster: Cluster, device: str) -> int:
    """Run `command` as this machine's `ranks`, and return their exit status."""
    choose_device(device, ranks - 1)
    share_cores(ranks)
    shield_resource_tracker()
    for name in ("torch.distributed", "torch.distributed.elastic", "torch.multiprocessing.spawn"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # a rank that fails has said why
    stopping = threading.Event()

    def stop_ranks() -> None:
        processes = multiprocessing.active_children()
        if not (processes or stopping.is_set()):  # nothing is unsaved, and the agent may be waiting for a stopped node
            shutil.rmtree(logs, ignore_errors=True)
            os._exit(Status.STOPPED_EARLY)
        stopping.set()
        for process in processes:
            process.terminate()

    try:
        # On the main thread the agent would take the signals, and kill ranks that need over 30 s to save.
        with cluster.meeting(), TemporaryDirectory() as logs, on_stop_signal(stop_ranks), ThreadPoolExecutor(1) as pool:
            agent = elastic_launch(_agent_config(ranks, cluster, logs), _run_rank)
            return max(pool.submit(agent, command).result().values())
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        if failure.exitcode > 0:
            return failure.exitcode
        if stopping.is_set():
            return Status.STOPPED_EARLY
        raise ZipaError(f"rank {rank} was killed by {failure.signal_name()}; the same command resumes") from None


def _agent_config(ranks: int, cluster: Cluster, logs: str) -> LaunchConfig:
    config = LaunchConfig(cluster.nodes, cluster.nodes, ranks, DefaultLogsSpecs(logs), "zipa", max_restarts=0)
    if cluster.nodes > 1:
        config.rdzv_backend, config.rdzv_endpoint = "static", cluster.rendezvous or ""
        config.rdzv_configs["rank"] = cluster.node_rank
    else:
        config.rdzv_backend, config.rdzv_endpoint, config.local_addr = "c10d", "localhost:0", "localhost"
    return config


def _run_rank(command: Callable[[], int]) -> int:
    end_with_parent()
    status = command()
    if status not in (Status.OK, Status.STOPPED_EARLY):
        sys.exit(status)  # so that the agent ends the other ranks
    return status
