"""Independent models on shares of the devices, without Slurm."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest
import torch
from commands import ZIPA, call, finish, start, wait_for
from miniatures import put
from outside import ROOT
from synthetic import MICRO, write_corpus

from zipa.cli import run
from zipa.training.cluster import Cluster
from zipa.training.shares import divide
from zipa.training.side_by_side import Run, Stamp, train_side_by_side

TEACHERS = [8, 3, 8, 2.5]


@pytest.fixture(scope="module")
def data(tmp_path_factory, private_cache):
    folder = write_corpus(tmp_path_factory.mktemp("data"), train=20)
    assert run(["tokens", "zipa", "--data", str(folder), "--out", str(folder / "lang")]) == 0
    return folder


@pytest.mark.parametrize(
    ("nodes", "gpus", "expected"),
    [
        (1, 8, {(0,): 3, (2,): 3, (1,): 1, (3,): 1}),
        (2, 8, {(0,): 6, (2,): 6, (1,): 2, (3,): 2}),
        (1, 3, {(0,): 1, (2,): 1, (1, 3): 1}),
        (1, 2, {(0, 1): 1, (2, 3): 1}),
    ],
)
def test_shares_go_by_cost_and_stay_on_one_node_where_they_fit(nodes, gpus, expected):
    shares = divide(TEACHERS, nodes, gpus)
    assert {tuple(share.runs): share.size for share in shares} == expected
    assert all(len(share.gpus) == 1 for share in shares)


@pytest.mark.parametrize("runs", [1, 2, 4, 11])
@pytest.mark.parametrize(("nodes", "gpus"), [(1, 1), (3, 1), (2, 3), (4, 8)])
def test_each_run_and_each_gpu_is_in_exactly_one_share(runs, nodes, gpus):
    shares = divide((TEACHERS * 3)[:runs], nodes, gpus)
    assert sorted(run for share in shares for run in share.runs) == list(range(runs))
    places = [(node, gpu) for share in shares for node, own in share.gpus.items() for gpu in own]
    assert sorted(places) == [(node, gpu) for node in range(nodes) for gpu in range(gpus)]


def test_each_run_sees_its_own_gpus_and_one_that_is_killed_does_not_stop_its_queue(monkeypatch, tmp_path):
    spy = """
import os, sys
def command(arguments):
    if arguments[1] == "killed":
        os.kill(os.getpid(), 9)
    with open(arguments[1], "w") as file:
        print(os.environ["CUDA_VISIBLE_DEVICES"], *arguments[2:4], file=file)
    return 0
"""
    monkeypatch.syspath_prepend(put(tmp_path / "spy.py", spy).parent)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,GPU-f00")
    monkeypatch.setattr("zipa.training.side_by_side.choose_device", lambda *_: torch.device("cuda"))
    from spy import command

    def train(world_size, **costs):
        runs = [Run(name, [name], cost, Stamp(Path(f"{name}.done"), "done")) for name, cost in costs.items()]
        return train_side_by_side(runs, command, world_size, Cluster(), "auto")

    assert train(3, small=1, large=2) == 0
    assert Path("large").read_text() == "4,5 --device=cuda --world-size=2\n"
    assert Path("small").read_text() == "GPU-f00 --device=cuda --world-size=1\n"
    assert train(1, killed=2, later=1) == 2
    assert {path.stem for path in tmp_path.glob("*.done")} == {"small", "large", "later"}


def test_the_recipe_saves_all_on_a_signal_reports_a_failure_and_gives_no_share_to_what_is_done(data, tmp_path):
    options = "--data-dir", data, "--exp-dir", tmp_path, "--world-size", 2, "--stage", 11, "--stop-stage", 11
    names = "cr-ctc", "control", "student"
    command = ROOT / "train.sh", *options, *(f"--also={name}" for name in names), *MICRO, "log_every=1"

    process = start(*command, "max_steps=99999", "save_every=99999")
    logs = [tmp_path / name / "log.jsonl" for name in names[:2]]
    wait_for(lambda: all(log.exists() and log.read_text() for log in logs), process)
    os.kill(process.pid, signal.SIGTERM)
    messages = finish(process, 75)[1]
    steps = [json.loads(log.read_text().splitlines()[-1])["step"] for log in logs]
    for name, step in zip(names, steps, strict=False):
        assert f"[{name}] stopped and saved at step {step};" in messages
    assert "cr-ctc, then student: 1 × CPU" in messages and not (tmp_path / "student").exists()

    obstacle = put(tmp_path / "student/log.jsonl", "mine")
    ending = f"max_steps={max(steps) + 1}"
    messages = call(*command, ending, expected=2)[1]
    assert "[student] zipa: " in messages and messages.splitlines()[-1].startswith("zipa: student failed;")
    assert f"[control] resuming from step {steps[1]}" in messages and obstacle.read_text() == "mine"

    (tmp_path / "control/.model.done").unlink()  # so only the trainer can tell that it is done
    messages = call(*command, ending, expected=2)[1]
    assert "cr-ctc (already done)" in messages and "already trained" in messages and "side by side" not in messages


def free_ports(count):
    """The first of so many in a row."""
    for first in range(20_000 + os.getpid() % 9000, 30_000, count):
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first


def test_a_share_spans_two_machines_unevenly(data, tmp_path):
    common = "--config", "cr-ctc-tiny", "--data", data, *MICRO, "max_steps=2"
    runs = "--cost", 3, "--exp-dir", tmp_path / "large", *common, "--and", "--exp-dir", tmp_path / "small", *common
    cluster = "--device", "cpu", "--world-size", 4, "--nodes", 2, "--rendezvous", f"127.0.0.1:{free_ports(3)}"
    nodes = [start(*ZIPA, "side-by-side", *cluster, "--node-rank", rank, "--", *runs) for rank in (0, 1)]
    first, second = (finish(node)[1] for node in nodes)
    assert "large: 2 × CPU of node 0 and 1 × CPU of node 1" in first
    assert "[large] wrote" in first and "[small] wrote" in second and "Traceback" not in first + second


def test_two_runs_in_one_folder_are_refused(zipa_cli):
    status, _, messages = zipa_cli("side-by-side", "--", "--exp-dir", "a", "--and", "--exp-dir", "./a")
    assert status == 2 and messages.count("\n") == 1 and "--exp-dir" in messages


RANK = """
import torch, torch.distributed as dist
from zipa.training.world import join_world
with join_world("cpu") as world:
    for group in (dist.group.WORLD, world._hosts):
        print(group._get_backend(torch.device("cpu")).options._timeout.total_seconds() / 60)
"""


def test_ranks_wait_minutes_for_gradients_and_hours_for_the_host():
    env = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_ports(1))}
    ranks = [start(sys.executable, "-c", RANK, env=env | {"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    assert [finish(rank)[0].split()[-2:] for rank in ranks] == [["10.0", "120.0"]] * 2
