"""Runs of release 0.3.0, which its own code makes afresh."""

import json
import shutil
import sys

import pytest
import torch
from commands import call
from experiments import log, weights
from fieldwork import snapshot
from outside import ROOT
from releases import unpack
from synthetic import MICRO, TINY_BRANCHFORMER, write_corpus

from zipa.data.batches import Batches
from zipa.data.index import CutIndex
from zipa.settings import build
from zipa.training.config import TrainConfig, as_dotted, as_formerly, load_config

SMALL = " ".join(setting.replace(" ", "") for setting in MICRO)
XEUS = " ".join([*TINY_BRANCHFORMER, "pretrained=null model.intermediate.after=[1] batch_seconds=6 precision=fp32"])
LINES = {
    "one-pass": f"--config cr-ctc-tiny {SMALL} augment.start=0 max_steps=3",
    "straight": f"--config cr-ctc-tiny {SMALL} augment.start=0 max_steps=16",
    "two-ranks": f"--config cr-ctc-tiny {SMALL} max_duration=1.3 augment.speeds=[0.9,1] max_steps=2",
    "revised": f"--config xeus-selfctc {XEUS} max_steps=2",
}
SCRIPT = """
import json, sys
from pathlib import Path
from zipa.cli import run
from zipa.training.config import as_dotted, load_config, preset_names

code, *lines = sys.argv[1:]
assert all(run(line.split()) == 0 for line in lines)
names = [*preset_names(), *(str(path.relative_to(code)) for path in Path(code).glob("egs/*/conf/*.yaml"))]
found = {name: as_dotted(load_config(f"{code}/{name}" if "/" in name else name)) for name in names}
Path("presets.json").write_text(json.dumps(found))
"""
RANK = """
import os
from zipa.cli import main
from zipa.data.batches import Batches

def noted(self, indices, load=Batches.__getitem__):
    if indices.seed:  # the trial before the first step has none
        with open("rows.txt", "a") as file:
            print(*indices.rows, file=file)
    return load(self, indices)

Batches.__getitem__ = noted
if __name__ == "__main__":
    main()
"""


def command(name):
    return f"train --data data --device cpu --exp-dir {name} {LINES[name]}"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    code, folder = unpack("0.3.0", tmp_path_factory.mktemp("release")), tmp_path_factory.mktemp("stored")
    write_corpus(folder / "data", train=60)
    env = {"PYTHONPATH": str(code), "ZIPA_CACHE": str(code / "cache"), "OMP_NUM_THREADS": "1"}
    call(sys.executable, "-c", SCRIPT, code, *map(command, LINES.keys() - {"two-ranks"}), cwd=folder, env=env)
    (folder / "rank.py").write_text(RANK)
    call(sys.executable, "rank.py", *command("two-ranks").split(), "--world-size", 2, cwd=folder, env=env)
    return folder


@pytest.fixture
def again(stored, zipa_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))

    def run(name, *more, status=0):
        found, _, messages = zipa_cli(*command(name).split(), *more)
        assert found == status, messages
        return messages

    return run


def test_every_preset_and_recipe_file_still_knows_what_it_gave(stored):
    for name, settings in json.loads((stored / "presets.json").read_text()).items():
        found = as_dotted(as_formerly(load_config(str(ROOT / name) if "/" in name else name)))
        expected = as_dotted(build(TrainConfig, settings))
        assert {key for key in found | expected if found.get(key) != expected.get(key)} <= {
            "compile",
            "max_duration",
        }, name


def test_steps_of_one_pass_are_as_they_were(again, tmp_path):
    assert "resuming from step 3" in again("one-pass", "max_steps=16")
    resumed, old = tmp_path / "copy/one-pass", tmp_path / "copy/straight"
    assert log(resumed)[-1]["epoch"] == 1 and log(resumed)[-1]["audio_seconds"] == log(old)[-1]["audio_seconds"]
    apart = torch.cat([(weights(resumed)[name] - x).flatten() for name, x in weights(old).items()])
    assert apart.abs().mean() < 1e-3


def test_an_epoch_of_other_passes_on_two_ranks_is_finished_with_each_cut_once(again, stored, tmp_path, monkeypatch):
    rows, load = list(map(int, (stored / "rows.txt").read_text().split())), Batches.__getitem__
    assert 0 < len(rows) < 60 and CutIndex(stored / "data/train").samples.max() > 1.3 * 16_000

    def noted(self, indices):
        rows.extend(indices.rows.tolist() if indices.seed else [])
        return load(self, indices)

    monkeypatch.setattr(Batches, "__getitem__", noted)
    again("two-ranks", "max_steps=4")
    again("two-ranks", "max_steps=16", "max_duration=4")
    assert sorted(rows[:60]) == list(range(60))


def test_a_run_outlives_the_revision_of_its_preset(again, tmp_path):
    folder = tmp_path / "copy/revised"
    before = snapshot(folder / "model")
    assert "already trained" in again("revised", "--start-over") and snapshot(folder / "model") == before
    assert "(seed was 0, now 1)" in again("revised", "seed=1", status=2)
    for steps in (3, 4):
        assert f"resuming from step {steps - 1}" in again("revised", f"max_steps={steps}", "--start-over")
    assert "already trained" in again("revised", "max_steps=4", "--start-over")
    assert load_config(str(folder / "config.yaml")).optimiser.adam_beta2 == 0.98

    assert "moving that run" in again("revised", "seed=1", "--start-over")
    assert load_config(str(folder / "config.yaml")).optimiser.adam_beta2 == 0.999
    assert "resuming from step 2" in again("revised", "seed=1", "max_steps=3")
