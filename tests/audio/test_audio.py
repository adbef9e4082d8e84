import numpy as np
import pytest
import soundfile
import torch
from lhotse import Fbank as LhotseFbank
from outside import golden
from synthetic import speak

from zipa.audio.features import fbank, features_of
from zipa.audio.read import as_waveform, read_audio
from zipa.audio.torch_features import Fbank, Waveform, pad_waveforms
from zipa.errors import AudioError


def test_batched_filterbanks_equal_lhotse_s_one_by_one():
    waveforms = [np.random.default_rng(n).normal(0, 0.1, n).astype(np.float32) for n in (16_000, 4079, 4080, 901)]
    for waveform, features, length in zip(waveforms, *Fbank()(*pad_waveforms(waveforms)), strict=True):
        np.testing.assert_allclose(features[:length], LhotseFbank().extract(waveform, 16_000), atol=1e-3)


def test_filterbanks_match_the_original():
    """On some processors, Lhotse itself is 2.3e-3 from the goldens in one nearly empty band."""
    audio, expected = golden("audio"), golden("zipa_ctc/expected")
    batch = Fbank()(*pad_waveforms([waveform.numpy() for waveform in audio.values()]))
    for name, features, length in zip(audio, *batch, strict=True):
        torch.testing.assert_close(features[:length], expected[f"{name}/fbank"], atol=2.5e-3, rtol=0)
        np.testing.assert_allclose(fbank(audio[name].numpy()), expected[f"{name}/fbank"], atol=2.5e-3)


@pytest.mark.parametrize("samples", [400, 1359, 1360, 30_001])
@pytest.mark.parametrize("extractor", [Fbank(), Waveform(), Waveform(normalise=False)], ids=lambda x: x.kind)
def test_numpy_computes_the_features_that_pytorch_does(extractor, samples):
    waveform = np.random.default_rng(0).normal(0.01, 0.1, samples).astype(np.float32)
    (expected,), _ = extractor(*pad_waveforms([waveform]))
    found = features_of(waveform, extractor.kind)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(("name", "subtype"), [("a.wav", "PCM_24"), ("a.wav", "FLOAT"), ("a:b.flac", "PCM_16")])
def test_stereo_at_another_rate_becomes_mono_at_16_khz(name, subtype, tmp_path):
    soundfile.write(tmp_path / name, np.stack([speak("ai", rate=48_000)] * 2, axis=1), 48_000, subtype)
    np.testing.assert_allclose(read_audio(tmp_path / name), speak("ai"), atol=0.03)


def test_bad_audio_is_refused(tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    for name in ("text.wav", "absent.wav"):
        with pytest.raises(AudioError, match=name):
            read_audio(tmp_path / name)
    for array in (np.full(9, np.nan), np.zeros((2, 9)), np.zeros(9, np.int64)):
        with pytest.raises(AudioError):
            as_waveform(array)


def test_a_recorder_s_tags_need_not_be_utf_8(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 16_000, 1) as file:
        file.title = "cafe"
        file.write(speak("ai"))
    tagged = (tmp_path / "a.wav").read_bytes().replace(b"cafe", "café".encode("latin-1"))
    np.testing.assert_allclose(read_audio(tagged), speak("ai"), atol=1e-4)
