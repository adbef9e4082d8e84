import json

import numpy as np
import onnx
import pytest
import sherpa_onnx
import torch
from devices import on_x86
from outside import golden, shared
from synthetic import random_model, speak, tiny_wav2vec2

import zipa
from zipa.errors import ZipaError
from zipa.export import writing
from zipa.export.layers import Layers, Scaled
from zipa.ipa.tokens import zipa_tokens
from zipa.models import icefall
from zipa.models.model import IntermediateConfig, ModelConfig, PhoneModel
from zipa.models.pretrained import read_encoder
from zipa.models.store import open_model, save_model
from zipa.training.config import load_config

SAID = ["a", "tʰ", "i", "k", "u", "kʰ"]
CLIPS = [speak(SAID), speak(SAID[:3]), np.zeros(100, np.float32), speak(SAID[::-1])]


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("exported")
    for precision in ("fp32", "int8"):
        writing.to_onnx(open_model(trained), out, precision)
    return out


@pytest.mark.parametrize("precision", ["fp32", pytest.param("int8", marks=on_x86)])
@pytest.mark.parametrize("options", [{"head": "ctc"}, {}, {"method": "beam"}, {"method": "mbr"}])
def test_an_export_is_a_model(exported, trained, precision, options):
    expected = zipa.load(trained, "cpu").transcribe(CLIPS, **options)
    for where in (exported, trained):
        found = zipa.load(where, "cpu", precision).transcribe(CLIPS, **options)
        assert [result.token_ids for result in found] == [result.token_ids for result in expected]


@pytest.mark.parametrize("kind", ["", ".int8"])
def test_sherpa_onnx_gives_our_transcript(exported, kind):
    tokens, stem = str(exported / "tokens.txt"), "-epoch-999-avg-1"
    parts = [
        str(exported / f"{name}.onnx") for name in (f"encoder{stem}{kind}", f"decoder{stem}", f"joiner{stem}{kind}")
    ]
    for client in (
        sherpa_onnx.OfflineRecognizer.from_zipformer_ctc(str(exported / f"model{kind}.onnx"), tokens),
        sherpa_onnx.OfflineRecognizer.from_transducer(*parts, tokens),
    ):
        stream = client.create_stream()
        stream.accept_waveform(16_000, CLIPS[0])
        client.decode_stream(stream)
        assert stream.result.text == "".join(SAID)


@pytest.mark.parametrize("name", ["model.onnx", "encoder-epoch-999-avg-1.int8.onnx"])
def test_files_without_our_metadata_run_as_icefall_s(exported, name, tmp_path):
    zipa_tokens().save(tmp_path / "tokens.txt")
    for path in exported.glob("*.onnx"):
        graph = onnx.load(path)
        onnx.helper.set_model_props(graph, {p.key: p.value for p in graph.metadata_props if p.key != "zipa"})
        onnx.save(graph, tmp_path / path.name)
    foreign, own = (zipa.load(folder / name).transcribe(CLIPS) for folder in (tmp_path, exported))
    assert [[(p.ipa, p.start) for p in r.phones] for r in foreign] == [
        [(p.ipa, p.start) for p in r.phones] for r in own
    ]


@pytest.mark.parametrize("kind", ["zipformer", "xeus", "Wav2Vec2", "WavLM"])
def test_every_encoder_exports(kind, zipa_cli, tmp_path):
    if kind == "xeus":
        model = open_model(shared("golden/phonetic_xeus/model.pt"))
    elif kind == "zipformer":
        model = random_model()
    else:
        config = ModelConfig(read_encoder(str(tiny_wav2vec2(tmp_path / "encoder", kind)))[0])
        model = PhoneModel(ModelConfig(config.encoder, intermediate=IntermediateConfig((1,), True)), zipa_tokens())
    save_model(model, tmp_path / "model")
    status, _, err = zipa_cli("export", "--model", tmp_path / "model", "--out", tmp_path / "out")
    assert status == 0, err
    for waveform in (CLIPS[0], CLIPS[0][:1400]):
        expected = zipa.load(tmp_path / "model", "cpu").log_probs(waveform)
        np.testing.assert_allclose(zipa.load(tmp_path / "out").log_probs(waveform), expected, atol=2e-3)


def test_a_wrong_export_is_not_kept_and_another_model_is_not_replaced(exported, monkeypatch, tmp_path):
    with pytest.raises(ZipaError, match="another model"):
        writing.to_icefall(random_model(), exported)
    monkeypatch.setattr(Layers, "swoosh", lambda _, x, activation: Scaled(x.op("Relu")))
    with pytest.raises(ZipaError, match="differs from PyTorch"):
        writing.to_onnx(random_model(), tmp_path, "fp32")
    assert not list(tmp_path.glob("[!.]*"))


@pytest.mark.parametrize("name", ["zipa_ctc", "zipa_transducer"])
def test_the_original_s_checkpoint_comes_back_as_it_was(name, zipa_cli, tmp_path):
    path = shared(f"golden/{name}/model.pth")
    assert zipa_cli("export", "--model", path, "--format", "icefall", "--out", tmp_path)[0] == 0
    original, ours = torch.load(path), torch.load(tmp_path / "model.pth")
    assert {key: x.shape for key, x in ours.items()} == {key: x.shape for key, x in original.items()}
    read = [key for key in original if not icefall._UNUSED.search(key) and original[key].shape != (1,)]
    assert all(torch.equal(ours[key], original[key]) for key in read)
    waveform = golden("audio")["17777"].numpy()
    assert zipa.load(tmp_path, "cpu").transcribe(waveform) == zipa.load(path, "cpu").transcribe(waveform)


@pytest.mark.parametrize(
    ("layout", "preset"), [("ctc_large", "cr-ctc-large"), ("transducer_small", "transducer-small")]
)
def test_presets_export_in_the_released_layouts(layout, preset):
    with torch.device("meta"):
        state = icefall.state_dict(PhoneModel(load_config(preset).model, zipa_tokens()))
    shapes = json.loads(shared(f"golden/layouts/zipa_{layout}.json").read_text())
    assert {key: list(tensor.shape) for key, tensor in state.items()} == shapes
