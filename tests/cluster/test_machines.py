"""Choosing a device and a network interface on machines that are not as they should be."""

import os
import re
import socket
from pathlib import Path

import pytest
import torch
from devices import on_x86
from synthetic import random_model
from torch.distributed import HashStore

from zipa.backends.pytorch import TorchBackend
from zipa.console import show_messages
from zipa.errors import ZipaError
from zipa.models import gpus
from zipa.models.device import choose_device
from zipa.models.store import save_model
from zipa.training import network

GIVEN = {"CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_GPUS": "0", "SLURM_STEP_GPUS": "1,2", "SLURM_GPUS_ON_NODE": "8"}


@pytest.fixture(autouse=True)
def laptop(monkeypatch, tmp_path):
    for name in GIVEN:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(gpus, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    gpus._warn_once.cache_clear()


def test_a_machine_without_gpus_takes_the_cpu_quietly(capsys):
    show_messages()
    assert choose_device("auto").type == choose_device("auto", 1).type == "cpu" and not capsys.readouterr().err


@pytest.mark.parametrize("name", GIVEN)
def test_a_job_that_was_given_gpus_takes_the_cpu_only_on_request(name, monkeypatch):
    monkeypatch.setenv(name, GIVEN[name])
    with pytest.raises(ZipaError, match=rf"{name}=.*CUDA 13\.0.*--torch cu126.*--device cpu"):
        choose_device("auto")
    assert choose_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device("auto").type == "cpu"


@on_x86
def test_int8_says_that_it_leaves_a_job_s_gpus_idle(monkeypatch, capsys):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    show_messages()
    assert TorchBackend(random_model(), "auto", "int8").device == "cpu"
    assert "int8 runs on the CPU" in capsys.readouterr().err


def test_gpus_that_pytorch_cannot_use_stop_several_ranks_and_are_named_for_one(tmp_path, monkeypatch, capsys):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(ZipaError, match=r"CPU only.*--device cpu"):
        choose_device("auto", 1)
    show_messages()
    assert choose_device("auto").type == choose_device("auto").type == "cpu"
    assert capsys.readouterr().err.count("running on the CPU") == 1


@pytest.mark.parametrize(("capability", "is_usable"), [((7, 0), False), ((7, 5), True), ((9, 0), True)])
def test_a_gpu_that_is_older_than_the_build_is_refused(capability, is_usable, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    if is_usable:
        assert choose_device("auto", 1) == torch.device("cuda:1")
    else:
        with pytest.raises(ZipaError, match=r"so old a GPU.*cu126"):
            choose_device("cuda")


@pytest.mark.parametrize(
    "line",
    [
        "train --data {data} --exp-dir out --device auto",
        "train --data {data} --exp-dir out --device auto --world-size 2",
        "side-by-side -- --exp-dir out",
        "decode --model model --data {data}/test --out out",
        "pseudo-label --teacher model --data {data}/test --out out",
        "audit --teacher model --data {data}/test --out out",
    ],
)
def test_commands_say_so_in_one_line(line, ok, corpus, monkeypatch, tmp_path):
    (tmp_path / "model").mkdir()
    save_model(random_model(), tmp_path / "model")
    monkeypatch.setenv("SLURM_JOB_GPUS", "0,1")
    (message,) = ok(line.format(data=corpus), status=2).splitlines()
    assert "--device cpu" in message


def own_interface():
    """The name and address of one that is not loopback. The kernel lists local addresses here."""
    table = Path("/proc/net/fib_trie")
    for address in re.findall(r"([\d.]+)\s+/32 host LOCAL", table.read_text()) if table.exists() else ():
        if not address.startswith("127.") and (name := network._interface_with(address)):
            return name, address
    pytest.skip("needs a network interface")


@pytest.mark.parametrize("on_two_machines", [True, False])
def test_gloo_leaves_loopback_if_another_node_knows_the_first_by_a_real_address(on_two_machines, monkeypatch):
    name, address = own_interface()
    monkeypatch.setattr(socket, "gethostname", lambda: "127.0.1.1")
    monkeypatch.setattr(os, "environ", {"MASTER_ADDR": "127.0.1.1"})
    store = HashStore()
    store.set("first node for 1", address if on_two_machines else "127.0.1.1")
    network.keep_gloo_off_loopback(store, 0, 2)
    assert os.environ.get("GLOO_SOCKET_IFNAME") == (name if on_two_machines else None) and name != "lo"
