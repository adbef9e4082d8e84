import shutil

import miniatures
import pytest
from outside import shared

from zipa.data.index import CutIndex

TIMIT = "dʒɪə̥ə˞ʔ̞ʔŋ̩"
# The miniature, its reader, then the labels, languages and reasons for dropping that are expected.
CASES = [
    (
        "commonvoice",
        "commonvoice",
        {"train": {"a": "kasa mala", "b": "son dos"}, "test": {"t": "pan"}},
        "spa",
        {"unreadable audio": 1, "malformed row": 1},
    ),
    (
        "librispeech",
        "librispeech",
        {
            "train": {"0-5-0000": "ɪts ðə kæts"},
            "dev-clean": {"1-5-0000": "ɪts ðə kæts"},
            "test-other": {"2-5-0000": "ɪts ðə kæts"},
        },
        "eng",
        {},
    ),
    ("mls", "mls", {"train": {"italian-1_7_000": "lalba mia"}, "test": {"italian-2_7_000": "lalba mia"}}, "ita", {}),
    (
        "fleurs",
        "fleurs",
        {"train": {"es_419-1": "sal fina"}, "test": {"es_419-4": "pan"}},
        "spa",
        {"no audio": 1, "number with no known reading": 1},
    ),
    ("tamil", "openslr", {"test": {"a": "maː"}}, "tam", {}),
    ("kazakh_ksc", "openslr", {"dev": {"5f1": "bɑl̴ɑ"}}, "kaz", {}),
    ("kazakh_ksd", "openslr", {"train": {"ksd-55_1": "bɑl̴ɑ"}}, "kaz", {}),
    ("voxangeles", "voxangeles", {"test": {"kri-000-001": "tʃa", "kri-000-002": "kpa"}}, "kri", {"no text": 1}),
    (
        "doreco",
        "doreco",
        {"test": {"doreco_anal1239_x-S-00000000": "tʃaːkʰɓa\u0303", "doreco_anal1239_x-S-00000800": "dʒəŋʔɹ"}},
        "anal1239",
        {"not transcribed": 2, "under 5 phones": 1, "no audio": 1},
    ),
    ("tusom", "tusom", {"test": {"a": "no", "b": "ka"}}, "tusom", {}),
    ("timit", "timit", {"test": {"fcjf0-sa1": TIMIT, "mdab0-sa1": TIMIT}}, "eng", {}),
    (
        "buckeye",
        "buckeye",
        {"test": {"s0101a-00000100": "ʔɪ̃ɾʌ" * 3 + "si" * 5}},
        "eng",
        {"not 20 to 50 phones long": 2},
    ),
    (
        "l2arctic",
        "l2arctic",
        {"standard": {"ABA-arctic_a0001": "ðətɹiz"}, "perceived": {"ABA-arctic_a0001": "dəʌɹiz"}},
        "eng",
        {},
    ),
    ("prism_kaldi", "prism", {"doreco": {"a": "tʃ a", "b": "ki"}}, "deu eng", {}),
    ("prism_parquet", "prism", {"test": {"arabic1": "pliːz æsk"}}, "und", {}),
    ("fillets", "fillets", {"train": {"cs-ship-a-b": "tso je to", "nl-ship-a-b": "ʋɑt ɪs dɑt"}}, "ces nld", {}),
]


@pytest.mark.parametrize(("miniature", "reader", "labels", "languages", "dropped"), CASES, ids=[c[0] for c in CASES])
def test_each_reader_on_its_miniature(miniature, reader, labels, languages, dropped, prepared, tmp_path):
    if not shutil.which("espeak-ng") and languages in ("kaz", "tam", "ces nld"):
        pytest.skip("needs espeak-ng")
    source = getattr(miniatures, miniature)(tmp_path / "source")
    found, report = prepared(reader, source, status=int("unreadable audio" in dropped))
    assert found == labels
    assert (sorted(report["languages"]), report["total"]["dropped"]) == (languages.split(), dropped)


@pytest.mark.parametrize("reader", sorted({case[1] for case in CASES} | {"auto", "ipapack", "aishell", "asterisk"}))
def test_the_wrong_folder_gets_one_line_that_says_what_is_there(reader, zipa_cli, tmp_path):
    miniatures.put(tmp_path / "source/notes.md", "")
    status, _, err = zipa_cli("prepare", reader, tmp_path / "source", "--out", tmp_path / "out", "--jobs", 1)
    assert (status, err.count("\n")) == (2, 1) and "notes.md" in err


def test_aishell_keeps_its_word_spaces_and_records_its_g2p(prepared, tmp_path):
    source = miniatures.aishell(tmp_path / "source")
    labels, report = prepared("aishell", source, "--lexicons", source / "dicts")
    assert labels == {"train": {"BAC1": "nixɑʊ ʂʐ̩tɕjɛ"}, "test": {"BAC2": "nixɑʊ ʂʐ̩tɕjɛ"}}
    assert report["g2p"]["cmn"].startswith("lexicon:zho-s.tsv") and report["total"]["dropped"] == {"no text": 1}


def test_bengali_digits_do_not_vanish(prepared, tmp_path):
    labels, _ = prepared("openslr", miniatures.bengali(tmp_path / "source"), "--split", "train")
    assert len(labels["train"]["bengali-0a1"].split()) == 2


def test_an_unconfirmed_layout_is_checked(zipa_cli, tmp_path):
    miniatures.put(tmp_path / "source/55.json", '{"clips": [1]}')
    assert "clips" in zipa_cli("prepare", "openslr", tmp_path / "source", "--out", tmp_path / "out")[2]


def test_a_prompt_is_in_the_same_split_in_every_language(prepared, tmp_path):
    labels, report = prepared("asterisk", miniatures.asterisk(tmp_path / "source"))
    (together,) = (split for split in labels.values() if "en-count" in split)
    assert (together["en-count"], together["es-count"], together["ru-count"]) == ("ti tu", "kasa dos", "tak dva")
    assert report["total"]["dropped"] == {"note in brackets": 5, "no audio": 5}


def test_a_benchmark_s_reference_is_also_kept_as_published(prepared, tmp_path):
    prepared("voxangeles", miniatures.voxangeles(tmp_path / "source"))
    assert CutIndex(tmp_path / "prepared/test").cut(0).reference == "t͡ʃá"


@pytest.mark.parametrize(("folder", "words"), [("", 1353), ("audited_aligned", 1353), ("archives", None)])
def test_real_voxangeles(folder, words, prepared):
    root = shared("data/voxangeles")
    labels, report = prepared("voxangeles", root / folder)
    assert not report["total"]["dropped"]
    assert len(labels["test"]) == (words or sum(1 for code in ("bsq", "kri") for _ in root.rglob(f"{code}-*.flac")))


def test_real_speechocean_is_split_by_speaker(prepared):
    labels, report = prepared("kaldi", shared("data/speechocean762"))
    speakers = [{name[1:5] for name in split} for split in labels.values()]
    assert report["total"]["kept"] == 2500 and sum(map(len, speakers)) == len(set().union(*speakers)) == 125
    assert next(split["000010011"] for split in labels.values() if "000010011" in split).startswith("wi kɔl ɪt")


def test_kazakh_recordings_of_one_name_keep_their_own_texts(prepared, tmp_path):
    for part, text, seconds in (("audio2", "бір", 1), ("audio3", "екі", 2)):
        miniatures.put(tmp_path / f"ksd/{part}/7/1_1.wav", miniatures.sound(seconds=seconds))
        miniatures.put(tmp_path / f"ksd/{part}/all.json", f'[{{"wav": "top/{part}/7/1_1.wav", "text": "{text}"}}]')
    prepared("openslr", tmp_path / "ksd", "--split", "train")
    assert {cut.orthography: cut.seconds for cut in CutIndex(tmp_path / "prepared/train")} == {"бір": 1, "екі": 2}


def test_kaldi_paths_from_the_top_of_an_espnet_recipe(prepared, tmp_path):
    folder = miniatures.put(tmp_path / "asr1/dump/raw/test_timit/text.good", "a ka\n").parent
    miniatures.put(folder / "data/a.wav", miniatures.sound())
    miniatures.put(folder / "wav.scp", "a dump/raw/test_timit/data/a.wav\n")
    assert prepared("prism", folder.parent)[0] == {"timit": {"a": "ka"}}
