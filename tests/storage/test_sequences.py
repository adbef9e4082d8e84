"""Random sequences of commands, moves and kills. Every label stays on its own audio, and no foreign file changes."""

import multiprocessing
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from fieldwork import record, take
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from lhotse import CutSet

import zipa
from zipa.cli import run
from zipa.corpora import prepare as preparation
from zipa.data.index import CutIndex
from zipa.errors import AudioError, ZipaError

CORPORA = st.sampled_from(["a", "b"])
KILL_AFTER = st.none() | st.integers(0, 25)
"""The number of changes to the file system that a command lives to make."""
CHANGES = {"os.rename", "os.remove", "os.link", "os.symlink", "os.rmdir"}
KILLED = 99


def run_until_killed(line, changes):
    def count(event, _):
        nonlocal changes
        if event in CHANGES and (changes := changes - 1) < 0:
            os._exit(KILLED)

    torch.set_num_threads(1)
    sys.addaudithook(count)
    os._exit(run(line.split()))


class Project(RuleBasedStateMachine):
    def __init__(self, scratch, teacher):
        super().__init__()
        self.scratch, self.teacher, self.recogniser = scratch, teacher, zipa.load(teacher, "cpu")
        self.root = scratch.mktemp("project")
        os.chdir(self.root)
        self.takes = {}
        """By number and version: what was said, what the teacher hears, and the waveform."""
        self.foreign = {}
        self.sound = set()
        """The folders that nothing has happened to since they were made, and that must therefore open whole."""

    def zipa(self, line, kill_after):
        if kill_after is None:
            return run(line.split())
        process = multiprocessing.get_context("fork").Process(target=run_until_killed, args=(line, kill_after))
        process.start()
        process.join(120)
        assert process.exitcode in (0, 1, 2, KILLED)
        return process.exitcode

    def made(self, folder, status):
        self.sound = self.sound | {folder} if status == 0 else self.sound - {folder}

    @initialize()
    def begin(self):
        for corpus in "ab":
            self.add_audio(corpus, [4, 6, 8], 0)
            self.prepare(corpus, None)

    @rule(corpus=CORPORA, numbers=st.lists(st.integers(0, 9), min_size=1, max_size=3), version=st.integers(0, 2))
    def add_audio(self, corpus, numbers, version):
        """New recordings, and other sound under old names. The two corpora use the same names."""
        version += 10 * (corpus == "b")
        record(Path(f"raw-{corpus}"), numbers, version)
        for number in numbers:
            said, waveform = take(number, version)
            heard = self.recogniser.transcribe(f"raw-{corpus}/u{number:03d}.wav").text
            self.takes[number, version] = said, heard, waveform
        self.foreign |= {path: path.read_bytes() for path in Path(f"raw-{corpus}").iterdir()}
        self.sound -= {"pseudo"}

    @rule(folder=st.sampled_from(["a", "all", "pseudo"]), name=st.sampled_from(["notes.txt", "notes.txt", "dev/a.txt"]))
    def add_a_foreign_file(self, folder, name):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        self.foreign[path] = b"mine"

    @rule(corpus=CORPORA, kill_after=KILL_AFTER)
    def prepare(self, corpus, kill_after):
        status = self.zipa(f"prepare table raw-{corpus}/list.tsv --split train --jobs 1 --out {corpus}", kill_after)
        assert status in (0, KILLED)
        self.sound -= {"all", "pseudo"}
        self.made(corpus, status)

    @rule(kill_after=KILL_AFTER)
    def combine(self, kill_after):
        status = self.zipa("combine a b --out all", kill_after)
        assert status in (0, KILLED) or not self.sound >= {"a", "b"} or Path("all/dev").exists()
        self.made("all", status)

    @rule(pool=st.sampled_from(["a", "raw-a", "all"]), filters=st.booleans(), kill_after=KILL_AFTER)
    def label(self, pool, filters, kill_after):
        line = f"pseudo-label --teacher {self.teacher} --data {pool} --out pseudo --device cpu"
        status = self.zipa(line + " --no-filter" * (not filters), kill_after)
        assert status in (0, KILLED) or pool not in {*self.sound, "raw-a"}
        self.made("pseudo", status if filters else None)

    @rule(keep=st.sampled_from([50, 100]), kill_after=KILL_AFTER)
    def filter(self, keep, kill_after):
        status = self.zipa(f"filter pseudo --keep {keep}", kill_after)
        assert status in (0, KILLED) or "pseudo" not in self.sound
        self.made("pseudo", status if "pseudo" in self.sound else None)

    @rule(copies=st.booleans())
    def move(self, copies):
        old, self.root = self.root, self.scratch.mktemp("project") / "moved"
        if copies:
            shutil.copytree(old, self.root, symlinks=True, copy_function=shutil.copy)
            shutil.rmtree(old)
        else:
            old.rename(self.root)
        os.chdir(self.root)

    @invariant()
    def every_label_is_on_its_own_audio(self):
        for folder in ("a", "b", "all", "pseudo"):
            try:
                cuts = list(CutIndex(self.root / folder / "train"))
            except ZipaError:
                assert folder not in self.sound
                continue
            assert [cut.id for cut in CutSet.from_shar(in_dir=f"{folder}/train")] == [cut.id for cut in cuts]
            for cut in cuts:
                try:
                    waveform = cut.audio.load()
                except AudioError:
                    assert folder not in self.sound
                    continue
                (said, heard, _), *others = (
                    own
                    for (number, _), own in self.takes.items()
                    if cut.id.startswith(f"u{number:03d}") and np.allclose(own[2], waveform, atol=1e-4)
                )
                assert cut.label == (heard if folder == "pseudo" else said) and not others

    @invariant()
    def no_foreign_file_has_changed(self):
        assert {path: path.read_bytes() for path in self.foreign} == self.foreign


def test_random_sequences(trained, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.getbasetemp())
    monkeypatch.setattr(preparation, "CUTS_PER_SHARD", 2)
    run_state_machine_as_test(
        lambda: Project(tmp_path_factory, trained), settings=settings(max_examples=25, stateful_step_count=20)
    )
