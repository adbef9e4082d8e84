"""Results in Python: their files, their confidences and their notes."""

import json
import pickle

import numpy as np
import onnxruntime
import pytest
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from outside import shared
from synthetic import speak

import zipa
from zipa.audio import silero
from zipa.audio.level import at_ordinary_level
from zipa.audio.read import read_audio
from zipa.extras import package_data
from zipa.formats.tiers import read_tiers

SAID = ["a", "tʰ", "i", "k", "u", "kʰ"]
TIME = np.arange(160_000) / 16_000
TUNE = 0.2 * np.sin(2 * np.pi * 330 * 2 ** (TIME // 0.4 % 7 / 6) * TIME) * np.exp(-3 * (TIME % 0.4))
NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIME)) * (TIME % 0.7 < 0.4)


@pytest.fixture(scope="module")
def model(trained):
    return zipa.load(trained, device="cpu")


@pytest.fixture(scope="module")
def speech():
    return read_audio(shared("cases/lib/clip.flac"))


def test_results_write_themselves(model, tmp_path):
    soundfile.write(path := tmp_path / "a talk.wav", speak(SAID), 16_000)
    for result in (model.transcribe(path), model.align(path, "".join(SAID))):
        for name in ("a.TextGrid", "a.eaf", "a.ctm", "a.tsv", "a.json"):
            result.save(tmp_path / name)
        for name in ("a.TextGrid", "a.eaf"):
            assert [interval.label for interval in read_tiers(tmp_path / name)["phones"]] == SAID
        assert [line.split()[::4] for line in result.as_text("ctm").splitlines()] == [["a_talk", ipa] for ipa in SAID]
        assert (tmp_path / "a.tsv").read_text() == result.as_text("tsv")
        assert json.loads((tmp_path / "a.json").read_text())["path"] == str(path)
        assert pickle.loads(pickle.dumps(result)).phones == result.phones
        with pytest.raises(zipa.ZipaError, match="TextGrid"):
            result.save(tmp_path / "a.wav")
    assert isinstance(result, zipa.Alignment) and isinstance(model.transcribe(path), zipa.Transcription)


def test_recordings_of_one_name_differ_in_ctm(zipa_cli, trained, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        soundfile.write(tmp_path / folder / "x.wav", speak(SAID), 16_000)
    out = zipa_cli("transcribe", "--model", trained, tmp_path, "--format", "ctm")[1]
    assert {line.split()[0] for line in out.splitlines()} == {"a/x", "b/x"}


@pytest.mark.parametrize("decibels", [-40, -70, 25])
def test_level_does_not_matter(decibels, model):
    assert model.transcribe(speak(SAID) * 10 ** (decibels / 20), head="ctc").text == "".join(SAID)


def test_ordinary_speech_and_quiet_hiss_keep_their_level(speech):
    for waveform in (speech, np.random.default_rng(0).normal(0, 1e-3, 48_000).astype(np.float32)):
        assert at_ordinary_level(waveform) is waveform


def test_our_graph_gives_silero_s_probabilities(speech):
    theirs = onnxruntime.InferenceSession(package_data("silero_vad") / "silero_vad_16k_sequence.onnx")
    frames = sliding_window_view(np.pad(speech, (64, -len(speech) % 512)), 576)[::512].copy()
    state = np.zeros((1, 1, 128), np.float32)
    expected = theirs.run(None, {"input": frames, "h": state, "c": state})[0]
    np.testing.assert_allclose(silero.frame_probabilities(speech), expected, atol=1e-4)


@pytest.mark.parametrize("sound", [TUNE, NOISE], ids=["tune", "noise"])
def test_phones_in_other_sounds_are_not_confident(sound, model, speech):
    result, start = (
        model.transcribe(np.concatenate([speech, sound]), blank_penalty=30, head="ctc"),
        len(speech) / 16_000,
    )
    beyond = [phone.confidence for phone in result.phones if phone.start > start + 1]
    assert beyond and max(beyond) <= 0.2 < max(phone.confidence for phone in result.phones)
    assert {note.label for note in result.notes if note.end > start + 1} == {"phones without speech"}


def test_speech_without_phones_is_marked(zipa_cli, trained, speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.concatenate([TUNE[:80_000], speech]), 16_000)
    status, out, err = zipa_cli("transcribe", "--model", trained, tmp_path, "--blank-penalty=-50", "--format=json")
    (note,) = json.loads(out)["tiers"]["notes"]
    assert status == 0 and note["label"] == "speech without phones" and note["label"] in err
    assert 5 <= note["start"] < 6.5 and note["end"] > 4 + len(speech) / 16_000
