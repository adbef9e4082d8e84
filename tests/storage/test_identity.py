"""Whatever is stale or damaged is made again or refused, and whatever has only moved is neither."""

import json
import os
import shutil
from pathlib import Path

import miniatures
import numpy as np
import pytest
import soundfile
from fieldwork import dropped, labels, record, snapshot, take
from lhotse import CutSet, Recording, validate
from lhotse.audio import AudioLoadingError
from miniatures import put
from synthetic import utterances, write_split

from zipa.data.digests import bytes_digest, waveform_digest
from zipa.data.index import CutIndex
from zipa.errors import UNREADABLE, AudioError, ZipaError

STUDENT = "train --data data --pseudo pseudo --exp-dir exp data.min_seconds=0 --max-steps"


@pytest.fixture
def label(ok, trained, tmp_path):
    ok("prepare table --split train --out data", record(tmp_path / "labelled", range(100, 106)))
    ok("prepare table --split train --out pool", record(tmp_path / "raw", range(10, 18)))
    return lambda pool, *more, **status: ok(
        f"pseudo-label --teacher {trained} --data {pool} --out pseudo", *more, **status
    )


def flip(path, share=0.5):
    data = bytearray(path.read_bytes())
    data[int(share * len(data))] ^= 0xFF
    path.write_bytes(data)


@pytest.mark.parametrize("change", [{"numbers": range(3)}, {"numbers": range(10, 18), "version": 1}])
def test_labels_are_refused_once_their_pool_has_been_prepared_from_other_audio(change, label, ok, tmp_path):
    label("pool/train")
    ok("prepare table --split train --out pool", record(tmp_path / "raw", **change))
    assert "no longer the audio that was labelled" in ok(STUDENT, 1, status=2)
    assert "pool has changed" in ok("filter pseudo", status=2)
    with pytest.raises(AudioLoadingError):
        next(iter(CutSet.from_shar(in_dir="pseudo/train"))).load_audio()
    label("pool/train")
    ok(STUDENT, 1)


def test_the_filter_refuses_a_loose_file_that_has_been_replaced(label, ok, tmp_path):
    label("raw")
    record(tmp_path / "raw", [13], version=1)
    assert "u013.wav" in ok("filter pseudo", status=2)


def test_other_audio_is_seen_even_if_it_has_the_old_size_and_time(label, teachers_run, tmp_path):
    label("raw")
    old = (path := tmp_path / "raw/u013.wav").stat()
    record(tmp_path / "raw", [13], version=1)
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    label("raw")
    assert len(teachers_run) == 2 and path.stat().st_size == old.st_size


def test_a_damaged_copy_in_the_store_is_made_again(label, teachers_run, tmp_path):
    miniatures.mms(tmp_path / "mms", (tmp_path / "raw/u010.wav").read_bytes)
    label("mms", status=1)  # the miniature has a damaged recording
    (copies,) = tmp_path.glob("pseudo/hypotheses/*/copies.tar")
    whole = copies.read_bytes()
    flip(copies)
    label("mms", status=1)
    assert copies.read_bytes() == whole and len(teachers_run) == 1


def test_a_licence_that_is_stated_later_reaches_the_finished_model(label, ok, tmp_path):
    ok("train --data data --exp-dir exp --max-steps 1")
    ok("prepare table labelled/list.tsv --split train --out data --licence CC-BY-NC-4.0")
    assert "already trained" in ok("train --data data --exp-dir exp --max-steps 1")
    assert "NON-COMMERCIAL" in (tmp_path / "exp/model/LICENCES.txt").read_text()


def test_a_small_edit_of_a_long_recording_is_seen(label, teachers_run, tmp_path):
    path = put(tmp_path / "long/talk.wav", b"")
    soundfile.write(path, np.concatenate([take(number)[1] for number in range(50)]), 16_000)
    label("long")
    flip(path, 0.51)
    with pytest.raises(AudioError, match="no longer"):
        CutIndex(tmp_path / "pseudo/train").audio(0)
    label("long")
    assert len(teachers_run) == 2 and len(CutIndex(tmp_path / "pseudo/train").audio(0))


@pytest.mark.parametrize("unfinished", [["--job", "1/2"], ["--no-filter"]])
def test_the_old_labels_are_refused_once_another_labelling_has_begun(unfinished, label, ok):
    label("raw")
    label("raw", "--data", "pool/train", "--method", "beam", *unfinished)
    assert "stale" in ok(STUDENT, 1, status=2)


def test_a_combination_is_refused_once_a_part_has_changed(label, ok, tmp_path):
    ok("combine data pool --out all")
    ok("prepare table raw/list.tsv --split train --out pool")
    assert len(labels(tmp_path / "all/train")) == 14
    ok("combine all --out nested")
    ok("prepare table --split train --out pool", record(tmp_path / "raw", [10], version=1))
    for name in ("all", "nested"):
        assert "zipa combine again" in ok(f"train --data {name} --exp-dir exp", status=2)
    assert CutSet.from_shar(in_dir="all/train").to_eager()["u010"].supervisions[0].text == take(10, 1)[0]


@pytest.mark.parametrize("data", ["data", "cuts.jsonl.gz"])
def test_a_run_knows_other_audio_under_the_same_ids_and_labels(data, ok, tmp_path):
    def make(version):
        ok("prepare table --split train --out data", record(tmp_path / "raw", range(6), version, version > 0))
        cuts = CutSet.from_shar(in_dir=tmp_path / "data/train").to_eager()
        for cut in cuts:
            cut.recording, cut.custom = Recording.from_file(tmp_path / f"raw/{cut.id}.wav"), None
        if not version:
            cuts.to_file(tmp_path / "cuts.jsonl.gz")

    make(0)
    ok(f"train --data {data} --exp-dir exp --max-steps 1")
    make(1)
    assert "other data, audio" in ok(f"train --data {data} --exp-dir exp --max-steps 1", status=2)


def pools(folder):
    """One of each kind."""
    speech = (folder / "raw/u010.wav").read_bytes
    miniatures.voxlingua(folder / "voxlingua", speech)
    miniatures.mms(folder / "mms", speech)
    os.chdir(folder)
    cuts = [Recording.from_file(path).to_cut() for path in sorted(Path("raw").glob("*.wav"))]
    CutSet([*cuts[:4], cuts[4].pad(duration=2)]).to_file("cuts.jsonl.gz")
    return "pool/train --data raw --data voxlingua --data mms --data cuts.jsonl.gz"


@pytest.mark.parametrize(
    "how", [shutil.move, lambda old, new: shutil.copytree(old, new, True, copy_function=shutil.copy)]
)
def test_a_tree_that_is_moved_or_copied_goes_on_working_and_no_teacher_runs(
    how, label, ok, teachers_run, tmp_path, tmp_path_factory
):
    everything = pools(tmp_path)
    label(everything, status=1)  # the miniatures have damaged files
    ok("combine data --out all")
    ok(STUDENT.replace("--data data", "--data all"), 2)
    before = labels(tmp_path / "pseudo/train")

    moved = tmp_path_factory.mktemp("moved") / "tree"
    how(tmp_path, moved)
    shutil.rmtree(tmp_path, ignore_errors=True)
    os.chdir(moved)
    teachers_run.clear()
    assert "resuming from step 2" in ok(STUDENT.replace("--data data", "--data all"), 3)
    label(everything, status=1)
    assert not teachers_run and labels(moved / "pseudo/train") == before
    assert "already trained" in ok(STUDENT.replace("--data data", "--data all"), 3)
    for split in ("all/train", "pseudo/train"):
        for cut, ours in zip(CutSet.from_shar(in_dir=split), CutIndex(moved / split), strict=True):
            validate(cut, read_data=True)
            assert cut.load_audio()[0] == pytest.approx(ours.audio.load(), abs=1e-4)


def test_labels_and_their_pool_can_each_be_moved_alone(label, ok, teachers_run, tmp_path):
    label("pool/train")
    ok("combine data pool --out all")
    for name in ("pseudo", "all"):
        shutil.move(tmp_path / name, put(tmp_path / "a/b/notes.txt", "").parent)
        assert all(len(cut.audio.load()) for cut in CutIndex(tmp_path / f"a/b/{name}/train"))
    shutil.move(tmp_path / "a/b/pseudo", tmp_path)
    shutil.move(tmp_path / "pool", tmp_path / "a")
    assert "pool/train/recording" in ok(STUDENT, 1, status=2)
    label("a/pool/train")
    ok(STUDENT, 1)
    assert len(teachers_run) == 1


def test_finding_out_reads_little_of_the_audio(ok, trained, tmp_path):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    noise = np.random.default_rng(0).normal(0, 0.1, 320_000).astype("f")
    write_split(tmp_path / "pool", [(f"u{n}", np.roll(noise, n), {"text": "a"}) for n in range(40)])
    shutil.copytree(tmp_path / "pool", tmp_path / "copy", copy_function=shutil.copy)
    CutIndex(tmp_path / "pool").audio(0)
    before = bytes_read()
    copy = CutIndex(tmp_path / "copy")
    assert (copy.content_digest, copy.audio_sample.failed) == (CutIndex(tmp_path / "pool").content_digest, 0)
    assert bytes_read() - before < 0.02 * (tmp_path / "pool/recording.000000.tar").stat().st_size


@pytest.mark.parametrize("damage", [flip, Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:9])])
def test_a_damaged_index_or_store_is_made_again(damage, label, ok, tmp_path, monkeypatch):
    monkeypatch.setenv("ZIPA_CACHE", str(tmp_path / "cache"))
    expected = list(CutIndex(tmp_path / "data/train"))
    for path in sorted(tmp_path.glob("cache/index/*/*")):
        damage(path)
        assert list(CutIndex(tmp_path / "data/train")) == expected

    label("pool/train")
    expected = snapshot(tmp_path / "pseudo/train")
    for path in sorted(tmp_path.glob("pseudo/hypotheses/*/*")):
        damage(path)
        assert "zipa pseudo-label again" in ok("filter pseudo", status=2)
        label("pool/train")
        assert snapshot(tmp_path / "pseudo/train") == expected


def test_damaged_shards_are_named_and_preparing_again_mends_them(label, ok, tmp_path):
    cuts, archive = tmp_path / "data/train/cuts.000000.jsonl.gz", tmp_path / "data/train/recording.000000.tar"
    swapped = (tmp_path / "pool/train" / archive.name).read_bytes().replace(b"u01", b"u10")
    for damage in (
        cuts.unlink,
        archive.unlink,
        lambda: cuts.write_bytes(cuts.read_bytes()[:99]),
        lambda: archive.write_bytes(archive.read_bytes()[:40_000]),
        lambda: archive.write_bytes(swapped),
        lambda: (cuts.unlink(), archive.unlink()),
    ):
        damage()
        assert "data/train" in ok("train --data data --exp-dir exp --max-steps 1", status=2)
        ok("prepare table labelled/list.tsv --split train --out data")
    ok("train --data data --exp-dir exp --max-steps 1")


@pytest.mark.parametrize("option", ["--data", "--pseudo"])
@pytest.mark.parametrize(("spoilt", "status"), [(2, 0), (3, 2)])
def test_training_stops_when_over_a_hundredth_of_either_feed_is_unreadable(
    spoilt, status, option, ok, corpus, tmp_path
):
    archive = write_split(tmp_path / "cuts", utterances("cut", 200), 200) / "recording.000000.tar"
    data = bytearray(archive.read_bytes())
    for cut in list(CutIndex(archive.parent))[:spoilt]:  # past the header, so that it shows only on decoding
        data[cut.audio.pointer.offset + 200 : cut.audio.pointer.offset + 2000] = bytes(1800)
    archive.write_bytes(data)
    line = f"train --data {corpus} {option} cuts --exp-dir exp --max-steps 12 batch_seconds=24 max_duration=24"
    messages = ok(line, status=status)
    assert "unreadable" in messages and (tmp_path / "exp/model").exists() == (not status)


@pytest.mark.parametrize("form", ["WAV", "RF64", "W64", "AIFF", "AU", "NIST", "FLAC", "MP3"])
def test_a_recording_that_is_cut_short_keeps_only_the_labels_of_what_is_left(form, ok, tmp_path):
    whole = miniatures.sound(form, seconds=8)
    put(tmp_path / "half.wav", whole[: len(whole) // 2])
    put(tmp_path / "whole.wav", whole)
    put(tmp_path / "list.csv", "id,audio,ipa,end\nhalf,half.wav,ka,\nopening,half.wav,ka,1\nwhole,whole.wav,ka,\n")
    ok("prepare table list.csv --split train --out data", status=1)
    assert "half" in dropped(tmp_path / "data")[UNREADABLE]
    assert set(labels(tmp_path / "data/train")) - {"opening"} == {"whole"}
    assert "opening" in labels(tmp_path / "data/train") or form in ("FLAC", "MP3")


def test_a_wav_from_a_pipe_does_not_count_as_cut_short(ok, tmp_path):
    sound = bytearray(miniatures.sound())
    sound[4:8] = sound[40:44] = (0x7FFFF000).to_bytes(4, "little")
    put(tmp_path / "a.wav", bytes(sound))
    ok("prepare table --split train --out data", put(tmp_path / "list.csv", "audio,ipa\na.wav,ka\n"))
    assert CutIndex(tmp_path / "data/train").samples.tolist() == [19_200]


def test_results_leave_out_scores_whose_model_or_data_has_changed(label, ok, tmp_path):
    def models():
        return [row["model"] for row in json.loads((tmp_path / "exp/results.json").read_text())]

    for name, test in (("a", "data"), ("b", "pool")):
        ok(f"train --data data --exp-dir exp/{name} --max-steps 1")
        ok(f"decode --model exp/{name} --data {test}/train --out exp/{name}/decode/test")
    os.utime(tmp_path / "exp/a/model/model.safetensors")
    ok("results exp")
    assert models() == ["a", "b"]
    ok("train --data data --exp-dir exp/a --max-steps 2")
    assert "exp/a/decode/test is stale" in ok("results exp", status=1) and models() == ["b"]
    ok("prepare table --split train --out pool", record(tmp_path / "raw", [0]))
    assert "exp/b/decode/test is stale" in ok("results exp", status=1) and models() == []


def test_a_damaged_manifest_is_named(tmp_path):
    with pytest.raises(ZipaError, match="jsonl is not a readable"):
        CutIndex(put(tmp_path / "cuts.jsonl", '{"id": "a"}\n'))


def test_the_digests_that_stored_things_hold_never_change(tmp_path):
    """Checkpoints and labels of earlier releases hold them."""
    data = bytes(range(251)) * 20_000
    samples = np.arange(-800, 800, dtype=np.float32) / 1024
    write_split(tmp_path / "cuts", [(f"u{n}", samples, {"text": "ka", "language": "eng"}) for n in range(2001)], 3000)
    found = [*(bytes_digest(data[:size]) for size in (100, 100_000, None)), waveform_digest(samples)]
    assert [*found, CutIndex(tmp_path / "cuts").content_digest] == [
        "x6b0c23943a4a753e",
        "x539b6e24ef8a2f19",
        "x69b91ce3a2bfbc47",
        "f829bd35f297df50",
        "e439d596f1c61f251c48ac4b",
    ]


def test_a_read_only_cache_is_used_and_what_it_lacks_goes_in_the_user_s(label, ok, tmp_path, monkeypatch):
    monkeypatch.setenv("ZIPA_CACHE", str(tmp_path / "shared"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own"))
    CutIndex(tmp_path / "data/train")
    ok("prepare table raw/list.tsv --split dev --out data")
    before, access = snapshot(tmp_path / "shared"), os.access
    monkeypatch.setattr(os, "access", lambda path, mode: access(path, mode) and Path(path).name != "shared")
    ok("train --data data --exp-dir exp --max-steps 1")
    assert snapshot(tmp_path / "shared") == before and len(list(tmp_path.glob("own/zipa/index/*/index.json"))) == 1
