import io
import json

import miniatures
import numpy as np
import pytest
import soundfile
from containers import mux
from lhotse import CutSet, Recording
from miniatures import put
from synthetic import MICRO, random_model, random_phones, speak, utterances, write_split

from zipa.audio import features
from zipa.audio.cutting import cut_at_pauses, cut_at_random
from zipa.audio.read import read_audio
from zipa.data.index import CutIndex
from zipa.ipa.tokens import phone_tokens
from zipa.models.store import open_model, save_model
from zipa.pseudo.hypotheses import StoredShard
from zipa.pseudo.teachers import Ensemble
from zipa.scoring.score import Comparison


@pytest.fixture(scope="module")
def teachers(trained):
    return [trained, min(trained.glob("checkpoints/step-*"))]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Five shards, whose transcripts are withheld. One cut's audio is corrupt."""
    cuts = [
        (n, w, {"language": f["language"], "custom": {"reference": f["text"]}}) for n, w, f in utterances("pool", 30)
    ]
    folder = write_split(tmp_path_factory.mktemp("pool") / "shar", cuts, per_shard=6)
    archive = folder / "recording.000001.tar"
    archive.write_bytes(archive.read_bytes().replace(b"fLaC", b"oops", 1))
    return folder


@pytest.fixture
def label(zipa_cli, teachers, pool):
    def call(out, *options, data=pool, models=teachers, status=1, command="pseudo-label"):
        named = (f"--teacher={model}" for model in models)
        found, _, messages = zipa_cli(command, *named, "--data", data, "--out", out, "--device", "cpu", *options)
        assert found == status, messages
        return messages

    return call


def output(folder):
    return {path.name: path.read_bytes() for path in [*folder.glob("train/*"), folder / "report.json"]}


def labels(folder):
    index = CutIndex(folder / "train")
    return {index.id(row): index.label(row) for row in range(len(index))}


def speech(phones="aiutksia"):
    file = io.BytesIO()
    soundfile.write(file, speak(phones), 16_000, format="WAV")
    return file.getvalue()


def test_labels_point_at_the_pool_and_one_corrupt_file_costs_one_item(label, tmp_path):
    label(tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert list(report["dropped_items"]["unreadable audio"]) == ["pool-6"] and report["total"]["received"] == 30
    assert report["kept_per"] < 10 and len(report["teachers"]) == 2 and set(report["thresholds"]) == {"aaa", "bbb"}
    assert not list(tmp_path.rglob("*.tar")) and "<svg" in (tmp_path / "report.html").read_text()
    cuts = list(CutSet.from_shar(in_dir=tmp_path / "train"))
    assert {cut.id: cut.supervisions[0].text for cut in cuts} == labels(tmp_path) and 20 < len(cuts) == report["total"][
        "kept"
    ]
    assert "reference" not in cuts[0].supervisions[0].custom
    assert np.array_equal(cuts[-1].load_audio()[0], CutIndex(tmp_path / "train").audio(len(cuts) - 1))


def test_interrupted_or_split_into_jobs_the_output_is_the_same(label, tmp_path, monkeypatch):
    label(tmp_path / "whole")
    for job, status in (("3/3", 0), ("1/3", 0), ("2/3", 1)):
        label(tmp_path / "jobs", "--job", job, status=status)
    label(tmp_path / "devices", "--device", "cpu,cpu")

    added, add = [], StoredShard.add

    def add_until_interrupted(*arguments):
        added.append(add(*arguments))
        if len(added) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(StoredShard, "add", add_until_interrupted)
    label(tmp_path / "rerun", status=130)
    label(tmp_path / "rerun")
    assert len(added) == 5 + 3 * 2
    assert all(output(tmp_path / name) == output(tmp_path / "whole") for name in ("jobs", "devices", "rerun"))


def test_only_a_new_or_changed_teacher_is_run_and_features_are_shared(label, teachers, tmp_path, monkeypatch):
    ran, computed = [], []
    load, fbank = Ensemble.transcriber, features.fbank
    monkeypatch.setattr(Ensemble, "transcriber", lambda s, t, d: ran.append(t.name) or load(s, t, d))
    monkeypatch.setattr(features, "fbank", lambda waveform: computed.append(1) or fbank(waveform))
    label(tmp_path / "out")
    assert sum(computed) == 29
    other = random_model(tokens=phone_tokens(["aiutʰ"]))
    for changed in (True, False, True):
        ran.clear()
        other.ctc.bias.data += changed
        save_model(other, tmp_path / "other")
        assert "counts once" in label(tmp_path / "out", models=[*teachers, tmp_path / "other", teachers[0] / "model"])
        assert ran == [str(tmp_path / "other")] * changed


def test_voxlingua_is_used_where_it_lies(label, tmp_path):
    label(tmp_path / "out", "--keep", 100, data=miniatures.voxlingua(tmp_path / "voxlingua107", speech))
    index = CutIndex(tmp_path / "out/train")
    assert set(labels(tmp_path / "out")) == {
        "et/-0A4__U__S0---0753.910-0762.010",
        "et/b---0001.000-0002.000",
        "c---0015.950",
    }
    assert sorted(index.languages) == ["est", "fin"] and not list((tmp_path / "out").rglob("*.tar"))
    assert all(np.array_equal(index.audio(row), read_audio(speech())) for row in range(3))


def test_a_student_of_mms_says_that_it_is_non_commercial(label, zipa_cli, trained, corpus, tmp_path):
    label(tmp_path / "pseudo", "--keep", 100, "--cutting", "random", data=miniatures.mms(tmp_path / "mms", speech))
    index = CutIndex(tmp_path / "pseudo/train")
    assert index.samples.sum() == 45 * 16_000 + len(read_audio(speech())) and index.languages == ["abc", "und"]
    assert [len(index.audio(row)) for row in range(len(index))] == index.samples.tolist()

    options = "--data", corpus, "--pseudo", tmp_path / "pseudo", "--init", trained, "--exp-dir", tmp_path / "student"
    assert zipa_cli("train", "--config", "cr-ctc-tiny", *options, *MICRO, "max_steps=2")[0] == 0
    assert "NON-COMMERCIAL" in (tmp_path / "student/model/LICENCES.txt").read_text()
    assert "NON-COMMERCIAL" not in (trained / "model/LICENCES.txt").read_text()
    assert "MMS ulab v2" in [source["name"] for source in open_model(tmp_path / "student").sources]


@pytest.mark.parametrize("form", ["flac", "mp3"])
def test_a_long_recording_is_cut_at_pauses_and_not_copied(form, label, trained, tmp_path):
    random = np.random.default_rng(0)
    said = [random_phones(random, 9) for _ in range(40)]
    path = put(tmp_path / f"field/de/talk.{form}", b"")
    soundfile.write(path, np.concatenate([speak(phones, rate=44_100) for phones in said]), 44_100)
    put(tmp_path / "field/notes.wav", "not audio")
    label(tmp_path / "out", "--keep", 100, data=tmp_path / "field", models=[trained])
    index = CutIndex(tmp_path / "out/train")
    assert len(index) > 2 and index.languages == ["deu"]
    pieces = np.concatenate([index.audio(row) for row in range(len(index))])
    assert len(pieces) == pytest.approx(len(whole := read_audio(path)), abs=2)
    assert np.abs(pieces[: len(whole) - 2] - whole[:-2]).mean() < 0.01
    heard, spoken = "".join(labels(tmp_path / "out").values()), "".join(map("".join, said))
    assert form == "mp3" or Comparison({"talk": spoken}, {"talk": heard}).scores()["per"] < 50


def test_cutting():
    waveform = np.ones(60 * 16_000, np.float32)
    for second in (12, 31, 45):
        waveform[second * 16_000 - 1600 : second * 16_000 + 1600] = 0
    assert cut_at_pauses(waveform) == [second * 16_000 for second in (0, 12, 31, 45, 60)]
    edges = cut_at_random(np.zeros(3600 * 16_000, bool), b"name")
    lengths = np.diff(edges) / 16_000
    assert lengths.min() >= 1 and lengths.max() <= 20 and lengths.mean() == pytest.approx(10.5, abs=1)


def test_an_audit_puts_a_wrong_label_first(label, tmp_path):
    cuts = list(utterances("cut", 10))
    cuts[4][2]["text"] = "mɔlɔmɔ"
    label(tmp_path / "out", data=write_split(tmp_path / "data", cuts), command="audit", status=0)
    header, worst, *rest = (line.split("\t") for line in (tmp_path / "out/audit.tsv").read_text().splitlines())
    assert (header[2], worst[0], len(rest)) == ("distance", "cut-4", 9) and float(worst[2]) > float(rest[0][2])


def test_the_pool_is_the_training_speech_without_usable_text(prepared, tmp_path):
    source = miniatures.asterisk(tmp_path / "source")
    labelled, _ = prepared("asterisk", source, "--withhold", 50)
    pool, report = prepared("asterisk", source, "--withhold", 50, "--pool")
    assert list(pool) == ["train"] and not any(pool["train"].values()) and "en-chime" in pool["train"]
    assert not any(pool["train"].keys() & split.keys() for split in labelled.values())
    assert report["total"]["dropped"]["held out"] == len(labelled["test"]) + len(labelled.get("dev", ()))
    index = CutIndex(tmp_path / "prepared/train")
    assert {cut.reference for cut in index} > {"", "ti"}


def test_published_pseudo_labels_keep_their_licence(prepared, tmp_path):
    shards = write_split(tmp_path / "released", [("a", speak("aiuaiuai"), {"text": "gagaga"})])
    assert prepared("ipapack-pseudo", shards)[0] == {"train": {"a": "ɡaɡaɡa"}}
    assert "BY-NC" in (tmp_path / "prepared/corpus.json").read_text()


def test_audio_that_was_out_of_reach_is_labelled_once_it_is_back(label, tmp_path):
    path = put(tmp_path / "a.wav", speech())
    CutSet([Recording.from_file(path).to_cut()]).to_file(tmp_path / "cuts.jsonl.gz")
    path.unlink()
    assert "no label was kept" in label(tmp_path / "out", data=tmp_path / "cuts.jsonl.gz", status=2)
    put(path, speech())
    label(tmp_path / "out", data=tmp_path / "cuts.jsonl.gz", status=0)
    assert len(labels(tmp_path / "out")) == 1


@pytest.mark.parametrize("folder", ["plain", "d\udce9j\udce0"])
def test_files_and_folders_may_have_any_name(folder, label, tmp_path):
    names = {"caf\udce9": r"caf\xe9", "new\nline": "new\nline", "=1+1": "=1+1"}
    pool, out = tmp_path / folder / "pool", tmp_path / folder / "out"
    for name in names:
        put(pool / f"{name}.wav", speech())
    put(pool / "bad\udce9.wav", "not audio")
    for _ in range(2):
        label(out, "--keep", 100, data=pool)
    assert set(labels(out)) == {f"{name}.wav" for name in names.values()}
    assert all(np.array_equal(cut.audio.load(), read_audio(speech())) for cut in CutIndex(out / "train"))
    assert list(json.loads((out / "report.json").read_bytes())["dropped_items"]["unreadable audio"]) == [r"bad\xe9.wav"]
    label(tmp_path / folder / "audit", data=out / "train", command="audit", status=0)
    rows = (tmp_path / folder / "audit/audit.tsv").read_text("utf-8").splitlines()[1:]
    assert {row.split("\t")[0] for row in rows} == {r"caf\xe9.wav", r"new\nline.wav", "'=1+1.wav"}
    if folder == "plain":
        assert all(cut.load_audio().any() for cut in CutSet.from_shar(in_dir=out / "train"))


@pytest.mark.parametrize(("name", "codec"), [("a.opus", "libopus"), ("a.ogg", "vorbis"), ("a.mka", "aac")])
def test_a_student_hears_a_gap_as_its_teachers_did(name, codec, label, tmp_path):
    said = speak("aiutksia", rate=48_000)
    path = mux(put(tmp_path / "pool" / name, b""), codec, [(0, said), (4, said)], layout="stereo")
    label(tmp_path / "out", "--keep", 100, data=path.parent, status=0)
    np.testing.assert_allclose(CutIndex(tmp_path / "out/train").audio(0), read_audio(path), atol=1e-4)
