"""Whisper's encoder and features, against Transformers' own."""

import numpy as np
import pytest
import torch
from synthetic import speak, tiny_whisper

from zipa.audio.features import features_of
from zipa.audio.torch_features import pad_waveforms
from zipa.errors import ZipaError
from zipa.models.pretrained import read_encoder
from zipa.models.whisper import Whisper

transformers = pytest.importorskip("transformers")


def opened(folder, layers=None):
    config, weights, _ = read_encoder(str(folder), layers)
    encoder = Whisper(config).eval()
    encoder.load_state_dict(weights)
    return encoder


@torch.no_grad()
@pytest.mark.parametrize(("bins", "saving"), [(80, {}), (128, {"max_shard_size": "200KB"})])
def test_thirty_seconds_give_transformers_own_output(bins, saving, tmp_path):
    folder, waveform = tiny_whisper(tmp_path, bins, **saving), np.pad(speak("atikus"), (0, 480_000))[:480_000]
    expected = transformers.WhisperFeatureExtractor(bins)(waveform, sampling_rate=16_000, return_tensors="pt")
    whole, cut = opened(folder), opened(folder, layers=2)
    features, lengths = whole.features(*pad_waveforms([waveform]))
    torch.testing.assert_close(features.mT, expected.input_features, atol=1e-3, rtol=0)
    np.testing.assert_allclose(features_of(waveform, whole.features.kind), features[0], atol=1e-3)

    theirs = transformers.WhisperModel.from_pretrained(folder).encoder(features.mT, output_hidden_states=True)
    torch.testing.assert_close(whole(features, lengths)[0], theirs.last_hidden_state, atol=2e-3, rtol=0)
    torch.testing.assert_close(cut(features, lengths)[0], cut.norm(theirs.hidden_states[2]), atol=2e-3, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize(("samples", "frames"), [(160, 1), (16_000, 50), (16_161, 51), (560_000, 1750)])
def test_it_runs_on_the_audio_s_own_length(samples, frames, tmp_path):
    encoder = opened(tiny_whisper(tmp_path), layers=1)
    found, lengths = encoder(*encoder.features(torch.randn(1, samples), torch.tensor([samples])))
    assert found.shape[1] == lengths.item() == frames and found.isfinite().all()


def test_a_cut_past_the_last_layer_and_damaged_weights_are_named(tmp_path):
    with pytest.raises(ZipaError, match="only 3 layers, not 4"):
        read_encoder(str(tiny_whisper(tmp_path)), layers=4)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ZipaError, match="is damaged"):
        read_encoder(str(tmp_path))
