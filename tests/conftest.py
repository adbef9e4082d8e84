import json
import os

import pytest
import torch
from hypothesis import HealthCheck, settings
from synthetic import MICRO, write_corpus

from zipa.cli import run
from zipa.data.index import CutIndex
from zipa.data.provenance import read_provenance
from zipa.pseudo.teachers import Ensemble

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ZIPA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), train=120, dev=6, test=12)


@pytest.fixture(scope="session")
def trained(corpus, tmp_path_factory, private_cache):
    """An experiment whose model has both heads, and has learnt the synthetic language."""
    folder = tmp_path_factory.mktemp("trained")
    joint = [
        "model.ctc=true",
        "loss.ctc=1",
        "loss.warm_up=50",
        "max_steps=600",
        "model.encoder.output_downsampling=2",
        "save_every=20",
    ]
    assert (
        run(["train", "--config", "transducer-tiny", "--data", str(corpus), "--exp-dir", str(folder), *MICRO, *joint])
        == 0
    )
    return folder


@pytest.fixture
def zipa_cli(capsys):
    """Run a command in this process. Returns its status, its output and its messages."""

    def call(*arguments):
        capsys.readouterr()
        return run(list(map(str, arguments))), *capsys.readouterr()

    return call


@pytest.fixture
def train(zipa_cli, corpus, tmp_path):
    def call(name, *arguments, config="cr-ctc-tiny", expected=0):
        options = "--config", config, "--data", corpus, "--exp-dir", tmp_path / name, "--device", "cpu"
        status, _, messages = zipa_cli("train", *options, *MICRO, *arguments)
        assert status == expected, messages
        return messages if expected else tmp_path / name

    return call


@pytest.fixture
def prepared(zipa_cli, tmp_path):
    """Run `zipa prepare`. Returns the labels by split and id, and the report."""

    def call(corpus, source, *options, status=0):
        out = tmp_path / "prepared"
        found, _, messages = zipa_cli("prepare", corpus, source, "--out", out, "--jobs", 1, *options)
        assert found == status, messages
        indexes = {split: CutIndex(out / split) for split in read_provenance(out).splits}
        labels = {split: {i.id(row): i.label(row) for row in range(len(i))} for split, i in indexes.items()}
        return labels, json.loads((out / "report.json").read_text())

    return call


@pytest.fixture(autouse=True)
def fresh_start():
    """No test depends on those before it."""
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False


@pytest.fixture
def ok(zipa_cli, tmp_path, monkeypatch):
    """Run a command line in `tmp_path`, check its status, and return its messages."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more, status=0):
        words = line.split()
        defaults = {"prepare": ["--jobs=1"], "train": ["--config=cr-ctc-tiny", "--device=cpu", *MICRO]}
        found, _, messages = zipa_cli(words[0], *defaults.get(words[0], ()), *words[1:], *more)
        assert found == status, messages
        return messages

    return call


@pytest.fixture
def teachers_run(monkeypatch):
    """The names of the teachers that have been loaded to label something."""
    names, load = [], Ensemble.transcriber
    monkeypatch.setattr(Ensemble, "transcriber", lambda s, t, d: names.append(t.name) or load(s, t, d))
    return names


@pytest.fixture(scope="session")
def pseudo(tmp_path_factory):
    """Further labelled cuts, which are in none of the splits of `corpus`."""
    return write_corpus(tmp_path_factory.mktemp("pseudo"), more=12) / "more"
