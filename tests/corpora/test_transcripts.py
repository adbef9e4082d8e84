"""`prepare`, `finetune`, `align`, `score` and inventories read transcripts alike."""

import json

import pytest
import soundfile
from fieldwork import dropped, labels
from synthetic import speak

import zipa
from zipa.formats import textgrid
from zipa.formats.tiers import Interval

TYPED = {
    "ka-ti=ku, ta!": "katiku ta",
    "Kati (cough) ku [noise]": "kati ku",
    "ka?a | su~suka55": "kaʔa susuka˥˥",
    "<ša> šaki(t)": "ʃa ʃakit",
    "ta'u ki": "taʔu ki",
    "sp tuka": "tuka",
}


def table(folder, texts, column="ipa"):
    for number in range(len(texts)):
        soundfile.write(folder / f"u{number}.wav", speak("katikutasuka"[number:] + "aiuaiu"), 16_000)
    (folder / "t.tsv").write_text(f"audio\t{column}\n" + "".join(f"u{n}.wav\t{text}\n" for n, text in enumerate(texts)))
    return folder / "t.tsv"


def all_labels(data):
    return {
        name: label
        for split in ("train", "dev", "test")
        if (data / split).exists()
        for name, label in labels(data / split).items()
    }


def test_all_commands_agree(ok, zipa_cli, trained, tmp_path):
    source, expected = table(tmp_path, [*TYPED, "ka xxx"]), {f"u{n}": ipa for n, ipa in enumerate(TYPED.values())}
    said = ok("prepare table t.tsv --split train --keep-tones --out data")
    assert "boundary mark" in said and "--notation question=" in said and "note [noise]" in said
    zipa_cli("finetune", "--model", trained, source, "--exp-dir", tmp_path / "exp", "max_steps=1")
    for data in (tmp_path / "data", tmp_path / "exp/data"):
        assert all_labels(data) == expected and dropped(data) == {"untranscribed speech": ["u6"]}

    model = zipa.load(trained, "cpu")
    for number, (typed, ipa) in enumerate(TYPED.items()):
        assert model.align(tmp_path / f"u{number}.wav", typed, ipa=True).text == ipa.replace(" ", "")
    (tmp_path / "ref.tsv").write_text("".join(f"u{n}\t{typed}\n" for n, typed in enumerate(TYPED)))
    (tmp_path / "hyp.tsv").write_text("".join(f"some/folder/{name}.wav\t{ipa}\n" for name, ipa in expected.items()))
    status, out, _ = zipa_cli("score", "ref.tsv", "hyp.tsv", "--json", "--keep-tones")
    assert (status, json.loads(out)["per"]) == (0, 0) and "PanPhon" in json.loads(out)["feature_table"]


def test_a_tier_of_phones_is_cut_at_its_markers(ok, tmp_path):
    soundfile.write(tmp_path / "a.wav", speak("kakuta"), 16_000)
    phones = [Interval(i / 10, (i + 1) / 10, x) for i, x in enumerate("sp k a spn k u pau".split())]
    (tmp_path / "a.TextGrid").write_text(textgrid.with_tiers(textgrid.empty(0.9), {"phones": phones}))
    ok("prepare annotated . --ipa --split train --out data")
    assert list(all_labels(tmp_path / "data").values()) == ["k a", "k u"]
    assert list(dropped(tmp_path / "data")) == ["untranscribed speech"]


def test_a_letter_table_serves_finetune_and_align(ok, zipa_cli, trained, tmp_path):
    source = table(tmp_path, ["qa thi"] * 6, "text")
    (tmp_path / "letters.tsv").write_text("q\tk\na\ta\nth\ttʰ\ni\ti\n")
    zipa_cli("finetune", "--model", trained, source, "--g2p", "letters:letters.tsv", "--exp-dir", "exp", "max_steps=1")
    assert set(all_labels(tmp_path / "exp/data").values()) == {"ka tʰi"}
    aligned = zipa.load(trained, "cpu").align(speak(["k", "a", "tʰ", "i"]), "Qa thi.", g2p=["letters:letters.tsv"])
    assert ([word.label for word in aligned.words], aligned.text) == (["Qa", "thi."], "katʰi")


def test_a_language_that_is_mostly_lost_is_named(ok, tmp_path):
    table(tmp_path, ["casa", "дом", "кот"], "text")
    assert "2 of 3 utterances in Spanish" in ok("prepare table t.tsv --language es --split train --out data")


@pytest.mark.parametrize("listed", ["t͡s", "ts"])
def test_what_an_inventory_lists_is_one_phone(listed, trained):
    result = zipa.load(trained, "cpu").transcribe(speak("atsua"), head="ctc", inventory=["a", "u", listed, "sp"])
    assert [phone.ipa for phone in result.phones] == ["a", listed, "u", "a"]


def test_ties_and_languages_in_scores(zipa_cli, tmp_path):
    files = {"ref": "a\tt͡ʃiz\nb\tt͡ʃa\nc\tt͡ʃa\n", "hyp": "a\ttʃiz\nb\tʃa\nc\tʃa\n", "languages": "a\tx\nb\ty\nc\ty\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = "score", tmp_path / "ref", tmp_path / "hyp", "--json", "--languages", tmp_path / "languages"
    scores = json.loads(zipa_cli(*command)[1])
    assert scores["confusions"] == [{"ref": "t͡ʃ", "hyp": "ʃ", "count": 2}] and scores["mean_of_languages"]["per"] == 25
    assert json.loads(zipa_cli(*command, "--protocol", "zipa")[1])["languages"]["x"]["fed"] == 0
