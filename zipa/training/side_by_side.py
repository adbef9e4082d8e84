"""Independent training runs at the same time, each on a share of the GPUs."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from zipa.console import log
from zipa.errors import Status
from zipa.files import write_text
from zipa.models.device import choose_device
from zipa.processes import end_with_parent
from zipa.training.cluster import Cluster
from zipa.training.launch import share_cores
from zipa.training.network import address_towards
from zipa.training.shares import Share, divide
from zipa.training.stopping import on_stop_signal, shield_resource_tracker


class Stamp(NamedTuple):
    """A file to write as soon as a run has finished."""

    path: Path
    text: str


class Run(NamedTuple):
    name: str
    arguments: Sequence[str]
    """Those of `zipa train`."""
    cost: float = 1.0
    stamp: Stamp | None = None


class _Seat(NamedTuple):
    """This node's part in a share."""

    arguments: list[str]
    environment: dict[str, str]
    leads: bool


def train_side_by_side(
    runs: Sequence[Run], command: Callable[[list[str]], int], world_size: int, cluster: Cluster, device: str
) -> int:
    """Do this node's part of all the runs, and return an exit status. A run that fails does not stop the others.

    `command` is `zipa`. It is called in a new process for each run.
    """
    gpus_per_node = cluster.ranks_per_node(world_size)
    kind = choose_device(device, gpus_per_node - 1).type
    node = cluster.node_rank if cluster.nodes > 1 else 0
    shares = divide([run.cost for run in runs], cluster.nodes, gpus_per_node)
    for share in shares if node == 0 else ():
        log.info("%s", _describe(share, runs, kind, cluster.nodes))
    hosts = _addresses(cluster) if any(len(share.gpus) > 1 for share in shares) else []

    share_cores(gpus_per_node)
    shield_resource_tracker()
    supervisor = _Supervisor(command)
    with on_stop_signal(supervisor.stop), ThreadPoolExecutor(len(shares)) as pool:
        queues = []
        for number, share in enumerate(shares):
            if node in share.gpus:
                seat = _seat(share, node, kind, _rendezvous(share, number, cluster, hosts))
                queues.append(pool.submit(supervisor.work_through, [runs[run] for run in share.runs], seat))
        statuses = {name: status for queue in queues for name, status in queue.result().items()}

    failures = {name: status for name, status in statuses.items() if status not in (Status.OK, Status.STOPPED_EARLY)}
    if failures:
        log.error("zipa: %s failed; the same command carries on with what is unfinished", " and ".join(failures))
    return max((failures or statuses).values())


def _describe(share: Share, runs: Sequence[Run], kind: str, nodes: int) -> str:
    places = []
    for node, gpus in share.gpus.items():
        devices = f"GPU {','.join(map(str, gpus))}" if kind == "cuda" else f"{len(gpus)} × CPU"
        places.append(f"{devices} of node {node}" if nodes > 1 else devices)
    return f"{', then '.join(runs[run].name for run in share.runs)}: {' and '.join(places)}"


def _addresses(cluster: Cluster) -> list[str]:
    with cluster.meeting() as store:
        own = address_towards(cluster.host) if cluster.node_rank else cluster.host
        store.set(f"address {cluster.node_rank}", own)
        return [store.get(f"address {node}").decode() for node in range(cluster.nodes)]


def _rendezvous(share: Share, number: int, cluster: Cluster, hosts: Sequence[str]) -> str | None:
    """The ranks of a share that spans nodes meet on its first, at a port of their own."""
    if len(share.gpus) == 1:
        return None
    return f"{hosts[min(share.gpus)]}:{cluster.port + 1 + number}"


def _seat(share: Share, node: int, kind: str, rendezvous: str | None) -> _Seat:
    gpus, node_rank = share.gpus[node], list(share.gpus).index(node)
    arguments = [f"--device={kind}", f"--world-size={share.size}", f"--ranks-here={len(gpus)}"]
    arguments += [f"--nodes={len(share.gpus)}", f"--node-rank={node_rank}"]
    if rendezvous:
        arguments.append(f"--rendezvous={rendezvous}")
    environment = {"CUDA_VISIBLE_DEVICES": _visible(gpus)} if kind == "cuda" else {}
    return _Seat(arguments, environment, leads=node_rank == 0)


def _visible(gpus: Sequence[int]) -> str:
    """The GPUs are counted among those that this process can see."""
    own = os.environ.get("CUDA_VISIBLE_DEVICES")
    return ",".join(own.split(",")[gpu] if own else str(gpu) for gpu in gpus)


class _Supervisor:
    """Starts this node's processes, passes on their messages, and stops them."""

    def __init__(self, command: Callable[[list[str]], int]) -> None:
        self._command = command
        self._stopping = False
        self._running: set[multiprocessing.process.BaseProcess] = set()
        self._lock = threading.RLock()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            for process in self._running:
                process.terminate()

    def work_through(self, queue: Sequence[Run], seat: _Seat) -> dict[str, int]:
        """Each run's exit status."""
        statuses = {}
        for run in queue:
            status = statuses[run.name] = self._run(run, seat)
            if status not in (Status.OK, Status.STOPPED_EARLY):
                log.error("%s failed with status %d; the others carry on", run.name, status)
            elif status == Status.OK and run.stamp and seat.leads:
                write_text(run.stamp.path, run.stamp.text + "\n")
        return statuses

    def _run(self, run: Run, seat: _Seat) -> int:
        context = multiprocessing.get_context("spawn")
        reader, writer = context.Pipe(duplex=False)
        arguments = ["train", *run.arguments, *seat.arguments]
        process = context.Process(target=_run_into, args=(writer, self._command, arguments, seat.environment))
        with reader:
            with writer, self._lock:
                if self._stopping:
                    return Status.STOPPED_EARLY
                process.start()
                self._running.add(process)
            for line in os.fdopen(reader.fileno(), encoding="utf-8", errors="replace", closefd=False):
                log.info("[%s] %s", run.name, line.rstrip())
        with self._lock:  # starting a process collects the statuses of others
            self._running.remove(process)
            process.join()
        assert process.exitcode is not None
        if process.exitcode >= 0:
            return process.exitcode
        if self._stopping:  # it had not begun
            return Status.STOPPED_EARLY
        log.error("[%s] killed by %s", run.name, signal.Signals(-process.exitcode).name)
        return Status.WRONG_CALL


def _run_into(
    pipe: Connection, command: Callable[[list[str]], int], arguments: list[str], environment: dict[str, str]
) -> None:
    end_with_parent()
    os.environ.update(environment)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(pipe.fileno(), stream.fileno())
    sys.exit(command(arguments))
