"""Each objective with each encoder, together with consistency regularisation and pseudo-labels."""

import json

import pytest
import torch
from outside import shared
from synthetic import TINY_BRANCHFORMER, speak, tiny_wav2vec2

import zipa
from zipa.losses.objective import LossConfig, Objective
from zipa.models.store import open_model

INNER = "model.intermediate.after=[1]"
OBJECTIVES = {
    "ctc": [],
    "intermediate": [INNER],
    "self-conditioned": [INNER, "model.intermediate.conditioning=true"],
    "hierarchical": [INNER, "model.intermediate.spelling_units=30"],
    "joint": ["model.decoder.layers=1", "model.decoder.dim=16", "model.decoder.heads=2"],
}


@pytest.mark.parametrize("encoder", ["zipformer", "e-branchformer", "hugging-face"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_parameter_learns(objective, encoder, train, pseudo, tmp_path):
    chosen = {"zipformer": [], "e-branchformer": TINY_BRANCHFORMER}.get(encoder)
    chosen = [f"pretrained={tiny_wav2vec2(tmp_path / 'source')}"] if chosen is None else chosen
    settings = "--pseudo", pseudo, "augment.start=0", "max_steps=2", "save_every=1", "optimiser.lr=0.01"
    folder = train("exp", *chosen, *OBJECTIVES[objective], *settings)
    entry = json.loads((folder / "log.jsonl").read_text())
    extra = {"ctc": "ctc", "joint": "decoder"}.get(objective, "intermediate")
    assert entry["skipped_steps"] == 0 and entry["consistency"] > 0 and entry[extra] > 0
    before, after = (open_model(path).state_dict() for path in sorted(folder.glob("checkpoints/*")))
    assert not [
        name
        for name in before
        if before[name].equal(after[name]) and "k_proj.bias" not in name and "key.bias" not in name
    ]


def test_the_weights_of_the_losses(train):
    model = open_model(train("exp", *OBJECTIVES["self-conditioned"], "max_steps=1"))
    weights = Objective(model, LossConfig()).weights(0)
    assert (weights["ctc"], weights["intermediate"]) == pytest.approx((0.7, 0.3))


def test_joint_decoding_uses_both_heads(train):
    folder = train("exp", *OBJECTIVES["joint"], "max_steps=300", "model.decoder.dropout=0")
    model, audio = zipa.load(folder, "cpu"), speak("aiut")
    joint, plain = model.transcribe(audio), model.transcribe(audio, head="ctc", method="beam")
    features = model.backend.model.features(torch.from_numpy(audio)[None], torch.tensor([len(audio)]))
    labels = torch.tensor([joint.token_ids])
    loss = model.backend.model.decoder(
        *model.backend.model.encode(*features)[:2], labels, torch.tensor([labels.shape[1]])
    ).item()
    assert joint.text == plain.text == "aiut" and joint.score == pytest.approx((plain.score - loss) / 2, abs=1e-3)


@pytest.mark.parametrize("kind", ["adam", "scaled-adam"])
def test_freezing(kind, train):
    settings = (
        f"optimiser.kind={kind}",
        "optimiser.front_end_scale=0",
        "optimiser.freeze_encoder=2.5",
        "optimiser.lr=0.01",
    )
    folder = train("exp", *TINY_BRANCHFORMER, *settings, "max_steps=8", "save_every=1")
    first, second, *_, last = (open_model(path).state_dict() for path in sorted(folder.glob("checkpoints/*")))
    assert {name.split(".")[0] for name in first if not first[name].equal(second[name])} == {"ctc"}
    assert all(first[name].equal(last[name]) == ("front_end" in name) for name in first if "key.bias" not in name)


def test_a_pretrained_front_end_and_its_projection_can_be_frozen(train, tmp_path):
    def frozen(name, *encoder):
        settings = "optimiser.freeze_pretrained_front_end=true", "max_steps=2", "save_every=1"
        folder = train(name, *encoder, *settings)
        first, second = (open_model(path).state_dict() for path in sorted(folder.glob("checkpoints/*")))
        unchanged = (name for name in first if first[name].equal(second[name]) and "bias" not in name)
        return {name.removeprefix("encoder.").removeprefix("model.").split(".")[0] for name in unchanged}

    assert frozen("xeus", f"pretrained={shared('golden/phonetic_xeus/model.pt')}") == {"front_end", "projection"}
    wav2vec2 = tiny_wav2vec2(tmp_path / "source")
    assert frozen("wav2vec2", f"pretrained={wav2vec2}") == {"feature_extractor", "feature_projection"}
    assert not frozen("scratch", *TINY_BRANCHFORMER)


def test_attention_dropout_acts_only_in_training(train):
    settings = "model.encoder.dropout=0", "model.encoder.attention_dropout=0.5", "max_steps=1"
    model = open_model(train("exp", *TINY_BRANCHFORMER, *settings))
    features = model.features(torch.randn(1, 8000), torch.tensor([8000]))
    for training in (False, True):
        model.train(training)
        assert model.encode(*features).frames.equal(model.encode(*features).frames) != training


def test_a_student_keeps_its_teacher_s_conditioning(train):
    teacher = train("teacher", *TINY_BRANCHFORMER, *OBJECTIVES["self-conditioned"], "max_steps=1")
    student = open_model(train("student", "--init", teacher, "max_steps=1", "optimiser.lr=1e-6"))
    torch.testing.assert_close(student.conditioning.weight, open_model(teacher).conditioning.weight)
