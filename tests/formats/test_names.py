"""Any name stays text, on its own line and in its own cell."""

import csv
import os
from pathlib import Path

import msgspec
import parselmouth
import pytest

from zipa.audio.read import AUDIO_FILES
from zipa.files import Place, find_files, write_json
from zipa.formats.naming import output_names, write_new
from zipa.formats.table import table_row
from zipa.formats.tiers import Interval, read_tiers
from zipa.formats.timed import SUFFIXES, Document, Phone
from zipa.formats.transcripts import read_table, write_table
from zipa.report import Report, read_report

LATIN_1 = b"caf\xe9".decode(errors="surrogateescape")
PRINTABLE = ["=1+1", "+1", "-x", "@a", "'=1", "''-", "'a", "-1", "a b", "a,b", "a;b", '"q"', '="q"', "```", r"a\new"]
UNPRINTABLE = ["a\nb", "a\tb", "a\rb", "\x1b[0m\x0b\x85\u2028", "\ufeffa", LATIN_1, " =1", "a b "]
PHONES = [Phone("a", 0.5, 0.75, 1.0)]


@pytest.mark.parametrize("name", PRINTABLE + UNPRINTABLE)
def test_a_recording_s_name_in_every_format(name, tmp_path):
    audio = tmp_path / f"{name}.wav"
    audio.touch()
    assert find_files(tmp_path, AUDIO_FILES) == [audio]
    texts = {}
    for form, suffix in SUFFIXES.items():
        document = Document(audio if form == "eaf" else Path(audio.name), 1.0, PHONES, {name: [Interval(0, 1, name)]})
        document.save(tmp_path / f"out{suffix}")
        texts[form] = (tmp_path / f"out{suffix}").read_bytes().decode()
    _, row = csv.reader(texts["tsv"].splitlines(), delimiter="\t")
    assert len(row) == 6 and row[0].strip()[0] not in "=+-@"
    assert [len(line.split()) for line in texts["ctm"].splitlines()] == [6]
    (line,) = texts["json"].splitlines()
    assert msgspec.json.decode(line)["path"] == (r"caf\xe9.wav" if name == LATIN_1 else audio.name)
    assert read_tiers(tmp_path / "out.eaf")["phones"] == [(0.5, 0.75, "a")]
    assert parselmouth.praat.call(parselmouth.read(str(tmp_path / "out.TextGrid")), "Get number of tiers") == 4


def test_ids_are_read_back(tmp_path):
    def read_back(names, text):
        write_table(tmp_path / "table.tsv", dict.fromkeys(names, text))
        table = read_table(tmp_path / "table.tsv")
        assert set(table.values()) == {text}
        return list(table)

    for text in ("-a", ""):
        assert read_back(PRINTABLE, text) == PRINTABLE
        assert [read_back([name], text)[0] for name in PRINTABLE] == PRINTABLE
    ids = read_back(PRINTABLE + UNPRINTABLE, "a")
    assert ids == read_back(PRINTABLE + UNPRINTABLE, "") and len(ids) == len(PRINTABLE + UNPRINTABLE)


def test_negative_numbers_stay_numbers():
    assert table_row("-1", "-0.25", "-1e-05", "-inf", "-1+1", "-1.wav") == "-1\t-0.25\t-1e-05\t-inf\t'-1+1\t'-1.wav\n"


def test_names_differ_in_ctm():
    paths = [Path(name) for name in ("a/x.wav", "b/x.wav", "y z.wav", "y_z.wav", "y\tz.wav", "y;z.wav")]
    names = output_names([(path, path) for path in paths])
    lines = [Document(None, 1.0, PHONES, {}, name=str(name)).written("ctm") for name in names]
    assert len({line.split()[0] for line in lines}) == len(paths) and lines[0].startswith("a/x 1 ")


def test_the_longest_name_still_gets_its_results(tmp_path):
    for stem in ("é" * 125, "é" * 124 + "ab", "a" * 246):
        for text in ("one", "two", "two"):
            write_new(tmp_path / f"{stem}.TextGrid", text)
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["one"] * 3 + ["two"] * 3


def test_reports_and_places_hold_any_name(tmp_path):
    report = Report()
    report.drop("und", LATIN_1, "unreadable audio", f"cannot read {LATIN_1}")
    report.write(tmp_path, source=LATIN_1)
    assert read_report(tmp_path) == report == msgspec.json.decode(msgspec.json.encode(report), type=Report)
    write_json(tmp_path / LATIN_1, msgspec.to_builtins(Place.of(tmp_path / LATIN_1, tmp_path)))
    assert msgspec.json.decode((tmp_path / LATIN_1).read_bytes(), type=Place).find(tmp_path) == tmp_path / LATIN_1


def test_a_place_on_another_drive_is_found(tmp_path, monkeypatch):
    def as_on_windows(*_):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", as_on_windows)
        place = Place.of(tmp_path, Path("elsewhere"))
    assert place.candidates(Path("elsewhere")) == [tmp_path]
