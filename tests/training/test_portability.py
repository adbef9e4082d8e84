"""The linguists' commands, without the calls that Windows lacks, and without some of PanPhon's dependencies."""

import sys

from commands import call
from fieldwork import record, take

ELSEWHERE = """
import os, signal, sys, types
import torch, torch.utils.data, filelock, numba, platformdirs

for name in "sched_getaffinity fork getuid geteuid killpg setsid pread".split():
    delattr(os, name)
for name in "SIGUSR1", "SIGHUP", "setitimer":
    delattr(signal, name)
sys.modules.update(dict.fromkeys("fcntl resource editdistance munkres pyarrow".split()))

class Windows(types.ModuleType):
    platform = "win32"
    def __getattr__(self, name):
        return getattr(sys, name)

from zipa import cli, files
from zipa.acceleration import kernels
from zipa.training import network, prefetch, stopping
files.sys = kernels.sys = network.sys = stopping.sys = Windows("sys")
prefetch._START_METHOD = "spawn"
cli.main()
"""
NOT_UTF_8 = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


def test_transcribe_align_finetune_and_score(trained, tmp_path):
    def zipa(*arguments):
        env = NOT_UTF_8 | {"ZIPA_CACHE": str(tmp_path / "cache")}
        return call(sys.executable, "-c", ELSEWHERE, *arguments, env=env, encoding="utf-8")[0]

    table, audio, said = record(tmp_path / "field", range(12)), tmp_path / "field/u003.wav", take(3)[0]
    assert zipa("transcribe", "--model", trained, "--head", "ctc", audio) == f"{audio}\t{said}\n"
    spelling = said.replace("ʰ", "").replace("k", "qu")
    assert "<ANNOTATION_VALUE>" in zipa("align", "--model", trained, audio, spelling, "--language=es", "--format=eaf")
    settings = "max_steps=2", "workers=1", "optimiser.lr=1e-7"
    assert "after" in zipa("finetune", "--model", trained, table, "--exp-dir", tmp_path / "exp", *settings)
    assert "PFER" in zipa("score", tmp_path / "exp/after/ref.tsv", tmp_path / "exp/after/hyp.tsv")
