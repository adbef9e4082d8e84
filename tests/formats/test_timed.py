"""Our TextGrids are read back by Praat itself, and our EAF files by pympi."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import parselmouth
import pytest
import soundfile
from parselmouth.praat import call
from pympi import Elan

from zipa.errors import ZipaError
from zipa.formats.naming import output_names, write_new
from zipa.formats.tiers import Interval, read_tiers
from zipa.formats.timed import TABLE_HEADER, Alternative, Document, Phone

PHONES = [Phone("tʰ", 0.5, 0.62, 0.9, (Alternative("t", 0.08),)), Phone("a", 0.62, 0.8, 1), Phone("i", 1.5, 2, 0.5)]
WORDS = [Interval(0.5, 0.8, 'say "<&>"')]


@pytest.fixture
def document(tmp_path):
    (tmp_path / "my talk.wav").touch()
    return Document(tmp_path / "my talk.wav", 2.0, PHONES, {"words": WORDS})


def in_praat(grid, tier):
    ask = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    count = call(grid, "Get number of intervals", tier)
    return [tuple(call(grid, question, tier, i + 1) for question in ask) for i in range(count)]


def test_praat_opens_a_textgrid(document, tmp_path):
    write_new(tmp_path / "a.TextGrid", document.written("textgrid"))
    grid = parselmouth.read(str(tmp_path / "a.TextGrid"))
    assert in_praat(grid, 1)[1] == WORDS[0] and in_praat(grid, 4)[1][2] == "t:0.08"
    assert in_praat(grid, 2) == [(0, 0.5, ""), (0.5, 0.62, "tʰ"), (0.62, 0.8, "a"), (0.8, 1.5, ""), (1.5, 2, "i")]
    write_new(tmp_path / "b.TextGrid", Document(document.audio, 0.0, [], {}).written("textgrid"))
    assert in_praat(parselmouth.read(str(tmp_path / "b.TextGrid")), 1) == [(0, 0.001, "")]


@pytest.mark.parametrize("saving", ["Save as text file", "Save as short text file"])
def test_a_textgrid_keeps_all_that_it_had(saving, document, tmp_path):
    original = call("Create TextGrid", 0, 2, "phones tones", "tones")
    call(original, "Insert boundary", 1, 1 / 3)
    call(original, "Set interval text", 1, 2, ' ŋ "x"\nsize = 7 ')
    call(original, "Insert point", 2, 0.7, "H*")
    call(original, saving, str(tmp_path / "old.TextGrid"))
    write_new(tmp_path / "new.TextGrid", document.written("textgrid", tmp_path / "old.TextGrid"))
    grid = parselmouth.read(str(tmp_path / "new.TextGrid"))
    assert in_praat(grid, 1) == in_praat(original, 1) and call(grid, "Get label of point", 2, 1) == "H*"
    assert call(grid, "Get tier name", 4) == "phones-2"
    assert [label for *_, label in read_tiers(tmp_path / "new.TextGrid")["phones-2"]] == ["tʰ", "a", "i"]


def test_an_eaf_file_keeps_all_that_it_had(document, tmp_path):
    original = Elan.Eaf()
    original.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    original.add_tier("phones", part="A")
    original.add_tier("gloss", "gloss", "phones")
    original.add_annotation("phones", 100, 900, "x")
    original.add_ref_annotation("gloss", "phones", 200, "y")
    original.to_file(tmp_path / "old.eaf")
    for name, base in (("new.eaf", tmp_path / "old.eaf"), ("fresh.eaf", None)):
        write_new(tmp_path / name, document.written("eaf", base))
        assert read_tiers(tmp_path / name)["words"] == WORDS
    old, new = (list(ElementTree.parse(tmp_path / name).iter()) for name in ("old.eaf", "new.eaf"))
    remaining = ((element.tag, element.attrib) for element in new)
    assert all((element.tag, element.attrib) in remaining for element in old)  # and in the same order
    ids = [e.get(key) for e in new for key in ("ANNOTATION_ID", "TIME_SLOT_ID", "TIER_ID") if e.get(key)]
    assert len(ids) == len(set(ids)) and read_tiers(tmp_path / "new.eaf")["gloss"] == [(0.1, 0.9, "y")]


def test_subdivisions_without_times_take_those_of_their_whole(tmp_path):
    file = Elan.Eaf()
    file.timeslots = {"ts1": 100, "ts2": None, "ts3": 900}
    file.tiers = {
        "turn": ({"a1": ("ts1", "ts3", "ka ta", None)}, {}, {"TIER_ID": "turn"}, 0),
        "word": ({"a2": ("ts1", "ts2", "ka", None), "a3": ("ts2", "ts3", "ta", None)}, {}, {"TIER_ID": "word"}, 1),
        "gloss": ({}, {"a4": ("a3", "go", None, None)}, {"TIER_ID": "gloss", "PARENT_REF": "word"}, 2),
    }
    file.to_file(tmp_path / "a.eaf")
    assert list(read_tiers(tmp_path / "a.eaf").values()) == [[(0.1, 0.9, text)] for text in ("ka ta", "ka ta", "go")]


def test_ctm_has_six_fields(document):
    assert document.written("ctm").splitlines()[0] == "my_talk 1 0.500 0.120 tʰ 0.900"


def test_nothing_is_overwritten(tmp_path):
    paths = [Path(name) for name in ("a/x.wav", "b/X.wav", "y.wav", "y.mp3", "z.1.wav", "a/w.wav", "c/a/w.wav")]
    names = [str(name) for name in output_names([(path, Path(path.name)) for path in paths])]
    assert names == ["a-x", "b-X", "y.wav", "y.mp3", "z.1", "w-input6", "w-input7"]
    for text in ("mine", "new", "new"):
        write_new(tmp_path / "x.tsv", text)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"x.tsv": "mine", "x-2.tsv": "new"}


def test_a_document_saves_itself_by_suffix(document, tmp_path):
    for name in ("a.TSV", "a.json", "a.ctm", "a.textgrid", "out/a.Eaf"):
        document.save(str(tmp_path / name))
    assert (tmp_path / "a.TSV").read_text("utf-8") == TABLE_HEADER + document.written("tsv")
    assert read_tiers(tmp_path / "a.textgrid")["words"] == read_tiers(tmp_path / "out/a.Eaf")["words"] == WORDS
    assert ElementTree.parse(tmp_path / "out/a.Eaf").find("HEADER/MEDIA_DESCRIPTOR").attrib == {
        "MEDIA_URL": document.audio.as_uri(),
        "MIME_TYPE": "audio/x-wav",
        "RELATIVE_MEDIA_URL": "../my talk.wav",
    }
    with pytest.raises(ZipaError, match="TextGrid"):
        document.save(tmp_path / "a.txt")


def test_a_document_needs_no_file(tmp_path):
    document = Document(None, 2.0, PHONES, {})
    document.save(tmp_path / "a.eaf")
    assert len(read_tiers(tmp_path / "a.eaf")["phones"]) == 3 and json.loads(document.written("json"))["path"] is None
    assert document.written("ctm").startswith("audio 1 0.500") and document.written("tsv").startswith("\t0.500")


def test_reading_a_wav_file_and_writing_a_table_load_no_other_format_s_library(tmp_path):
    soundfile.write(tmp_path / "a.wav", [0.0] * 99, 16_000)
    code = (
        "import sys, pathlib, zipa.formats.timed, zipa.audio.read as read; read.read_audio(pathlib.Path(sys.argv[1]));"
        "print(*{'av', 'praatio', 'pympi', 'soundfile', 'torch', 'xml.etree'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.wav"]).split() == []
