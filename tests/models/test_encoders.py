"""Every encoder under the one contract, and XEUS against the original."""

import json

import pytest
import torch
from outside import assert_matches, golden, shared
from synthetic import speak, tiny_wav2vec2, tiny_whisper

import zipa
from zipa.audio.torch_features import pad_waveforms
from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models import xeus
from zipa.models.branchformer import BranchformerConfig
from zipa.models.convolution import Depthwise1d
from zipa.models.model import IntermediateConfig, ModelConfig, PhoneModel
from zipa.models.pretrained import read_encoder
from zipa.models.store import open_model, save_model
from zipa.training.config import load_config


@pytest.mark.parametrize("lightning", [False, True])
def test_phonetic_xeus_matches_the_original(lightning, tmp_path):
    path, expected = shared("golden/phonetic_xeus/model.pt"), golden("phonetic_xeus/expected")
    tokens = path.with_name("ipa_vocab.json") if lightning else None
    if lightning:
        torch.save(
            {"state_dict": {f"net.{key}": x for key, x in torch.load(path).items()}}, path := tmp_path / "a.ckpt"
        )
    model = zipa.load(path, "cpu", tokens=tokens)
    for key, waveform in golden("audio").items():
        assert_matches(torch.from_numpy(model.log_probs(waveform.numpy())), expected[f"{key}/log_probs"])


def test_the_released_layout_is_the_preset_s():
    shapes = json.loads(shared("golden/layouts/phonetic_xeus.json").read_text())
    with torch.device("meta"):
        config, weights = xeus.convert({key: torch.empty(shape) for key, shape in shapes.items()})
        model = PhoneModel(config, TokenList.read(shared("golden/phonetic_xeus/ipa_vocab.json")))
    assert {k: x.shape for k, x in model.state_dict().items()} == {k: x.shape for k, x in weights.items()}
    assert config == load_config("xeus-selfctc", ["model.encoder.attention_dropout=0"]).model


def test_a_pretrained_xeus_is_an_encoder_to_start_from(tmp_path):
    state = torch.load(shared("golden/phonetic_xeus/model.pt"))
    bare = {key: x for key, x in state.items() if not key.startswith(("ctc.", "encoder.conditioning"))}
    torch.save(bare | {"losses.0.decoder.weight": torch.zeros(3)}, tmp_path / "xeus.pth")
    with pytest.raises(ZipaError, match="pretrained="):
        open_model(tmp_path / "xeus.pth")
    config, weights, _ = read_encoder(str(tmp_path / "xeus.pth"))
    assert not any(PhoneModel(ModelConfig(config), zipa_tokens()).encoder.load_state_dict(weights))


@pytest.fixture(params=["waveform", "fbank", "Wav2Vec2", "Wav2Vec2-stable", "Hubert", "WavLM", "Whisper"])
def model(request, tmp_path):
    torch.manual_seed(0)
    weights = None
    if request.param.islower():
        config = BranchformerConfig(2, 16, 2, 16, 8, 7, 7, request.param, 8, 8, 2)
    elif request.param == "Whisper":
        config, weights, _ = read_encoder(str(tiny_whisper(tmp_path / "source")))
    else:
        config, weights, _ = read_encoder(str(tiny_wav2vec2(tmp_path / "source", request.param)))
    model = PhoneModel(ModelConfig(config, intermediate=IntermediateConfig((1,), True)), zipa_tokens()).eval()
    model.encoder.load_state_dict(weights or model.encoder.state_dict())
    return model


@torch.no_grad()
def test_padding_never_matters(model):
    clips = [speak("aiu") + 0.1, speak("s")[:1500], speak("kt")[:7001]]
    together = model.encode(*model.features(*pad_waveforms(clips)))
    assert together.lengths.tolist() == model.output_lengths(torch.tensor(list(map(len, clips)))).tolist()
    for clip, frames, length in zip(clips, together.frames, together.lengths, strict=True):
        alone = model.encode(*model.features(*pad_waveforms([clip]))).frames[0]
        torch.testing.assert_close(frames[:length], alone, atol=1e-4, rtol=1e-4)


def test_a_saved_model_stands_alone_and_is_conditioned(model, tmp_path):
    save_model(model, tmp_path / "with")
    torch.nn.init.zeros_(model.conditioning.weight)
    save_model(model, tmp_path / "without")
    for path in (tmp_path / "source").glob("*"):
        path.unlink()
    first, second = (zipa.load(tmp_path / name, "cpu") for name in ("with", "without"))
    assert abs(first.log_probs(speak("aiu")) - second.log_probs(speak("aiu"))).max() > 1e-4
    assert first.transcribe(speak("aiu")).score != second.transcribe(speak("aiu")).score


@torch.no_grad()
def test_transformers_own_output_is_kept(tmp_path):
    transformers = pytest.importorskip("transformers")
    config, weights, _ = read_encoder(str(tiny_wav2vec2(tmp_path)))
    encoder = PhoneModel(ModelConfig(config), zipa_tokens()).encoder.eval()
    encoder.load_state_dict(weights)
    samples = torch.randn(1, 5000)
    expected = transformers.AutoModel.from_pretrained(tmp_path)(samples)[0]
    torch.testing.assert_close(encoder(samples, torch.tensor([5000]))[0], expected, atol=1e-4, rtol=1e-4)


def test_a_wide_depthwise_convolution_in_bf16():
    x, convolution = torch.randn(4, 60, 16), Depthwise1d(16, 31)
    with torch.autocast("cpu", torch.bfloat16):
        found = convolution(x)
    torch.testing.assert_close(found, torch.nn.Conv1d.forward(convolution, x.mT).mT, atol=1e-5, rtol=1e-4)
