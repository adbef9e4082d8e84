"""Against the outputs and layouts of the original implementations."""

import json

import pytest
import torch
from outside import assert_matches, golden, shared

import zipa
from zipa.ipa.tokens import zipa_tokens
from zipa.losses.objective import LossConfig, Objective
from zipa.models.model import PhoneModel
from zipa.models.store import open_model
from zipa.training.config import load_config


@pytest.mark.parametrize("name", ["model.pth", "checkpoint-4000.pt"])
def test_ctc_checkpoints(name):
    model, expected = zipa.load(shared(f"golden/zipa_ctc/{name}"), device="cpu"), golden("zipa_ctc/expected")
    audio = {key: waveform.numpy() for key, waveform in golden("audio").items()}
    for key, result in zip(audio, model.transcribe(list(audio.values())), strict=True):
        assert_matches(torch.from_numpy(model.log_probs(audio[key])), expected[f"{key}/log_probs"])
        assert result.token_ids == expected[f"{key}/greedy"].tolist()


def test_transducer_search():
    model, expected = zipa.load(shared("golden/zipa_transducer/model.pth"), "cpu"), golden("zipa_transducer/expected")
    audio = golden("audio")
    for key, result in zip(audio, model.transcribe([waveform.numpy() for waveform in audio.values()]), strict=True):
        assert result.token_ids == expected[f"{key}/greedy"].tolist()


@torch.no_grad()
def test_transducer_parts_and_losses():
    model, stored = open_model(shared("golden/zipa_transducer/model.pth")), golden("zipa_transducer/expected")
    head = model.transducer
    for key in golden("audio"):
        expected = {name.split("/")[1]: tensor for name, tensor in stored.items() if name.startswith(f"{key}/")}
        inputs = expected["fbank"][None], torch.tensor([len(expected["fbank"])])
        frames = model.encoder(*inputs)[0][0]
        assert_matches(frames, expected["encoder"])
        labels = expected["targets"][None].long()
        states = head.decode_labels(labels)[0]
        assert_matches(states, expected["decoder"])
        assert_matches(head.join(head.from_encoder(frames[0]), head.from_decoder(states)), expected["joiner_frame0"])
        losses = Objective(model, LossConfig(back_end="native"))(*inputs, labels, torch.tensor([labels.shape[1]]))
        assert_matches(losses["simple"], expected["simple_loss"])
        assert_matches(losses["pruned"], expected["pruned_loss"])


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize(("layout", "preset"), [("ctc", "cr-ctc"), ("transducer", "transducer")])
def test_released_layouts_load_as_their_presets(layout, preset, size, tmp_path):
    shapes = json.loads(shared(f"golden/layouts/zipa_{layout}_{size}.json").read_text())
    torch.save({key: torch.zeros(()).expand(shape) for key, shape in shapes.items()}, tmp_path / "model.pth")
    zipa_tokens().save(tmp_path / "tokens.txt")
    found, wanted = open_model(tmp_path / "model.pth").config, load_config(f"{preset}-{size}").model
    assert found.transducer == wanted.transducer
    for name in set(found.encoder.__struct_fields__) - {"unmasked_dims"}:  # which no shape shows
        assert getattr(found.encoder, name) == getattr(wanted.encoder, name)


@pytest.mark.parametrize(("preset", "original"), [("cr-ctc-small", 64_059_253), ("cr-ctc-large", 299_970_501)])
def test_presets_have_the_original_s_parameters(preset, original):
    config = load_config(preset).model
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in PhoneModel(config, zipa_tokens()).parameters())
    never_read = sum(map(int.__mul__, config.encoder.layers, config.encoder.dims)) + 1  # see zipa.models.icefall
    assert count + never_read == original
