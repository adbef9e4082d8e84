import json
import shutil

import numpy as np
import pytest
import soundfile
from fieldwork import dropped, labels, record, take
from hypothesis import given
from hypothesis import strategies as st
from lhotse import CutSet, Recording, SupervisionSegment
from miniatures import put

from zipa.corpora.base import Utterance
from zipa.corpora.splitting import split_for, with_dev_of_at_least, with_held_out
from zipa.data.index import CutIndex
from zipa.data.sampler import Sampler
from zipa.data.splits import split_named
from zipa.errors import HELD_OUT


def utterance(name, audio, span=None, speaker=None):
    return Utterance(name, "train", "eng", audio, ipa="a", speaker=speaker, span=span)


def splits(items):
    return {item.id: item.split for item in items}


@pytest.mark.parametrize("speakers", [1, 30])
def test_copies_and_other_tiers_go_with_their_original(speakers, tmp_path):
    items = []
    for n in range(90):
        audio, speaker = tmp_path / "talk.wav", f"s{n % speakers}"
        items += [
            utterance(f"u{n}", audio, (3 * n, 3 * n + 3.05), speaker),
            utterance(f"v{n}-words", audio, (3 * n + 0.2, 3 * n + 1.4)),
            utterance(f"sp0.9-u{n}", tmp_path / f"slow{n}.wav", speaker=f"sp0.9-{speaker}"),
            utterance(f"u{n}_sp1.1", tmp_path / f"fast{n}.wav", speaker=speaker),
        ]
    for divided in (with_held_out(items), with_dev_of_at_least(30, items)):
        found = [item.split for item in divided]
        assert all(len(set(found[i : i + 4])) == 1 for i in range(0, len(found), 4)) and len(set(found)) > 1
    expected = [split_for(f"s{n % speakers}" if speakers > 1 else f"u{n}") for n in range(90)]
    assert [item.split for item in with_held_out(items)][::4] == expected


@given(st.permutations(range(12)))
def test_a_split_does_not_depend_on_the_order_of_the_corpus(order):
    items = [utterance(f"t{n}-{n % 2}", b"audio", (n // 2, n // 2 + 1)) for n in range(12)]
    assert splits(with_held_out(items[n] for n in order)) == splits(with_held_out(items))


def test_the_names_of_splits():
    names = {"dt05_real": "dev", "et05_real": "test", "tst": "test", "eval2000": "test", "test_dev93": "test"}
    names |= {
        "tr05_simu": "train",
        "train_et": "train",
        "Dev-Clean": "dev",
        "et": None,
        "train_no_dev": "train",
        "latest": None,
    }
    assert {name: split_named(name) for name in names} == names


@pytest.fixture
def field(tmp_path):
    """Twelve recordings, and a test set that has copies of three under other names and in another format."""
    record(tmp_path / "field", range(12))
    for number in range(3):
        samples, rate = soundfile.read(tmp_path / f"field/u{number:03d}.wav", dtype="int16")
        soundfile.write(put(tmp_path / f"exam/q{number}.flac", b""), samples, rate)
    put(tmp_path / "exam/list.tsv", "audio\tipa\n" + "".join(f"q{n}.flac\tka\n" for n in range(3)))
    return ["u000", "u001", "u002"]


def test_a_second_split_of_one_folder(field, ok, tmp_path):
    ok("prepare table exam/list.tsv --split test --out a")
    ok("prepare table field/list.tsv --split train --out a")
    assert dropped(tmp_path / "a") == {HELD_OUT: field} and len(labels(tmp_path / "a/train")) == 9
    assert len(list(CutSet.from_shar(in_dir=tmp_path / "a/train"))) == 9

    ok("prepare table field/list.tsv --split train --out b")
    assert "3 cuts" in ok("prepare table exam/list.tsv --split test --out b")
    for data in ("b", "b/train"):
        ok(f"train --data {data} --exp-dir exp-{len(data)} --max-steps 1")
        assert dropped(tmp_path / f"exp-{len(data)}")[HELD_OUT] == field


def test_another_corpus(field, ok, tmp_path):
    ok("prepare table exam/list.tsv --split test --out exam-set")
    ok("prepare table field/list.tsv --split train --out field-set")
    ok("combine exam-set field-set --out all")
    assert dropped(tmp_path / "all") == {HELD_OUT: field}
    cuts = CutSet.from_shar(in_dir=tmp_path / "all/train")
    assert [cut.load_audio()[0] == pytest.approx(take(int(cut.id[1:]))[1], abs=1e-4) for cut in cuts] == [True] * 9

    shutil.copytree(tmp_path / "exam-set", tmp_path / "field-set/eval/exam")
    ok("train --data field-set --exp-dir exp --max-steps 1")
    assert dropped(tmp_path / "exp")[HELD_OUT] == field


@pytest.mark.parametrize("pool", ["field", "pool/train", "cuts.jsonl.gz"])
def test_the_pool(pool, field, ok, trained, tmp_path):
    ok("prepare table field/list.tsv --split train --out pool")
    CutSet([Recording.from_file(p).to_cut() for p in sorted(tmp_path.glob("field/*.wav"))]).to_file("cuts.jsonl.gz")
    ok("prepare table --split train --out data", record(tmp_path / "other", range(20, 26)))
    ok("prepare table exam/list.tsv --split dev --out data")
    ok(f"pseudo-label --teacher {trained} --data {pool} --keep 100 --out pseudo --device cpu")
    ok("train --data data --pseudo pseudo --exp-dir exp --max-steps 1 data.min_seconds=0")

    assert [name.removesuffix(".wav") for name in dropped(tmp_path / "exp")[HELD_OUT]] == field


def test_the_pieces_of_a_long_recording_that_has_a_test_utterance_in_it(ok, trained, tmp_path):
    speech = np.concatenate([take(number)[1] for number in range(60)])
    soundfile.write(put(tmp_path / "field/talk.wav", b""), np.stack([speech] * 2, 1).repeat(2, 0), 32_000)
    put(
        tmp_path / "field/list.tsv",
        "audio\tipa\tstart\tend\tsplit\ntalk.wav\tka\t0\t1\ttrain\ntalk.wav\tki\t30\t31\tdev\n",
    )
    ok("prepare table field/list.tsv --out data")
    ok(f"pseudo-label --teacher {trained} --data field --keep 100 --out pseudo --device cpu")
    ok("train --data data --pseudo pseudo --exp-dir exp --max-steps 1 max_duration=20")
    pieces = list(CutIndex(tmp_path / "pseudo/train"))
    leaking = [x.id for x in pieces if x.audio.start < 30.75 and x.audio.start + x.seconds > 30.25]
    assert dropped(tmp_path / "exp")[HELD_OUT] == leaking and 0 < len(leaking) < len(pieces)


@pytest.mark.parametrize("form", ["manifest", "shar"])
def test_lhotse_s_copies_of_a_test_cut(form, ok, tmp_path):
    cuts = [Recording.from_file(p).to_cut() for p in sorted(record(tmp_path / "f", range(4)).parent.glob("*.wav"))]
    for cut in cuts:
        cut.supervisions = [SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, text="ka")]
    for split, own in {"test": CutSet(cuts[:1]), "train": CutSet(cuts).perturb_speed(0.9)}.items():
        (folder := tmp_path / "lhotse" / split).mkdir(parents=True)
        own.to_shar(folder, {"recording": "flac"}) if form == "shar" else own.to_file(folder / "cuts.jsonl.gz")
    ok("prepare lhotse lhotse --ipa --out data")
    ok("train --data lhotse --exp-dir exp --max-steps 1")
    assert dropped(tmp_path / "data")[HELD_OUT] == dropped(tmp_path / "exp")[HELD_OUT] == ["u000_sp0.9"]


def test_a_test_set_stays_one_under_any_name(field, ok, trained, tmp_path):
    ok("prepare table exam/list.tsv --split doreco --out training-corpus")
    ok("prepare table field/list.tsv --split train --out b")
    ok("prepare table --split test --out b/eval/x", record(tmp_path / "x", [30]))
    ok("combine training-corpus b --out all")
    ok("combine all --out again")
    ok("prepare lhotse again --ipa --out anew")
    assert len(labels(tmp_path / "again/train")) == len(labels(tmp_path / "anew/train")) == 9

    free, held = (Recording.from_file(tmp_path / name).to_cut() for name in ("field/u011.wav", "x/u030.wav"))
    CutSet([free.append(held).with_id("joined"), free]).to_file("cuts.jsonl")
    ok(f"pseudo-label --teacher {trained} --data x --data cuts.jsonl --keep 100 --out pseudo")
    ok("train --data again --pseudo pseudo --exp-dir exp --max-steps 1 data.min_seconds=0")
    assert dropped(tmp_path / "exp")[HELD_OUT] == ["joined", "u030.wav"]
    put(tmp_path / "b/eval/x/test/cuts.000000.jsonl.gz", "damaged")
    assert "x/test" in ok("train --data again --exp-dir other", status=2)


def test_clips_that_are_padded_to_one_length_are_not_taken_for_each_other(ok, tmp_path):
    table = record(tmp_path / "field", range(30))
    for number in range(30):
        soundfile.write(tmp_path / f"field/u{number:03d}.wav", np.pad(take(number)[1], (4000, 300_000)), 16_000)
    assert "kept 30 of 30" in ok("prepare table --out data", table) and (tmp_path / "data/test").exists()


def test_an_epoch_holds_each_part_as_often_as_its_weight_says(ok, tmp_path):
    for name, numbers in {"rare": range(4), "plain": range(10, 14), "common": range(20, 28)}.items():
        ok(f"prepare table --split train --out {name}", record(tmp_path / "raw" / name, numbers))
    assert "rare, plain" in ok("combine rare plain --weight rear=3 --out all", status=2)
    assert "above 0" in ok("combine rare plain --weight rare=0 --out all", status=2)
    ok("combine rare plain common --weight rare=3 --weight common=0.5 --out all")
    assert sum(cut.load_audio().size > 0 for cut in CutSet.from_shar(in_dir="all/train")) == 16
    index = CutIndex(tmp_path / "all/train")
    sampler = Sampler(np.arange(16), index.samples, index.language_ids, 64_000, 0, weights=index.weights)
    epochs = [np.bincount(sampler.epoch(number, 1)[0], minlength=16) for number in range(12)]
    assert all(list(x[:8]) == [3] * 4 + [1] * 4 and x[8:].sum() == 4 for x in epochs) and sum(epochs).all()

    ok("train --data all --exp-dir exp --max-steps 4 log_every=1")
    first_epoch = next(x for x in map(json.loads, (tmp_path / "exp/log.jsonl").read_text().splitlines()) if x["epoch"])
    assert first_epoch["audio_seconds"] == pytest.approx(20 * 0.96)
