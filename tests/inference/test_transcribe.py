"""`zipa transcribe` and `zipa align`, on what users bring."""

import itertools
import json
import shutil

import av
import numpy as np
import pytest
import soundfile
import torch
from commands import ZIPA, call
from local_hub import serving
from outside import shared
from rapidfuzz.distance import Levenshtein
from synthetic import PHONE_SECONDS, random_phones, speak

import zipa
from zipa.audio.read import read_audio
from zipa.backends.pytorch import TorchBackend
from zipa.formats import textgrid
from zipa.formats.tiers import Interval, read_tiers
from zipa.formats.timed import Phone
from zipa.inference.recogniser import Recogniser
from zipa.inference.voting import voted
from zipa.models.store import open_model

SAID, OTHER = ["a", "tʰ", "i", "k", "u", "kʰ"], ["s", "u", "t", "a"]
TEXT = "".join(SAID)


@pytest.fixture(scope="module")
def model(trained):
    return zipa.load(trained, device="cpu")


def write(path, *parts, rate=16_000):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, np.concatenate(parts), rate, "FLOAT")
    return path


def hush(seconds):
    return np.random.default_rng(0).normal(0, 0.003, round(seconds * 16_000)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "mp3"), ("a.opus", "libopus"), ("a.m4a", "aac"), ("a.mp4", "aac")]
)
def test_compressed_audio_and_video(name, codec, model, tmp_path):
    with av.open(tmp_path / name, "w") as container:
        video = container.add_stream("mpeg4", 1, width=16, height=16) if name == "a.mp4" else None
        stream = container.add_stream(codec, 48_000, layout="mono", bit_rate=192_000)
        frame = av.AudioFrame.from_ndarray(speak(SAID, rate=48_000)[None], "flt", "mono")
        frame.rate, frame.pts = 48_000, 0
        container.mux(stream.encode(frame) + stream.encode())
        if video:
            container.mux(video.encode(av.VideoFrame(16, 16, "yuv420p")) + video.encode())
    by_name, by_contents = model.transcribe([tmp_path / name, (tmp_path / name).read_bytes()], head="ctc")
    assert by_name.text == by_contents.text == TEXT
    assert by_name.phones[2].start == pytest.approx(3 * PHONE_SECONDS, abs=PHONE_SECONDS + 0.03)


def test_a_damaged_packet_costs_only_itself(model, tmp_path):
    write(tmp_path / "a.wav", hush(1), speak(SAID))
    with av.open(tmp_path / "a.wav") as source, av.open(tmp_path / "a.m4a", "w") as container:
        stream = container.add_stream("alac", 16_000, layout="mono")
        packets = [packet for frame in [*source.decode(), None] for packet in stream.encode(frame)]
        packets[2].update(b"\xbf" * packets[2].size)
        container.mux(packets)
    damaged, whole = model.transcribe([tmp_path / "a.m4a", tmp_path / "a.wav"], head="ctc")
    assert damaged.seconds == whole.seconds and damaged.text.endswith(TEXT)
    with pytest.raises(zipa.AudioError):
        read_audio(tmp_path / "a.m4a")


def test_batches_shrink_until_they_fit(trained, monkeypatch):
    backend, run = TorchBackend(open_model(trained), "cpu"), TorchBackend._run
    backend.batching = backend.batching._replace(seconds=400)

    def with_little_memory(self, model, precision, features, head):
        if len(features.values) > 2:
            raise torch.OutOfMemoryError
        return run(self, model, precision, features, head)

    monkeypatch.setattr(TorchBackend, "_run", with_little_memory)
    said = random_phones(np.random.default_rng(0), 150)
    results = Recogniser(backend).transcribe([speak(said)] * 8, head="ctc")
    assert [result.text for result in results] == ["".join(said)] * 8 and backend.batching.seconds < 40


def test_a_channel_of_a_file_or_an_array(model, tmp_path):
    channels = np.stack([speak(SAID[::-1], rate=22_050)] * 7 + [speak(SAID, rate=22_050)], axis=1)
    path = write(tmp_path / "eight.wav", channels, rate=22_050)
    assert {r.text for r in model.transcribe([path, channels, channels.T], channel=8, rate=22_050)} == {TEXT}
    with pytest.raises(zipa.AudioError, match="no channel 9"):
        model.transcribe(path, channel=9)


def test_a_folder_of_troubles(zipa_cli, model, trained, tmp_path):
    folder = tmp_path / "in"
    for name, samples in {"none": [], "brief": hush(0.02), "silent": np.zeros(48_000), "nan": [np.nan] * 999}.items():
        write(folder / f"{name}.wav", samples)
    write(folder / "deep/good.WAV", speak(SAID))
    (folder / "empty.wav").touch()
    (folder / "corrupt.mp3").write_bytes(bytes(range(256)) * 9)
    for form in ("json", "textgrid", "eaf", "ctm", "tsv"):
        status, out, err = zipa_cli(
            "transcribe", "--model", trained, folder, "--format", form, "--out", tmp_path / form
        )
        assert (status, out, err.count("\n")) == (1, "", 3)
    texts = {path.stem: json.loads(path.read_text())["text"] for path in (tmp_path / "json").rglob("*.json")}
    assert texts == {"none": "", "brief": "", "silent": "", "good": TEXT}
    assert [row.split("\t")[3] for row in (tmp_path / "tsv/deep/good.tsv").read_text().splitlines()] == ["ipa", *SAID]
    results = model.transcribe(folder, errors="keep")
    assert results[folder / "deep/good.WAV"].text == TEXT and isinstance(results[folder / "nan.wav"], zipa.AudioError)


@pytest.mark.parametrize("head", ["ctc", "transducer"])
def test_a_long_recording_loses_nothing_and_does_not_drift(head, model, tmp_path):
    random = np.random.default_rng(1)
    said = random_phones(random, 1000)  # with no pause to cut at
    result = model.transcribe(write(tmp_path / "long.wav", speak(said, random, 44_100), rate=44_100), head=head)
    edits = Levenshtein.editops(said, [phone.ipa for phone in result.phones])
    assert len(edits) <= (0 if head == "ctc" else 20)  # so small a transducer misses some anywhere in a long stretch
    right = [(run.a + i, result.phones[run.b + i]) for run in edits.as_matching_blocks() for i in range(run.size)]
    errors = np.array([(phone.start + phone.end) / 2 - PHONE_SECONDS * (i + 1.5) for i, phone in right])
    assert np.quantile(abs(errors), 0.98) < 0.15 and abs(errors[:200].mean() - errors[-200:].mean()) < 0.01


def test_a_pause_is_left_empty(model):
    phones = model.transcribe(np.concatenate([speak(SAID), hush(0.3), speak(OTHER)]), head="ctc").phones
    assert [phone.ipa for phone in phones] == SAID + OTHER and phones[6].start - phones[5].end > 0.4
    assert all(a.end == b.start and a.end - a.start > 0.03 for a, b in itertools.pairwise(phones[:6]))


def test_a_tier_s_intervals_go_into_a_copy_of_its_file(zipa_cli, trained, tmp_path):
    path = write(tmp_path / "talk.wav", speak(SAID), speak(SAID), speak(SAID), speak(OTHER))
    turns = [Interval(0, 0.96, "one"), Interval(2.88, 3.6, "two")]
    original = textgrid.with_tiers(textgrid.empty(3.6), {"turns": turns})
    (tmp_path / "talk.TextGrid").write_text(original)
    assert zipa_cli("transcribe", "--model", trained, path, "--tier", "turns", "--out", tmp_path)[0] == 0
    tiers = read_tiers(tmp_path / "talk-2.TextGrid")
    assert (tmp_path / "talk.TextGrid").read_text() == original and tiers["turns"] == turns
    assert tiers["turns-ipa"] == [(0, 0.96, TEXT), (2.88, 3.6, "".join(OTHER))]
    assert [label for start, _, label in tiers["turns-phones"] if start >= 2.88] == OTHER
    status, _, err = zipa_cli("transcribe", "--model", trained, path, "--tier", "words")
    assert status == 2 and "turns" in err


def test_models_vote(zipa_cli, trained, tmp_path):
    def heard(text, confidence=0.9):
        return [Phone(ipa, i / 10, i / 10 + 0.02, confidence) for i, ipa in enumerate(text)]

    phones = voted([heard("patak"), heard("batakis"), heard("paakis")])
    assert [phone.ipa for phone in phones] == list("patakis") and phones[0].alternatives == (("b", pytest.approx(0.3)),)
    assert voted([heard("pa", 0.6), heard("ba", 0.8)])[0].ipa == "b"
    path = write(tmp_path / "a.wav", speak(SAID))
    assert zipa_cli("transcribe", "--model", trained, "--model", trained, path)[1] == f"{path}\t{TEXT}\n"


def test_align_places_words_and_phones_that_the_model_cannot_write(zipa_cli, trained, tmp_path):
    path = write(tmp_path / "a.wav", speak(SAID), hush(0.5), speak(OTHER))
    (tmp_path / "a.txt").write_text("ˈátʰi, kukʰ\r\nsuᶑa.\r\n", "utf-8-sig")
    assert (
        zipa_cli("align", "--model", trained, path, tmp_path / "a.txt", "--format", "textgrid", "--out", tmp_path)[0]
        == 0
    )
    tiers = read_tiers(tmp_path / "a.TextGrid")
    assert [label for *_, label in tiers["phones"]] == ["a\u0301", *SAID[1:], "s", "u", "ᶑ", "a"]
    assert [start for start, *_ in tiers["words"]] == pytest.approx([0.12, 0.48, 1.58], abs=0.13)


def test_align_takes_text_in_a_language(model):
    result = model.align(speak(["k", "a", "s", "a", "t", "u"]), "Casa, tú.", "Spanish")
    assert (result.text, [word.label for word in result.words], result.fits) == ("kasatu", ["Casa,", "tú."], True)
    with pytest.raises(zipa.ZipaError, match="name its language"):
        model.align(speak(SAID), "Casa")


def test_a_transcript_that_does_not_fit_is_flagged(zipa_cli, model, trained, tmp_path):
    random = np.random.default_rng(2)
    phrases = [random_phones(random, 6) for _ in range(60)]
    audio, words = np.concatenate([speak(phrase, random) for phrase in phrases]), list(map("".join, phrases))
    whole, gapped = model.align(audio, " ".join(words)), model.align(audio, " ".join(words[:20] + words[35:]))
    assert whole.fits and np.allclose([word.start for word in whole.words], 0.96 * np.arange(60) + 0.12, atol=0.13)
    ((start, end, _),) = gapped.misfits
    assert (start, end) == pytest.approx((0.96 * 20, 0.96 * 35), abs=2) and gapped.words[-20:] == whole.words[-20:]
    assert max(phone.end - phone.start for phone in gapped.phones) < 0.7
    path = write(tmp_path / "a.wav", speak(SAID))
    for transcript in ("momo nene lolo", "pa" * 99):
        status, _, err = zipa_cli("align", "--model", trained, path, transcript)
        assert status == 1 and "does not fit" in err and err.count("\n") == 1
    assert zipa_cli("align", "--model", trained, path, "absent.txt")[0] == 2


def test_the_default_model_is_fetched_once_and_offline_a_folder_will_do(tmp_path):
    folder = tmp_path / "hub/anyspeech/zipa-small-crctc-500k"
    folder.mkdir(parents=True)
    shutil.copy(shared("golden/zipa_ctc/model.pth"), folder / "zipa_small_crctc_500000_avg10.pth")
    shutil.copy(shared("golden/zipa_ctc/tokens.txt"), folder)
    path = write(tmp_path / "a.wav", speak(SAID))
    with serving(tmp_path / "hub") as hub:
        out, err = call(*ZIPA, "transcribe", path, env=hub.env)
    assert "CC-BY-4.0" in err and out == f"{path}\t{zipa.load(folder).transcribe(path).text}\n"
    offline = hub.env | {"HF_HUB_OFFLINE": "1"}
    assert call(*ZIPA, "transcribe", path, env=offline) == (out, "")
    _, err = call(*ZIPA, "transcribe", "--model", "zipa-cr-ns-small", path, env=offline, expected=2)
    assert "non-commercial" in err and "pass its folder" in err
