"""A head over a frozen encoder, and the frames that are stored for it."""

import json
import shutil

import numpy as np
import pytest
import torch
from commands import ZIPA, call
from devices import on_x86
from experiments import log, weights
from local_hub import serving
from synthetic import random_model, speak, tiny_wav2vec2, tiny_whisper

import zipa
from zipa.audio.torch_features import pad_waveforms
from zipa.backends.base import Batch
from zipa.backends.onnx import OnnxBackend
from zipa.backends.pytorch import TorchBackend
from zipa.errors import ZipaError
from zipa.inference.loading import open_backend
from zipa.models.frozen import Base, FrozenConfig
from zipa.models.model import IntermediateConfig, ModelConfig, PhoneModel
from zipa.models.store import open_model, save_model
from zipa.training.start import with_head

CLIPS = [speak("atiku"), speak("s")[:1500], speak("kt")[:7001]]
EFFECTS = "volume telephone equaliser reverberation coloured_noise margins".split()
PLAIN = [*(f"augment.{name}=0" for name in EFFECTS), "augment.speeds=[1]"]
HEAD = [f"model.encoder.{size}" for size in ("stages=1,2", "dim=32", "feedforward_dim=32", "layers=2")]
SHORT = [
    "batch_seconds=8",
    "max_duration=8",
    "max_steps=6",
    "log_every=1",
    "save_every=3",
    "frames.views=1",
]


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return tiny_whisper(tmp_path_factory.mktemp("hub") / "someone/whisper")


@pytest.fixture
def train_head(zipa_cli, corpus, whisper, tmp_path, monkeypatch):
    """Returns the folder, the messages, and the seconds of audio that the frozen encoder was given."""
    monkeypatch.setenv("ZIPA_CACHE", str(tmp_path / "cache"))
    shutil.copytree(corpus / "train", tmp_path / "data/train")
    seconds, forward = [], Base.forward
    monkeypatch.setattr(Base, "forward", lambda s, x, n: seconds.append(int(n.sum()) / 100) or forward(s, x, n))

    def run(name, *settings, status=0):
        seconds.clear()
        options = "--config", "whisper-head", "--data", tmp_path / "data", "--exp-dir", tmp_path / name
        found, _, messages = zipa_cli("train", *options, f"pretrained={whisper}", *HEAD, *SHORT, *settings)
        assert found == status, messages
        return tmp_path / name, messages, sum(seconds)

    return run


def test_the_encoder_runs_once_and_the_head_learns(train_head):
    clean = [*PLAIN, "model.encoder.channel_dropout=0", "loss.consistency=0"]
    clean += ["optimiser.kind=adam", "optimiser.lr=0.01"]
    folder, _, first = train_head("first", *clean, "max_steps=200", "save_every=200", "log_every=200")
    assert first < log(folder)[-1]["audio_seconds"] / 5
    assert zipa.load(folder, "cpu").transcribe(speak("atiku")).text.replace(" ", "") == "atiku"
    to_standardise = train_head("second", *clean, "seed=1")[2]
    assert to_standardise < first / 3
    assert train_head("third", *clean, "frames.views=2")[2] == pytest.approx(first)
    assert train_head("fourth", *clean, "augment.telephone=1")[2] == pytest.approx(first)


def test_frames_that_do_not_fit_are_not_stored_and_teach_the_same(train_head, tmp_path):
    plain = *PLAIN, "precision=fp32"
    live, messages, _ = train_head("live", *plain, "frames.budget_gb=1e-4", "fast_path=false")
    assert "in every step" in messages and not list(tmp_path.rglob("frames/*/*.safetensors"))
    stored, _, _ = train_head("stored", *plain)
    assert [line["loss"] for line in log(stored)] == pytest.approx([line["loss"] for line in log(live)], rel=0.01)


def test_a_run_resumes_alike_though_its_frames_were_damaged(train_head, tmp_path):
    whole, _, _ = train_head("whole", "optimiser.cool_down=0")
    train_head("parts", "optimiser.cool_down=0", "max_steps=3")
    for path in tmp_path.rglob("frames/*/*.safetensors"):
        path.write_bytes(path.read_bytes()[:-9])
    parts, _, seconds = train_head("parts", "optimiser.cool_down=0")
    assert seconds > 100
    torch.testing.assert_close(weights(parts), weights(whole))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("pretrained=null", "needs weights"),
        ("pretrained_layers=1", "goes past"),
        ("model.encoder.stages=2,1", "rising"),
    ],
)
def test_a_head_that_cannot_be_built_is_explained(setting, message, train_head):
    assert message in train_head("exp", setting, status=2)[1]


def test_a_model_holds_only_its_head_and_fetches_its_encoder_by_name(corpus, whisper, tmp_path):
    options = "--config", "whisper-head", "--data", corpus, "--exp-dir", tmp_path / "exp"
    with serving(whisper.parents[1]) as hub:
        call(*ZIPA, "train", *options, "pretrained=someone/whisper", *HEAD, *SHORT, env=hub.env)
        assert not any("base" in name for name in weights(tmp_path / "exp"))
        shutil.rmtree(hub.env["HF_HOME"])
        export = *ZIPA, "export", "--model", tmp_path / "exp", "--format", "onnx", "--out", tmp_path / "onnx"
        call(*export, env=hub.env)
        assert hub.fetched.count("someone/whisper/model.safetensors") == 2
        assert zipa.load(tmp_path / "onnx").log_probs(CLIPS[0]).shape == (42, 127)

        description = json.loads((tmp_path / "exp/model/config.json").read_text())
        description["architecture"]["encoder"]["digest"] = "0"
        (tmp_path / "exp/model/config.json").write_text(json.dumps(description))
        assert "other weights" in call(*export, env=hub.env, expected=2)[1]


def test_a_head_over_wav2vec2_stands_alone(train_head, tmp_path):
    folder, _, _ = train_head("exp", f"pretrained={tiny_wav2vec2(tmp_path / 'source')}", "model.encoder.stages=[1]")
    shutil.rmtree(tmp_path / "source")
    assert len(open_model(folder).encoder.base.encoder.blocks()) == 1


def conditioned_zipformer():
    plain = random_model(output_downsampling=2)
    model = PhoneModel(ModelConfig(plain.config.encoder, intermediate=IntermediateConfig((1,), True)), plain.tokens)
    model.load_state_dict(plain.state_dict(), strict=False)
    return model.eval()


@torch.no_grad()
def test_a_new_head_changes_no_output_until_it_learns():
    model = conditioned_zipformer()
    headed, features = with_head(model, FrozenConfig(stages=(1, 2), dim=16)), model.features(*pad_waveforms(CLIPS))
    torch.testing.assert_close(headed.encode(*features).frames, model.encode(*features).frames)
    assert {name.split(".")[1] for name, x in headed.named_parameters() if x.requires_grad} == {
        "head",
        "weight",
        "bias",
    }


@pytest.mark.parametrize("precision", ["fp32", pytest.param("int8", marks=on_x86)])
@pytest.mark.parametrize("base", ["zipformer", "whisper"])
def test_onnx_gives_the_same_alone_and_in_a_batch(base, precision, train_head, tmp_path):
    if base == "whisper":
        model = open_model(train_head("exp", "model.intermediate.after=[1]", "model.intermediate.conditioning=true")[0])
    else:
        model = with_head(conditioned_zipformer(), FrozenConfig(stages=(1, 2), dim=16))
        torch.nn.init.normal_(model.encoder.head.correction.weight, std=0.1)
    save_model(model, tmp_path / "model")
    converted, plain = open_backend(tmp_path / "model", "cpu", precision), TorchBackend(model, "cpu")
    assert isinstance(converted, OnnxBackend)
    for clip, found in zip(CLIPS, converted.encode(Batch(CLIPS), "ctc"), strict=True):
        expected = plain.encode(Batch([clip]), "ctc")[0]
        assert np.std(found - expected) < (1e-3 if precision == "fp32" else 0.2) * expected.std()


def test_whisper_is_never_given_more_than_it_has_positions_for(train_head, monkeypatch):
    folder, seconds = train_head("exp")[0], []
    for kind in (OnnxBackend, TorchBackend):

        def noted(self, batch, head, encode=kind.encode):
            seconds.extend(len(waveform) / 16_000 for waveform in batch.waveforms)
            return encode(self, batch, head)

        monkeypatch.setattr(kind, "encode", noted)
    for precision in ("fp32", "bf16"):
        zipa.load(folder, "cpu", precision).transcribe(np.tile(speak("atiku"), 45), method="greedy")
    assert sum(seconds) > 75 and max(seconds) <= 24


def test_icefall_s_format_is_refused(tmp_path):
    from zipa.export.writing import to_icefall

    with pytest.raises(ZipaError, match="Zipformer"):
        to_icefall(with_head(random_model(), FrozenConfig(stages=(1,))), tmp_path)
