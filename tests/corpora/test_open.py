"""The corpora of egs/open, and the options that choose and clean their cuts."""

import numpy as np
import pytest
import soundfile
from miniatures import put, sound

from zipa.corpora.base import Hints, Utterance
from zipa.corpora.readers import READERS
from zipa.corpora.trimming import sounding_part
from zipa.data.index import CutIndex


def read(reader, root, *files):
    """Each id's IPA or text, or else why it was dropped. Readers do not open audio, so `files` are empty."""
    for file in files:
        put(root / file, "")
    items = READERS[reader](root, Hints()).items
    return {item.id: (item.ipa or item.text) if isinstance(item, Utterance) else item.reason for item in items}


def test_tuxpaint_trusts_only_text_that_is_surely_what_was_said(tmp_path):
    texts = {"fr": "Un chat.", "es": "Un gato. Es negro.", "ru": "Кот Tux.", "ro": "A cat.", "ca": "La lletra k."}
    put(tmp_path / "stamps/pets/cat.txt", "A cat.\n" + "".join(f"{key}.utf8={text}\n" for key, text in texts.items()))
    files = [f"stamps/pets/cat{ending}.ogg" for ending in ("", "_desc", "_desc_da", *(f"_desc_{key}" for key in texts))]
    assert read("tuxpaint", tmp_path, *files, "stamps/alphabets/a_desc_fr.ogg") == {
        "tuxpaint-en-pets-cat": "A cat.",
        "tuxpaint-fr-pets-cat": "Un chat.",
        "tuxpaint-da-pets-cat": "no text",
        "tuxpaint-ro-pets-cat": "untranslated text",
        "tuxpaint-fr-alphabets-a": "letter name",
        **{f"tuxpaint-{key}-pets-cat": "text with no certain reading" for key in ("es", "ru", "ca")},
    }


def test_klettres_labels_syllables_and_not_the_names_of_letters(tmp_path):
    sounds = {
        "en": [("B", "alpha/b"), ("DOG ", "syllab/dog"), ("TH", "syllab/th"), ("NO", "syllab/x"), ("ME", "syllab/x")],
        "ml": [("ക", "alpha/ka"), ("ക:", "syllab/kah")],
        "he": [("גם", "syllab/a")],
    }
    for key, listed in sounds.items():
        put(tmp_path / key / "sounds.xml", "".join(f'<sound name="{n}" file="{key}/{f}.ogg"/>' for n, f in listed))
    assert read("klettres", tmp_path, *(f"{key}/{file}.ogg" for key in sounds for _, file in sounds[key])) == {
        "klettres-en-alpha-b": "letter name",
        "klettres-en-syllab-dog": "dog",
        "klettres-en-syllab-th": "letter name",
        "klettres-en-syllab-x": "conflicting texts",
        "klettres-ml-alpha-ka": "ക",
        "klettres-ml-syllab-kah": "letter name",
        "klettres-he-syllab-a": "written without vowels",
    }


def test_ktuberling_has_no_text_and_no_second_copy_of_serbian(tmp_path):
    found = read("ktuberling", tmp_path, "sounds/sr/oko.ogg", "sounds/sr@latin/oko.ogg")
    assert found == {"ktuberling-sr-oko": "no text"}


def test_festvox_loses_its_stress_marks(tmp_path):
    put(tmp_path / "etc/txt.done.data", '( ru_1 "Прядь вол+ос." )\n( ru_2 "Нет." )\n')
    assert read("festvox-ru", tmp_path, "wav/ru_1.wav") == {"festvox-ru_1": "Прядь волос.", "festvox-ru_2": "no audio"}


def test_gcin_s_zhuyin_becomes_ipa(prepared, tmp_path):
    for name in ("ㄑㄩㄢ2/3", "ㄑㄩㄢ2/5", "ㄕ4/5", "ㄨㄥ/3", "ㄅ/3"):
        put(tmp_path / f"ogg/{name}.ogg", sound("OGG", seconds=0.5))
    labels, report = prepared("gcin-voice", tmp_path / "ogg", "--keep-ties")
    assert labels == {"train": {"gcin-3-ㄑㄩㄢ2": "t͡ɕʰɥɛn", "gcin-5-ㄕ4": "ʂɨ", "gcin-3-ㄨㄥ": "woŋ"}}
    assert report["total"]["dropped"] == {"letter name": 1, "end may be cut off": 1}
    assert CutIndex(tmp_path / "prepared/train").cut(0).seconds == pytest.approx(0.75, abs=0.03)


def test_tusom_is_also_read_from_a_table_and_keeps_its_references(prepared, tmp_path):
    put(tmp_path / "tusom/a.wav", sound())
    put(tmp_path / "tusom/tusom.tsv", "id\taudio\tipa\na\ta.wav\tt͡sa\n")
    assert prepared("tusom", tmp_path / "tusom")[0] == {"test": {"a": "tsa"}}
    assert CutIndex(tmp_path / "prepared/test").cut(0).reference == "t͡sa"


@pytest.fixture
def words(tmp_path):
    """Three words from each of two speakers."""
    rows = ["id,audio,ipa,speaker,language,split"]
    for speaker, language in (("ann", "fr"), ("bo", "de")):
        for number, split in enumerate(("train", "train", "test"), 1):
            put(tmp_path / f"words/{speaker}{number}.wav", sound(seconds=number / 2))
            rows.append(f"{speaker}{number},{speaker}{number}.wav,t͡ʃaka,{speaker},{language},{split}")
    return put(tmp_path / "words/words.csv", "\n".join(rows)).parent


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("--only fra", "ann1 ann2 ann3"),
        ("--only bo --without *2", "bo1 bo3"),
        ("--max-seconds 0.9", "ann1 bo1"),
        ("--max-phone-rate 3 --keep-ties", "ann3 bo3"),
    ],
)
def test_choosing_cuts(options, kept, words, prepared):
    labels, _ = prepared("table", words, "--split", "train", *options.split())
    assert sorted(labels["train"]) == kept.split()


def test_a_higher_cap_keeps_what_a_lower_one_does(words, prepared):
    one, two = (prepared("table", words, "--split", "dev", "--cuts-per-speaker", cap)[0]["dev"] for cap in (1, 2))
    assert (len(one), len(two)) == (2, 4) and one.keys() < two.keys()


def test_recordings_without_text_make_a_pool_that_can_be_capped(words, prepared):
    labels, report = prepared("audio", words, "--pool", "--cuts-per-speaker", 4)
    assert list(labels["train"].values()) == [""] * 4 and list(report["languages"]) == ["und"]


def test_trimming_leaves_a_margin_and_records_where_the_cut_began(prepared, tmp_path):
    speech = np.sin(np.arange(8000) / 5) / 2
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio/a.wav", np.pad(speech, 16_000), 16_000)
    prepared("audio", tmp_path / "audio", "--pool", "--trim")
    cut = CutIndex(tmp_path / "prepared/train").cut(0)
    assert cut.seconds == pytest.approx(0.9)
    assert cut.origins[0].start == pytest.approx(0.8)


@pytest.mark.parametrize("samples", [100, 16_000])
def test_trimming_leaves_silence_alone(samples):
    silence = np.zeros(samples, np.float32)
    assert len(silence[sounding_part(silence)]) == samples


def test_the_test_splits_of_several_parts_can_be_pooled(words, ok, tmp_path):
    for speaker in ("ann", "bo"):
        ok(f"prepare table words --out {speaker} --only {speaker} --jobs 1")
    ok("combine ann bo --out all --test-from ann --test-from bo")
    assert len(CutIndex(tmp_path / "all/test")) == 2
