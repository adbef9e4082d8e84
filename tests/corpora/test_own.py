import json
import pickle

import pytest
from lhotse import CutSet, Recording, RecordingSet, SupervisionSegment, SupervisionSet
from miniatures import in_turn, put, sound, textgrid
from pympi import Elan
from synthetic import utterances, write_split

from zipa.corpora import prepare as preparation
from zipa.data.index import CutIndex

ALL_TRAIN = "--split", "train"


@pytest.fixture
def source(tmp_path):
    return put(tmp_path / "source/my talk.wav", sound(seconds=4, rate=44_100)).parent


def seconds(tmp_path):
    return (CutIndex(tmp_path / "prepared/train").samples / 16_000).round(2).tolist()


@pytest.mark.parametrize(
    "saved",
    [
        b"audio,ipa,start,end\nmy talk.wav,ga:,0.5,1.5\n",
        'Trip, day 1\r\n\r\nStart;End;File Name;IPA;Notes\r\n0,5;1,5;my talk.wav;"ga:";"a;\nb"\r\n;;;;\r\n'.encode(
            "utf-8-sig"
        ),
        "Path\tPhones\tStart (s)\tEnd (s)\n my talk.wav \tga:\t0:00:00.5\t0:00:01.5\t\n".encode("utf-16"),
    ],
)
def test_tables_as_people_save_them(saved, source, prepared, tmp_path):
    assert prepared("table", put(source / "list.csv", saved), *ALL_TRAIN)[0] == {"train": {"my talk-00000500": "ɡaː"}}
    assert seconds(tmp_path) == [1]


def test_every_bad_row_is_reported(source, prepared):
    rows = ["ok,casa,my talk.wav,,", "ok,casa,my talk.wav,,", "gone,casa,gone.wav,,", "late,casa,my talk.wav,3,9"]
    rows += [
        "when,casa,my talk.wav,soon,",
        "greek,γάτα,my talk.wav,,",
        "sum,1 000,my talk.wav,,",
        "blank,,my talk.wav,,",
    ]
    table = put(source / "list.csv", "\n".join(["id,text,audio,start,end", *rows]))
    labels, report = prepared("auto", table, "--language", "Spanish", *ALL_TRAIN, status=1)
    assert labels == {"train": {"ok": "kasa"}} and report["total"]["received"] == len(rows)
    assert list(report["dropped_items"]["unreadable audio"]) == ["gone", "late"]
    assert "epitran:spa-Latn@" in report["g2p"]["spa"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("audio,text\nmy talk.wav,casa\n", "--language"),
        ("my talk.wav,casa\n", "header"),
        ("audio,ipa\nmy talk.wav,a,b\n", "more cells"),
        ('audio,ipa\nmy talk.wav,"a\nmy talk.wav,b\n', "quote"),
        ("audio,ipa\nmy talk.wav,%\n", "U+0025"),
    ],
)
def test_a_table_that_cannot_be_used_names_the_cause(text, cause, source, zipa_cli, tmp_path):
    status, _, err = zipa_cli(
        "prepare", "table", put(source / "a.csv", text), "--out", tmp_path / "out", *ALL_TRAIN, "--jobs", 1
    )
    assert (status, err.count("\n")) == (2, 1) and cause in err


def test_kaldi_segments_and_commands(source, prepared, zipa_cli, tmp_path):
    folder = put(source / "data/train/wav.scp", f"one my talk.wav\r\ntwo cat '{source}/my talk.wav' |\r\n").parent
    put(folder / "segments", "a one 0 1\nb two 2.5 -1\nc three 0 1\n")
    put(folder / "text", "a cat\nb it's\nc dog\n")
    assert "--run-commands" in zipa_cli("prepare", "kaldi", folder, "--out", tmp_path / "out", "--language", "en")[2]
    labels, report = prepared("kaldi", folder, "--language", "en", "--run-commands", *ALL_TRAIN)
    assert (labels, report["total"]["dropped"]) == ({"train": {"a": "kæt", "b": "ɪts"}}, {"no audio": 1})
    assert seconds(tmp_path) == [1, 1.5]


def test_an_ark_entry_is_never_unpickled(source, prepared):
    put(source / "data.ark", b"b PKL" + pickle.dumps((16_000, [0.0])))
    put(source / "wav.scp", "a my talk.wav\nb data.ark:2\n")
    put(source / "text", "a ka\nb ki\n")
    assert "not audio" in prepared("kaldi", source, "--ipa", status=1)[1]["dropped_items"]["unreadable audio"]["b"]


@pytest.mark.parametrize("form", ["pair", "cuts", "shar"])
def test_lhotse_manifests(form, source, prepared, tmp_path):
    recordings = RecordingSet([Recording.from_file(source / "my talk.wav", recording_id="r")])
    supervisions = SupervisionSet([SupervisionSegment(f"s{i}", "r", i, 1, text="casa", language="es") for i in (0, 2)])
    cuts = CutSet.from_manifests(recordings, supervisions)
    if form == "pair":
        recordings.to_file(source / "x_recordings_dev.jsonl.gz")
        supervisions.to_file(source / "x_supervisions_dev.jsonl.gz")
    elif form == "cuts":
        cuts.to_file(source / "cuts_dev.jsonl.gz")
    else:
        (source / "dev").mkdir()
        cuts.trim_to_supervisions().to_shar(source / "dev", {"recording": "flac"})
    assert prepared("auto", source)[0] == {"dev": {"s0": "kasa", "s2": "kasa"}}
    assert CutIndex(tmp_path / "prepared/dev").samples.tolist() == [16_000] * 2


def test_textgrid_tiers(source, prepared, zipa_cli, tmp_path):
    phones = in_turn(["k", "a", "", "", "sil", "tʰ", "i", "u"])
    put(
        source / "my talk.TextGrid",
        textgrid(4, words=[(0, 1, "x")], Phones=phones).replace("\n", "\r\n").encode("utf-16"),
    )
    for options in ([], ["--tier", "fones"]):
        status, _, err = zipa_cli("prepare", "annotated", source, "--ipa", "--out", tmp_path / "out", *options)
        assert status == 2 and "words, Phones" in err
    labels, _ = prepared("annotated", source, "--ipa", "--tier", "phones", *ALL_TRAIN)
    assert list(labels["train"].values()) == ["k a", "tʰ i u"] and seconds(tmp_path) == [0.28, 0.46]


def test_elan_tiers(source, prepared, tmp_path):
    document = Elan.Eaf()
    document.add_linguistic_type("below", "Symbolic_Association", timealignable=False)
    for speaker, start in (("A", 0), ("B", 2000)):
        document.add_tier(f"ref@{speaker}")
        document.add_tier(f"tx@{speaker}", "below", f"ref@{speaker}")
        document.add_annotation(f"ref@{speaker}", start, start + 1500, "001")
        document.add_ref_annotation(f"tx@{speaker}", f"ref@{speaker}", start + 1, "casa")
    document.to_file(source / "my talk.eaf")
    labels, _ = prepared("annotated", source, "--language", "es", "--tier", "tx", *ALL_TRAIN)
    assert list(labels["train"].values()) == ["kasa"] * 2 and seconds(tmp_path) == [1.5, 1.5]


@pytest.fixture
def many(source, monkeypatch):
    monkeypatch.setattr(preparation, "CUTS_PER_SHARD", 2)
    return put(
        source / "list.tsv",
        "id\taudio\tipa\tlanguage\n" + "".join(f"../u.{i}\tmy talk.wav\tka\t<b>\n" for i in range(7)),
    )


def test_an_interrupted_preparation_carries_on_by_shard(many, prepared, zipa_cli, monkeypatch, tmp_path):
    written, write = [], preparation._write

    def watched(utterances, *rest):
        if utterances[0].id >= "__/u.4" and interrupted:
            raise KeyboardInterrupt
        written.append(utterances[0].id)
        return write(utterances, *rest)

    monkeypatch.setattr(preparation, "_write", watched)
    interrupted = True
    assert zipa_cli("prepare", "table", many, "--out", tmp_path / "prepared", "--jobs", 1, *ALL_TRAIN)[0] == 130
    assert not (tmp_path / "prepared/train").exists()
    interrupted = False
    labels, report = prepared("table", many, *ALL_TRAIN)
    assert len(labels["train"]) == report["total"]["kept"] == 7 and written == [f"__/u.{i}" for i in (0, 2, 4, 6)]


def test_workers_write_what_lhotse_reads(many, prepared, tmp_path):
    labels, _ = prepared("table", many, *ALL_TRAIN, "--jobs", 2)
    cuts = list(CutSet.from_shar(in_dir=tmp_path / "prepared/train"))
    assert {cut.id: cut.supervisions[0].text for cut in cuts} == labels["train"]
    assert cuts[-1].load_audio().shape == (1, 64_000)


def test_a_folder_of_the_user_s_is_never_replaced(many, zipa_cli, tmp_path):
    precious = put(tmp_path / "out/train/notes.txt", "mine")
    assert zipa_cli("prepare", "table", many, "--out", tmp_path / "out", *ALL_TRAIN)[0] == 2
    assert precious.read_text() == "mine"


def test_combining_and_describing(many, zipa_cli, tmp_path):
    for name, split in (("one", "train"), ("two", "train-more"), ("three", "test")):
        put(many.with_name("my talk.wav"), sound())
        zipa_cli("prepare", "table", many, "--out", tmp_path / name, "--split", split, "--licence", name, "--jobs", 1)
    assert (
        zipa_cli("combine", *(tmp_path / name for name in ("one", "two", "three")), "--out", tmp_path / "all")[0] == 0
    )
    assert [len(CutIndex(tmp_path / "all" / split)) for split in ("train", "three-test")] == [14, 7]
    assert len(json.loads((tmp_path / "all/corpus.json").read_text())["sources"]) == 3
    assert zipa_cli("report", tmp_path / "all")[0] == 0
    page = (tmp_path / "all/report.html").read_text()
    assert "k&nbsp;21" in page and "<svg" in page and "&lt;b&gt;" in page and "<b>" not in page


def test_held_out_audio_is_never_trained_on(source, prepared):
    rows = [f"my talk.wav,ka,{second},{second + 1}" for second in range(3)]
    for name, own in (("all", rows), ("train", rows[:2]), ("test", rows[2:])):
        put(source / f"{name}.csv", "\n".join(["audio,ipa,start,end", *own]))
    labels, report = prepared("table", source)
    assert (len(labels["train"]), list(labels["test"])) == (2, ["my talk-00002000"])
    assert list(report["dropped_items"]["also in a held-out set"]) == ["my talk-00002000"]


def test_a_split_is_known_by_any_folder_above_it(prepared, tmp_path):
    for split in ("train", "test"):
        write_split(tmp_path / "shar" / split / "en", utterances(split, 2))
    labels, _ = prepared("lhotse", tmp_path / "shar", "--ipa")
    assert {split: list(names) for split, names in labels.items()} == {
        s: [f"{s}-0", f"{s}-1"] for s in ("train", "test")
    }


def test_preparing_one_split_leaves_the_others(many, prepared, zipa_cli, tmp_path):
    prepared("table", many, *ALL_TRAIN)
    assert set(prepared("table", many, "--split", "test")[0]) == {"train", "test"}
    assert zipa_cli("tokens", "zipa", "--data", tmp_path / "prepared", "--out", tmp_path / "prepared")[0] == 2


def test_only_line_ends_end_a_line(source, prepared):
    put(source / "wav.scp", "a my talk.wav\n")
    put(source / "text", "a pata\x85 kamu\u2028sini\n")
    assert prepared("kaldi", source, "--ipa", *ALL_TRAIN)[0] == {"train": {"a": "pata kamu sini"}}
