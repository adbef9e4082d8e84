"""A command changes or deletes only what an earlier run of that command made."""

import shutil

import pytest
from fieldwork import labels, record, snapshot
from miniatures import put
from synthetic import random_model

from zipa.errors import ZipaError
from zipa.models.store import save_model
from zipa.outputs import Output, refuse_unfinished

COMMANDS = {
    "prepare table field/list.tsv --out out": ["report.json", "corpus.json", "train/notes.txt", "dev"],
    "combine data --out out": ["report.json", "corpus.json", "train/cuts.mine.jsonl.gz"],
    "tokens zipa --data data --out out": ["tokens.txt", "report.json"],
    "report data --out out/page.html": ["page.html"],
    "decode --model model --data data/train --out out": ["ref.tsv", "nbest.tsv", "scores.json", "report.json"],
    "export --model model --format icefall --out out": ["LICENCES.txt", "tokens.txt", "model.pth"],
    "pseudo-label --teacher model --data field --out out": ["teachers.json", "report.html", "train/notes.txt"],
    "audit --teacher model --data data/train --out out": ["audit.tsv", "teachers.json"],
    "train --data data --max-steps 1 --exp-dir out": ["config.yaml", "model/notes.txt", "log.jsonl", "tensorboard/a"],
    "finetune --model model field/list.tsv --max-steps 1 --exp-dir out": ["start/a.wav", "data/a", "after/hyp.tsv"],
    "analyse scored/m/decode/test --out out": ["analysis.json"],
}


@pytest.fixture
def project(ok, tmp_path):
    save_model(random_model(), tmp_path / "model")
    ok("prepare table --split train --out data", record(tmp_path / "field", range(8)))
    ok("decode --model model --data data/train --out scored/m/decode/test")
    return tmp_path


@pytest.mark.parametrize("line", COMMANDS)
def test_a_file_of_the_user_s_stops_a_command_before_its_first_write(line, project, ok, zipa_cli):
    for name in COMMANDS[line]:
        put(project / "out" / name, "mine")
        before = snapshot(project / "out")
        assert ok(line, status=2).count("\n") == 1 and snapshot(project / "out") == before
        shutil.rmtree(project / "out")

    put(project / "out/notes.txt", "mine")
    put(project / "out/.lock", "mine")
    for _ in range(2):
        assert zipa_cli(*line.split(), *["--config=cr-ctc-tiny"] * line.startswith("train"))[0] < 2
    assert (project / "out/notes.txt").read_text() == (project / "out/.lock").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("decode --model model --data data/train --out scored/m/decode/test", "scored/m/decode/test/hyp.tsv"),
        ("prepare table field/list.tsv --split train --out data", "data/train/notes.txt"),
        ("results scored", "scored/results.json"),
    ],
)
def test_what_the_user_has_edited_or_added_since_is_theirs(line, name, project, ok):
    ok(line)
    put(project / name, "mine")
    assert name in ok(line, status=2) and (project / name).read_text() == "mine"


def test_no_command_replaces_another_s_output(project, ok):
    ok("pseudo-label --teacher model --data field --out pseudo")
    ok("audit --teacher model --data data/train --out audit")
    before = snapshot(project)
    for line in (
        "audit --teacher model --data data/train --out pseudo",
        "pseudo-label --teacher model --data field --out audit",
        "filter audit",
        "combine pseudo --out data",
        "prepare table field/list.tsv --out pseudo",
        "decode --model model --data pseudo/train --out data",
        "decode --model model --data data/train --out data/train",
        "finetune --model model field/list.tsv --exp-dir .",
        "export --model model --out model",
    ):
        ok(line, status=2)
    assert snapshot(project) == before


def test_no_command_replaces_its_inputs_or_what_they_link_to(project, ok):
    ok("combine data --out all")
    ok("pseudo-label --teacher model --data data/train --out pseudo")
    ok("train --data data --max-steps 1 --exp-dir exp")
    (project / "link").symlink_to("data/train")
    before = snapshot(project)
    for source in ("data", "data/train", "all/train", "pseudo/train", "link"):
        assert "is an input" in ok(f"prepare lhotse {source} --ipa --out data", status=2)
    assert "is an input" in ok("pseudo-label --teacher model --data pseudo/train --out pseudo", status=2)
    assert "is an input" in ok("train --data data --init exp --start-over --exp-dir exp", status=2)
    assert snapshot(project) == before


def test_an_output_inside_the_source_is_not_read_as_more_of_it(project, ok):
    for _ in range(2):
        ok("prepare auto field --split train --out field/prepared")
        assert len(labels(project / "field/prepared/train")) == 8
    record(project / "raw", range(3))
    for _ in range(2):
        assert "of 3 utterances" in ok("pseudo-label --teacher model --data raw --out raw")


def test_a_run_s_own_settings_file_is_left_as_it_is(project, ok):
    config = put(project / "exp/config.yaml", "# why\nbase: cr-ctc-tiny\nmax_steps: 1\n")
    for more in ("seed=0", "seed=1"):
        ok("train --data data --exp-dir exp --start-over --config exp/config.yaml", more)
        assert config.read_text().startswith("# why")


def test_extending_a_run_keeps_its_finished_model_and_the_user_s_files(project, ok):
    line = "train --data data --exp-dir exp save_every=1 keep_last=1 average=1 --max-steps"
    ok(line, 2)
    finished = snapshot(project / "exp/model")
    notes = put(project / "exp/checkpoints/step-0000002/notes.txt", "mine")
    assert "already trained" in ok(line, 2) and not (project / "exp/earlier").exists()
    assert "earlier/1/model" in ok(line, 5)
    assert snapshot(project / "exp/earlier/1/model") == finished != snapshot(project / "exp/model") and notes.exists()


def test_adapting_again_with_other_data_or_another_model_changes_nothing(project, zipa_cli, trained, ok):
    assert zipa_cli(*"finetune --model model field/list.tsv --max-steps 1 --exp-dir exp".split())[0] < 2
    before = snapshot(project / "exp")
    assert "another model" in ok(f"finetune --model {trained} field/list.tsv --exp-dir exp", status=2)
    record(project / "field", [0], version=1, keep_labels=True)
    assert "other transcripts or audio" in ok("finetune --model model field/list.tsv --exp-dir exp", status=2)
    assert snapshot(project / "exp") == before


def test_a_replacement_that_was_cut_off_is_refused_until_it_is_done_again(tmp_path, monkeypatch):
    def write(text):
        with Output(tmp_path, "test").replacing("a", "b") as draft:
            for name in "ab":
                put(draft / name, text)

    write("old")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        replace = type(tmp_path).replace
        patch.setattr(type(tmp_path), "replace", lambda old, new: 1 / 0 if new.name == "b" else replace(old, new))
        write("new")
    with pytest.raises(ZipaError, match="has not finished"):
        refuse_unfinished(tmp_path / "a")
    write("newer")
    refuse_unfinished(tmp_path / "a")
    assert (tmp_path / "b").read_text() == "newer"
