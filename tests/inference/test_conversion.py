"""Converting a model to ONNX once, and keeping the conversion."""

import os
import shutil

import numpy as np
import pytest
import torch
from synthetic import random_model, speak

import zipa
from zipa.backends.onnx import OnnxBackend
from zipa.backends.pytorch import TorchBackend
from zipa.console import show_messages
from zipa.export import cache
from zipa.export.layers import Layers, Scaled
from zipa.inference.recogniser import Recogniser
from zipa.models.model import IntermediateConfig, ModelConfig, PhoneModel
from zipa.models.store import save_model

CLIP = speak(["a", "tʰ", "i", "k"])


@pytest.fixture(autouse=True)
def converted(tmp_path, monkeypatch):
    monkeypatch.setenv("ZIPA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/converted"


def assert_runs_as(folder, model):
    loaded = zipa.load(folder, "cpu")
    assert isinstance(loaded.backend, OnnxBackend)
    np.testing.assert_allclose(
        loaded.log_probs(CLIP), Recogniser(TorchBackend(model, "cpu")).log_probs(CLIP), atol=2e-4
    )


@pytest.mark.parametrize("front_end", ["light", "convnext"])
def test_conditioning_is_converted_too(front_end, tmp_path):
    plain = random_model(front_end=front_end)
    model = PhoneModel(ModelConfig(plain.config.encoder, intermediate=IntermediateConfig((1,), True)), plain.tokens)
    save_model(model, tmp_path / "model")
    assert_runs_as(tmp_path / "model", model)


def test_new_weights_of_the_same_size_and_date_are_converted_again(converted, tmp_path):
    model, weights = random_model(), tmp_path / "model/model.safetensors"
    for count in (1, 2):
        with torch.no_grad():
            model.ctc.bias[5] += 1
        save_model(model, weights.parent)
        for path in weights.parent.iterdir():
            os.utime(path, (1e9, 1e9))
        for _ in range(2):
            assert_runs_as(weights.parent, model)
        assert len(list(converted.iterdir())) == count


@pytest.mark.parametrize("name", ["contents.json", "model.onnx", "model.onnx.data", "tokens.txt"])
def test_a_damaged_conversion_is_made_again(name, converted, tmp_path):
    save_model(model := random_model(), tmp_path / "model")
    zipa.load(tmp_path / "model", "cpu")
    (path,) = converted.glob(f"*/{name}")
    assert path.parent.stat().st_mode & 0o077 == 0
    path.write_bytes(path.read_bytes()[:50])
    assert_runs_as(tmp_path / "model", model)


def test_a_loaded_model_outlives_its_cache(converted, tmp_path):
    save_model(random_model(), tmp_path / "model")
    model = zipa.load(tmp_path / "model", "cpu")
    shutil.rmtree(converted)
    assert len({result.text for result in [model.transcribe(CLIP), *model.transcribe([CLIP] * 9)]}) == 1


@pytest.mark.parametrize("fault", ["no room", "wrong graph"])
def test_pytorch_runs_a_model_that_cannot_be_converted(fault, converted, tmp_path, monkeypatch, capsys):
    save_model(random_model(), tmp_path / "model")
    if fault == "no room":
        converted.parent.mkdir()
        converted.touch()
    else:
        monkeypatch.setattr(Layers, "swoosh", lambda _, x, activation: Scaled(x.op("Relu")))
    show_messages()
    assert isinstance(zipa.load(tmp_path / "model", "cpu").backend, TorchBackend)
    assert "cannot be converted" in capsys.readouterr().err and not list(converted.glob("*"))


def test_conversions_that_have_long_been_unused_make_room(converted, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 0)
    for name, used in {"old": (1e9, 1e9), "recent": None}.items():
        (converted / name).mkdir(parents=True)
        (converted / name / "weights").write_text("many")
        os.utime(converted / name, used)
    save_model(random_model(), tmp_path / "model")
    zipa.load(tmp_path / "model", "cpu")
    assert not (converted / "old").exists() and (converted / "recent").exists()
