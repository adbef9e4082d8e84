"""Averages, the best model, and saving either."""

import json

import pytest
import torch
from experiments import log, weights
from fieldwork import snapshot
from miniatures import put
from synthetic import speak

import zipa
from zipa.models.store import model_digest, open_model
from zipa.training.averaging import open_average

SNAPSHOTS = "snapshot_every=2", "save_every=6", "average=2", "keep_last=9"


@pytest.fixture
def mean_of(train):
    every_step = train("every-step", "max_steps=39", "save_every=1", "keep_last=99")
    return lambda steps: sum(open_model(every_step / f"checkpoints/step-{n:07d}").ctc.bias for n in steps) / len(steps)


def test_an_average_is_over_snapshots_whatever_the_interruptions(train, mean_of):
    straight = train("straight", *SNAPSHOTS, "max_steps=36")
    for steps in (24, 27, 31, 32, 36):
        interrupted = train("interrupted", *SNAPSHOTS, f"max_steps={steps}")
    torch.testing.assert_close(weights(straight)["ctc.bias"], mean_of(range(26, 37, 2)))
    torch.testing.assert_close(weights(interrupted), weights(straight), rtol=0, atol=0)
    torch.testing.assert_close(open_average(interrupted, 30, 3).model.ctc.bias, mean_of(range(14, 31, 2)))
    torch.testing.assert_close(open_average(interrupted, 27).model.ctc.bias, mean_of([27]))
    # An end between two checkpoints, and a run that is too short for its snapshots:
    torch.testing.assert_close(
        weights(train("straight", *SNAPSHOTS, "max_steps=39"))["ctc.bias"], mean_of(range(32, 39, 2))
    )
    torch.testing.assert_close(weights(train("short", *SNAPSHOTS, "max_steps=5"))["ctc.bias"], mean_of([5]))


def test_any_average_can_be_saved_and_exported(zipa_cli, trained, tmp_path):
    command = "export", "--model", trained, "--iter", 580, "--avg", 3
    assert zipa_cli(*command, "--format", "zipa", "--out", tmp_path / "mean")[0] == 0
    parts = [open_model(trained / f"checkpoints/step-{step:07d}").ctc.bias for step in (540, 560, 580)]
    saved = open_model(tmp_path / "mean")
    torch.testing.assert_close(saved.ctc.bias, sum(parts) / 3)
    assert zipa_cli(*command, "--out", tmp_path / "onnx")[0] == 0
    assert model_digest(saved) in (tmp_path / "onnx/LICENCES.txt").read_text()
    assert zipa.load(tmp_path / "onnx", "cpu").transcribe(speak("aiut")).text == "aiut"

    assert zipa_cli(*command, "--format", "zipa", "--out", tmp_path / "mean")[0] == 0
    put(tmp_path / "mine/config.json", "{}")
    before = snapshot(tmp_path), snapshot(trained)
    for out in (tmp_path / "mean", tmp_path / "onnx", tmp_path / "mine", trained, trained / "model"):
        status, _, message = zipa_cli("export", "--model", trained, "--format", "zipa", "--out", out)
        assert status == 2 and message.count("\n") == 1
    assert "has steps" in zipa_cli(*command, "--avg", 99, "--out", tmp_path / "more")[2]
    assert (snapshot(tmp_path), snapshot(trained)) == before


def test_the_best_model_is_kept_over_resuming(train, trained):
    settings = "--init", trained, "validate_every=1", "save_every=1", "keep_last=99", "optimiser.lr=0.3"
    train("exp", *settings, "max_steps=3")
    folder = train("exp", *settings, "max_steps=8")
    best = min(log(folder), key=lambda entry: entry["dev_per"])
    score = json.loads((folder / "best/validation.json").read_text())
    assert (score["step"], score["dev_per"]) == (best["step"], best["dev_per"]) and best["step"] <= 3
    assert model_digest(open_model(folder / "best")) == model_digest(open_average(folder, best["step"]).model)
    train("exp", "max_steps=1", "--start-over")
    assert json.loads(next(folder.glob("earlier/*/best/validation.json")).read_text()) == score
    assert json.loads((folder / "best/validation.json").read_text())["dev_per"] == log(folder)[0]["dev_per"]


def test_a_better_model_replaces_the_best(train):
    folder = train("exp", "max_steps=150", "validate_every=50", "optimiser.lr=0.05")
    scores = {entry["step"]: entry["dev_per"] for entry in log(folder)}
    assert json.loads((folder / "best/validation.json").read_text())["step"] == min(scores, key=scores.get) > 50


def test_a_folder_of_the_user_s_called_best_is_left_alone(train, tmp_path):
    notes = put(tmp_path / "exp/best/notes.txt", "mine")
    assert weights(train("exp", "max_steps=1")) and list(notes.parent.iterdir()) == [notes]
