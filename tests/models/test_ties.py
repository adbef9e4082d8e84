"""Tokens and licences stay with their weights."""

import shutil

import pytest
import soundfile
import torch
from miniatures import put
from synthetic import random_model, speak

import zipa
from zipa.errors import ZipaError
from zipa.export import writing
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models import icefall
from zipa.models.store import open_model, save_model

RESTRICTED = [{"name": "MMS ulab v2", "licence": "CC-BY-NC-SA-4.0"}]


@pytest.fixture
def reordered(tmp_path):
    symbols = zipa_tokens().symbols
    TokenList([*symbols[:4], *reversed(symbols[4:])]).save(tmp_path / "reordered.txt")
    return tmp_path / "reordered.txt"


def written(form, folder):
    """Returns the file that has the weights."""
    model = random_model()
    model.sources = RESTRICTED
    if form == "model.safetensors":
        save_model(model, folder)
    else:
        writing.to_icefall(model, folder) if form == "model.pth" else writing.to_onnx(model, folder, "fp32")
    return folder / form


@pytest.mark.parametrize("form", ["model.safetensors", "model.pth", "model.onnx"])
def test_our_weights_know_their_tokens_and_their_licences(form, reordered, tmp_path):
    file = written(form, tmp_path / "model")
    (file.parent / "LICENCES.txt").unlink()
    for where in (file, file.parent):
        assert zipa.load(where, "cpu", tokens=file.with_name("tokens.txt")).backend.sources == RESTRICTED
        with pytest.raises(ZipaError, match="other tokens"):
            zipa.load(where, "cpu", tokens=reordered)
    shutil.copy(reordered, file.with_name("tokens.txt"))
    with pytest.raises(ZipaError, match="other tokens"):
        zipa.load(file.parent, "cpu")


def test_each_voting_model_keeps_its_own_tokens(reordered, zipa_cli, tmp_path):
    model, backwards = random_model(), random_model()
    order = [*range(4), *reversed(range(4, len(model.tokens)))]
    backwards.ctc.load_state_dict({name: x[order] for name, x in model.ctc.state_dict().items()})
    save_model(model, tmp_path / "own")
    for name, saved in (("a", backwards), ("b", model)):
        torch.save(icefall.state_dict(saved), put(tmp_path / name / "model.pth", b""))
    soundfile.write(tmp_path / "clip.wav", speak("aiutks"), 16_000)

    def transcribe(names, *lists):
        options = [*(f"--model={tmp_path / name}" for name in names), *(f"--tokens={path}" for path in lists)]
        return zipa_cli("transcribe", tmp_path / "clip.wav", *options)[:2]

    alone = transcribe(["own"])
    assert alone[0] == 0 and alone == transcribe(["own", "own", "a"], reordered)
    assert alone == transcribe(["a", "b"], reordered, tmp_path / "own/tokens.txt")
    assert transcribe(["own", "own"], reordered)[0] == 2


@pytest.mark.parametrize(
    ("saved_as", "renamed", "restricted"),
    [
        ("zipa_large_crctc_0.5_scale_800000_avg10.pth", None, True),
        ("zipa_small_crctc_extended_0.5_scale_700000_avg10.pth", "best.pth", True),
        ("zipa-large-crctc-ns-no-diacritics-780k/any.pth", None, True),
        ("models--anyspeech--zipa-small-crctc-ns-700k/snapshots/0a1b/any.pth", None, True),
        ("carded/any.pth", None, True),
        ("zipa-large-crctc-500k/zipa_large_crctc_500000_avg10.pth", None, False),
    ],
)
def test_a_release_that_is_opened_as_a_file_marks_its_students(saved_as, renamed, restricted, ok, corpus, tmp_path):
    path = put(tmp_path / saved_as, b"")
    torch.save(icefall.state_dict(random_model()), path)
    path = path.rename(path.with_name(renamed or path.name))
    zipa_tokens().save(path.with_name("tokens.txt"))
    put(tmp_path / "carded/README.md", "---\ntags: [ipa]\nlicense: cc-by-nc-4.0\n---\n")

    ok(f"pseudo-label --teacher {path} --data {corpus}/test --out pseudo")
    ok("prepare lhotse pseudo/train --ipa --split train --licence CC0-1.0 --out again")
    for name, origin in {"a": f"--init {path}", "b": "--pseudo pseudo", "c": "--pseudo again"}.items():
        ok(f"train --data {corpus}/dev {origin} --exp-dir {name} --max-steps 1")
        assert ("NON-COMMERCIAL" in (tmp_path / name / "model/LICENCES.txt").read_text()) == restricted
    assert restricted or open_model(path).sources[0]["licence"] == "CC-BY-4.0"
