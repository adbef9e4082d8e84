"""What release 0.2.0 stored. Its own code, from the repository's history, writes it afresh."""

import json
import sys

import miniatures
import pytest
from commands import call
from fieldwork import labels, record, snapshot, take
from lhotse import CutSet, Recording
from releases import unpack
from synthetic import MICRO

import zipa
from zipa.data.index import CutIndex
from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList

SMALL = " ".join(setting.replace(" ", "") for setting in MICRO)
POOLS = "--data pool/train --data raw --data voxlingua --data mms --data cuts.jsonl.gz"
LINES = {
    "data": "prepare table field/list.tsv --jobs 1 --out data",
    "pool": "prepare table raw/list.tsv --split train --jobs 1 --out pool",
    "ipapack": "prepare ipapack release --jobs 1 --out ipapack",
    "all": "combine data ipapack --out all",
    "lang": "tokens zipa --data data --out lang",
    "page": "report data",
    "pseudo": f"pseudo-label --teacher teacher {POOLS} --device cpu --keep 100 --out pseudo",
    "audit": "audit --teacher teacher --data data/train --device cpu --out audit",
    "student": f"train --config cr-ctc-tiny --data all --pseudo pseudo --exp-dir exp/s {SMALL} max_steps=2",
    "decode": "decode --model exp/s --data all/data-test --out exp/s/decode/test",
    "results": "results exp",
    "analyse": "analyse exp/s/decode/test",
    "export": "export --model teacher --out export",
    "finetune": "finetune --model teacher field/list.tsv --max-steps 2 --exp-dir adapted",
}
SCRIPT = """
import json, sys
from pathlib import Path
from zipa.cli import run
from zipa.data.index import CutIndex

assert all(run(line.split()) < 2 for line in sys.argv[1:])
indexes = {str(path.parent): CutIndex(path.parent) for path in Path().glob("*/*/cuts.*.jsonl.gz")}
seen = {name: [(x.id(n), x.label(n), float(x.audio(n).std())) for n in range(len(x))] for name, x in indexes.items()}
Path("seen.json").write_text(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory, trained):
    """The tests share it, and each leaves it usable."""
    code, folder = unpack("0.2.0", tmp_path_factory.mktemp("release")), tmp_path_factory.mktemp("stored")
    record(folder / "field", range(40))
    record(folder / "raw", range(50, 56))
    speech = (folder / "raw/u050.wav").read_bytes
    miniatures.ipapack(folder / "release")
    miniatures.voxlingua(folder / "voxlingua", speech)
    miniatures.mms(folder / "mms", speech)
    CutSet([Recording.from_file(folder / "raw/u051.wav", "r").to_cut()]).to_file(folder / "cuts.jsonl.gz")
    (folder / "teacher").symlink_to(trained / "model")
    env = {"PYTHONPATH": str(code), "ZIPA_CACHE": str(code / "cache")}
    call(sys.executable, "-c", SCRIPT, *LINES.values(), cwd=folder, env=env)
    return folder


@pytest.fixture
def again(stored, zipa_cli, monkeypatch):
    monkeypatch.chdir(stored)

    def run(name, *more):
        status, _, messages = zipa_cli(*LINES[name].split(), *more)
        assert status < 2, messages
        return messages

    return run


def test_data_and_pseudo_labels_open_whole(stored):
    seen = json.loads((stored / "seen.json").read_text())
    assert {"all/train", "ipapack/train", "pseudo/train"} < set(seen)
    for name, cuts in seen.items():
        found = [(cut.id, cut.label, float(cut.audio.load().std())) for cut in CutIndex(stored / name)]
        assert found == [(name, label, pytest.approx(level)) for name, label, level in cuts]


def test_models_and_exports_open_and_keep_to_their_tokens(stored, tmp_path):
    assert zipa.load(stored / "export", "cpu").transcribe(take(0)[1]).text
    symbols = zipa.load(stored / "exp/s", "cpu").tokens.symbols
    TokenList([*symbols[:4], *reversed(symbols[4:])]).save(tmp_path / "tokens.txt")
    for name in ("export", "exp/s"):
        with pytest.raises(ZipaError, match="other tokens"):
            zipa.load(stored / name, "cpu", tokens=tmp_path / "tokens.txt")


def test_a_run_resumes_and_every_command_takes_its_own_outputs_over(again, stored, teachers_run):
    finished = snapshot(stored / "exp/s/model")
    assert "already trained" in again("student") and "stale" not in again("results")
    assert "resuming from step 2" in again("student", "max_steps=4") and "stale" in again("results")
    assert snapshot(stored / "exp/s/earlier/1/model") == finished
    assert "resuming from step 2" in again("finetune", "max_steps=3", "--max-steps", 3)

    before = labels(stored / "pseudo/train")
    assert zipa.cli.run(["filter", "pseudo", "--keep", "100"]) < 2 and labels(stored / "pseudo/train") == before
    assert {cut.id for cut in CutSet.from_shar(in_dir="pseudo/train") if cut.load_audio().size} == set(before)
    for name in ("pseudo", "audit"):
        again(name)
    assert not teachers_run and labels(stored / "pseudo/train") == before

    again("data")
    with pytest.raises(ZipaError, match="prepared again"):
        CutIndex(stored / "all/train")
    notebook = miniatures.put(stored / "exp/s/decode/test/analysis/analysis.ipynb", "mine")
    for name in ("ipapack", "all", "lang", "page", "decode", "results", "analyse", "export"):
        again(name)
    assert not any(cut.has_custom("dropped") for cut in CutSet.from_shar(in_dir="all/train"))
    assert "stale" not in again("results") and notebook.exists()
