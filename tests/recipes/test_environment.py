"""Who installs `.venv`, and when, in a copy of the scripts whose pip only notes what it is asked."""

import shutil

import pytest
from commands import finish, start
from miniatures import put
from outside import ROOT

PYTHON = """#!/bin/sh
[ "$1" != --version ] || cat "$(dirname "$0")/version"
[ "$3" = install ] || exit 0
sleep 0.3
echo "$@" >>"$(dirname "$0")/asked"
"""


@pytest.fixture
def copy(tmp_path):
    for name in ("egs", "local", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("prepare.sh", "train.sh", "constraints.txt", "setup.cfg", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    put(tmp_path / ".venv/bin/python", PYTHON).chmod(0o755)
    put(tmp_path / ".venv/bin/version", f"Python {(ROOT / '.python-version').read_text().strip()}.0")
    return tmp_path


def script(copy, name, *arguments):
    """With no stage in range."""
    return start(copy / name, "--stage", 99, *arguments, env={"ZIPA_ENV": ""})


def installs(copy):
    """Since the last look."""
    asked = copy / ".venv/bin/asked"
    lines = asked.read_text() if asked.exists() else ""
    asked.unlink(missing_ok=True)
    return lines


def test_only_prepare_installs_and_only_once_however_many_start(copy):
    (line,) = finish(script(copy, "train.sh"), 2)[1].splitlines()
    assert "run ./prepare.sh first" in line and not installs(copy)
    for process in [script(copy, "prepare.sh", "--recipe", "phonetic_xeus") for _ in range(3)]:
        finish(process)
    (line,) = (line for line in installs(copy).splitlines() if "--editable" in line)
    assert line.endswith("[corpora,japanese,transformers]")
    finish(script(copy, "train.sh", "--recipe", "phonetic_xeus"))
    assert not installs(copy)


def test_the_build_of_torch_that_was_asked_for_stays(copy):
    finish(script(copy, "prepare.sh"))
    assert "cu126" not in installs(copy)
    finish(script(copy, "prepare.sh", "--torch", "cu126"))
    assert "torch==2.14.1+cu126" in installs(copy) and "torch==" not in (copy / ".venv/constraints.txt").read_text()
    finish(script(copy, "prepare.sh"))
    assert not installs(copy)
    with (copy / "constraints.txt").open("a") as file:
        file.write("# a newer version\n")
    finish(script(copy, "train.sh"), 2)
    finish(script(copy, "prepare.sh"))
    assert "+cu126" in (asked := installs(copy)) and "+cpu" not in asked
    assert finish(script(copy, "prepare.sh", "--torch", "cuda12"), 2)[1].count("--torch takes") == 1
