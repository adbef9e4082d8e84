"""Dictionaries, letter-to-sound tables and espeak-ng."""

import shutil
import sys

import pytest

from zipa.console import show_messages
from zipa.errors import LabelError, ZipaError
from zipa.g2p import espeak
from zipa.g2p.choice import Converters
from zipa.g2p.words import spoken_runs, spoken_words
from zipa.ipa.normalise import normalise

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")


def label(converters, language, text):
    (ipa,) = converters[language]([text])
    return ipa if isinstance(ipa, LabelError) else normalise(ipa).text


@pytest.mark.parametrize(
    "content",
    [
        "chai\t0.2\t0.1\t1.1\t0.8\tk a\nchai\t0.9\t0.2\t1.1\t0.8\ttʃ aɪ\n<unk>\tspn\n",
        "\ufeffMy words\r\n\r\nWord;IPA\r\nChai;tʃ aɪ\r\n",
        "ipa\tword\tgloss\ntʃ aɪ\tchai\ttea\n",
        "chai\ttʃ aɪ\ttea\n",
        "chai 1.0 tʃ_B aɪ_E\nchai 0.5 k a\n",
        ";;; a comment\nCHAI  CH AY1\nCHAI(2)  K AA1 # rare\n",
    ],
)
def test_dictionaries_keep_their_divisions(content, tmp_path):
    (tmp_path / "d.dict").write_text(content)
    (found,) = Converters([f"lexicon:{tmp_path / 'd.dict'}"])["eng"].pronunciations(["Chai,"])
    assert [normalise(phone).text for phone in found.phones] == ["tʃ", "aɪ"]


def test_a_dictionary_in_sampa_is_refused_or_passed_over(tmp_path):
    (tmp_path / "swe.tsv").write_text("HUS\th}:s\nRÖD\tr2:d\nKATT\tkat\n")
    with pytest.raises(ZipaError, match="neither IPA nor ARPAbet"):
        Converters([f"lexicon:{tmp_path / 'swe.tsv'}"])["swe"]
    assert label(Converters(lexicons=tmp_path), "swe", "hus") == label(Converters(), "swe", "hus")


def test_a_letter_table_reads_digits_and_apostrophes(tmp_path):
    (tmp_path / "t.csv").write_text("Orth,Phon\nng,ŋ\nn,n\na,a\nx,k s\n7,ʔ\n',ʼ\nk,k\nh,-\n:,ː\n")
    converters = Converters([f"letters:{tmp_path / 't.csv'}"])
    assert label(converters, "und", "Nga:n-xa, 7ahk’!") == "ŋaːnksa ʔakʼ"
    assert isinstance(label(converters, "und", "naz"), LabelError)


@pytest.mark.parametrize(
    ("language", "text", "spoken"),
    [
        ("eng", "Dr. Smith, 1984", "doctor Smith nineteen eighty four"),
        ("eng", "the 2nd: $3.50 & 5%", "the second three dollars and fifty cents and five percent"),
        ("eng", "1,200 in the 1980s", "one thousand two hundred in the nineteen eighties"),
        ("fra", "Mme le 1er, 20 €", "madame le premier vingt euros"),
        ("tha", "ต่าง ๆ มูลฐานแห่ง", "ต่าง ต่าง มูลฐาน แห่ง"),
        ("tur", "İyi IŞIK", "iyi ıŞıK"),
    ],
)
def test_text_is_read_as_it_is_spoken(language, text, spoken):
    assert [word for run in spoken_runs(text) for word in spoken_words(run, language)] == spoken.split()


@pytest.mark.parametrize(
    ("language", "text", "ipa"),
    [
        pytest.param("afr", "die kat", "di kat", marks=needs_espeak),
        pytest.param("por", "que cinco", "ki si\u0303ku", marks=needs_espeak),
        pytest.param("cat", "digne gat", "diŋnə ɡat", marks=needs_espeak),
        pytest.param("ces", "v lese", "v lese", marks=needs_espeak),
        pytest.param("eng", "the zorbs", "ðə zɔɹbz", marks=needs_espeak),
        ("yue", "我飯", "ŋɔː faːn"),
        ("cmn", "大门", "ta mən"),
        ("jpn", "猫は", "neko ɰa"),
        ("tgk", "як", "jæk"),
    ],
)
def test_the_default_choice(language, text, ipa):
    assert label(Converters(), language, text).replace(" ", "") == ipa.replace(" ", "")


@needs_espeak
def test_espeak_does_not_read_foreign_letters_out_by_name():
    assert isinstance(label(Converters(["espeak"]), "deu", "漢字"), LabelError)


def test_without_espeak_one_line_says_so(monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    monkeypatch.setattr(espeak, "_version", espeak._version.__wrapped__)
    monkeypatch.setitem(sys.modules, "transformers", None)
    show_messages()
    converters = Converters()
    assert [label(converters, language, "luna") for language in ("spa", "ita")] == ["luna", "luna"]
    assert capsys.readouterr().err.count("espeak-ng") == 1
    with pytest.raises(ZipaError, match=r"Basque.*espeak-ng.*transformers"):
        converters["eus"]
