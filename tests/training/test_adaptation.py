import json

import numpy as np
import pytest
import soundfile
import torch
from synthetic import random_phones, speak

import zipa
from zipa.formats import textgrid
from zipa.formats.tiers import Interval
from zipa.ipa.tokens import zipa_tokens
from zipa.models.model import PhoneModel
from zipa.models.store import open_model
from zipa.training.adaptation_settings import tunes_a_head
from zipa.training.config import load_config


def respelt(phones):
    """In this language, `s` is a breathy vowel with a high tone: the model has a token for neither mark."""
    return "".join(phones).replace("s", "a\u0324\u0301")


@pytest.fixture
def fieldwork(tmp_path):
    random, folder = np.random.default_rng(5), tmp_path / "field"
    folder.mkdir()
    phrases = [random_phones(random, 6) for _ in range(40)]
    soundfile.write(folder / "story.wav", np.concatenate([speak(phrase, random) for phrase in phrases]), 16_000)
    lines = [
        Interval(0.96 * i, 0.96 * (i + 1), f"{respelt(phrase[:2])}-{respelt(phrase[2:])}?")
        for i, phrase in enumerate(phrases)
    ]
    tiers = {"phonetic": lines, "gloss": [line._replace(label="GO.PST") for line in lines]}
    (folder / "story.TextGrid").write_text(textgrid.with_tiers(textgrid.empty(38.4), tiers))
    return folder


def test_a_model_learns_new_phones_and_tones(zipa_cli, trained, train, fieldwork):
    ctc = train("ctc", "--init", trained, "max_steps=1", "optimiser.lr=1e-5")
    command = "finetune", "--model", ctc, fieldwork, "--tier", "phonetic", "--exp-dir", fieldwork / "exp"
    settings = "batch_seconds=6", "max_duration=6", "augment.speeds=[1]", "augment.mask_share=0"
    status, out, err = zipa_cli(*command, "--max-steps", 300, *settings)
    assert status == 0 and "◌\u0301" in err and "◌\u0324" in err
    before, after = (
        json.loads((fieldwork / f"exp/{name}/scores.json").read_text())["per"] for name in ("before", "after")
    )
    assert after < before and f"{before:.2f}" in out and f"{after:.2f}" in out
    assert respelt("s") in zipa.load(fieldwork / "exp", "cpu").transcribe(speak("ksitsuksit"), head="ctc").text
    assert zipa_cli(*command, "--max-steps", 300, *settings)[:2] == (0, out)


def test_a_model_that_got_worse_is_flagged(zipa_cli, trained, tmp_path):
    for number in range(6):
        soundfile.write(tmp_path / f"{number}.wav", speak("atiku"[number % 3 :]), 16_000)
    (tmp_path / "all.csv").write_text("audio;ipa\n" + "".join(f"{n}.wav;{'atiku'[n % 3 :]}\n" for n in range(6)))
    command = "finetune", "--model", trained, tmp_path / "all.csv", "--exp-dir", tmp_path / "exp", "--max-steps", 3
    status, _, err = zipa_cli(*command, "optimiser.lr=30")
    assert status == 1 and "got worse" in err


@pytest.mark.parametrize(("tier", "message"), [("ipa", "phonetic, gloss"), ("gloss", "--language")])
def test_a_wrong_tier_is_explained(tier, message, zipa_cli, trained, fieldwork, tmp_path):
    status, _, err = zipa_cli("finetune", "--model", trained, fieldwork, "--tier", tier, "--exp-dir", tmp_path / "exp")
    assert status == 2 and message in err and err.count("\n") == 1


def test_a_head_adapts_a_model_whose_encoder_stays_as_it_is(zipa_cli, trained, train, fieldwork):
    ctc = train("ctc", "--init", trained, "max_steps=1", "optimiser.lr=1e-5")
    command = "finetune", fieldwork, "--tier", "phonetic", "batch_seconds=6", "max_duration=7", "frames.views=1"
    first = *command, "--model", ctc, "--exp-dir", fieldwork / "exp", "--max-steps", 300, "optimiser.lr=0.003"
    status, out, err = zipa_cli(*first, "--tune", "head")
    assert status == 0 and "storing the frozen encoder's frames" in err
    torch.testing.assert_close(
        open_model(fieldwork / "exp").encoder.base.encoder.state_dict(), open_model(ctc).encoder.state_dict()
    )
    assert respelt("s") in zipa.load(fieldwork / "exp", "cpu").transcribe(speak("ksitsuksit"), head="ctc").text
    assert zipa_cli(*first)[:2] == (0, out)

    again = *command, "--model", fieldwork / "exp", "--exp-dir", fieldwork.parent / "again", "--max-steps", 1
    assert "only its head" in zipa_cli(*again, "--tune", "all")[2]
    assert "storing" not in zipa_cli(*again)[2] and (fieldwork.parent / "again/after/scores.json").exists()


@pytest.mark.parametrize(
    ("preset", "on_cpu", "expected"), [("small", True, True), ("small", False, False), ("tiny", True, False)]
)
def test_a_large_model_gets_a_head_on_a_cpu(preset, on_cpu, expected, tmp_path):
    with torch.device("meta"):
        model = PhoneModel(load_config(f"cr-ctc-{preset}").model, zipa_tokens())
    assert tunes_a_head(model, "auto", on_cpu, tmp_path) == expected
