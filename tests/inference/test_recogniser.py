import itertools
import json

import numpy as np
import pytest
import soundfile
from synthetic import PHONE_SECONDS, random_model, random_phones, speak

import zipa
from zipa.backends.pytorch import TorchBackend
from zipa.inference.recogniser import Recogniser

SAID = ["a", "tʰ", "i", "k", "u", "kʰ"]


@pytest.fixture(scope="module")
def model(trained):
    return zipa.load(trained, device="cpu")


@pytest.mark.parametrize(
    ("head", "method"), [*itertools.product(["ctc", "transducer"], ["greedy", "beam"]), (None, "mbr")]
)
def test_whole_phones_come_with_times_and_confidences(model, head, method):
    result = model.transcribe(speak(SAID), head=head, method=method)
    assert [phone.ipa for phone in result.phones] == SAID and result.text == "".join(SAID)
    assert all(earlier.end <= later.start for earlier, later in itertools.pairwise(result.phones))
    for number, phone in enumerate(result.phones, start=1):
        assert phone.start < phone.end and 0 < phone.confidence <= 1
        assert phone.start == pytest.approx((number + 0.5) * PHONE_SECONDS, abs=0.2)


@pytest.mark.parametrize("options", [{"head": "ctc"}, {}, {"method": "beam"}, {"method": "mbr"}])
def test_a_result_is_the_same_alone_and_in_a_batch(options):
    model, random = Recogniser(TorchBackend(random_model(transducer=True), "cpu")), np.random.default_rng(0)
    clips = [random.normal(0, 0.1, n).astype(np.float32) for n in (9000, 0, 320, 1400, 16_001, 4321)]
    for clip, batched in zip(clips, model.transcribe(clips, **options), strict=True):
        alone = model.transcribe(clip, **options)
        assert (batched.token_ids, batched.score) == (alone.token_ids, pytest.approx(alone.score, rel=1e-4))


def test_long_audio_is_heard_in_windows_that_join_up():
    model = Recogniser(TorchBackend(random_model(front_end="light"), "cpu"))
    waveform = speak(random_phones(np.random.default_rng(0), 400))
    assert len(model.log_probs(waveform)) == ((len(waveform) + 80) // 160 - 7) // 2


@pytest.mark.parametrize("head", ["ctc", "transducer"])
def test_inventories_and_nbest_lists(model, head):
    result = model.transcribe(speak(SAID), head=head, method="beam", nbest=3, inventory=["a", "i", "u", "tʰ", "k"])
    ranked = [result, *result.alternatives]
    assert len(ranked) == 3 and [r.score for r in ranked] == sorted((r.score for r in ranked), reverse=True)
    assert {phone.ipa for r in ranked for phone in r.phones} <= {"a", "i", "u", "tʰ", "k"}
    assert result.text.startswith("atʰiku")


def test_mbr_keeps_to_an_inventory(zipa_cli, trained, tmp_path):
    soundfile.write(tmp_path / "a.wav", speak(SAID), 16_000)
    (tmp_path / "phones.txt").write_text("a i u tʰ k")
    options = "--method", "mbr", "--inventory", tmp_path / "phones.txt"
    status, out, _ = zipa_cli("transcribe", "--model", trained, *options, tmp_path / "a.wav")
    assert (status, out.split("\t")[1]) == (0, "atʰikuk\n")


def test_mbr_refuses_a_model_without_a_ctc_head():
    backend = TorchBackend(random_model(transducer=True), "cpu")
    backend.heads = ["transducer"]
    with pytest.raises(zipa.ZipaError, match="'mbr' needs a model with a ctc head"):
        Recogniser(backend).transcribe(speak(SAID), method="mbr")


def test_transcribe_goes_on_past_a_bad_file(zipa_cli, trained, tmp_path):
    good, bad = tmp_path / "good.wav", tmp_path / "bad.wav"
    soundfile.write(good, speak(SAID, rate=44_100), 44_100)
    bad.write_text("not audio")
    status, out, err = zipa_cli("transcribe", "--model", trained, bad, good)
    assert (status, out) == (1, f"{good}\t{''.join(SAID)}\n")
    assert "bad.wav" in err and err.count("\n") == 1


def test_an_unwritable_phone_is_reported_before_any_audio_is_read(zipa_cli, trained, tmp_path):
    (tmp_path / "phones.txt").write_text("a b̤")
    status, _, err = zipa_cli("transcribe", "--model", trained, "--inventory", tmp_path / "phones.txt", "absent.wav")
    assert status == 2 and "b̤" in err and "absent.wav" not in err


@pytest.mark.parametrize("options", [[], ["--head", "ctc", "--method", "beam", "--iter", 600, "--avg", 2]])
def test_decode_writes_transcripts_and_scores(options, zipa_cli, trained, corpus, tmp_path):
    status, out, _ = zipa_cli("decode", "--model", trained, "--data", corpus / "test", "--out", tmp_path, *options)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert status == 0 and "bbb" in out
    assert scores["utterances"] == 12 and scores["per"] < 10 and set(scores["languages"]) == {"aaa", "bbb"}
    assert (
        json.loads(zipa_cli("score", tmp_path / "ref.tsv", tmp_path / "hyp.tsv", "--json")[1])["per"] == scores["per"]
    )
    assert "%WER" in (tmp_path / "errs.txt").read_text() and "hyp=" in (tmp_path / "recogs.txt").read_text()


def test_decode_takes_a_plain_lhotse_manifest(zipa_cli, trained, tmp_path):
    from lhotse import CutSet, Recording, SupervisionSegment

    soundfile.write(tmp_path / "a.wav", np.concatenate([np.zeros(8000), speak(SAID)]), 16_000)
    cut = Recording.from_file(tmp_path / "a.wav").to_cut().truncate(offset=0.5)
    cut.supervisions = [SupervisionSegment("s", "a", 0, cut.duration, text="".join(SAID))]
    CutSet([cut]).to_file(tmp_path / "cuts.jsonl.gz")
    assert (
        zipa_cli("decode", "--model", trained, "--data", tmp_path / "cuts.jsonl.gz", "--out", tmp_path / "out")[0] == 0
    )
    assert json.loads((tmp_path / "out/scores.json").read_text())["per"] == 0
