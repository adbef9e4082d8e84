import json

import pytest
import torch
from experiments import log, weights
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zipa.losses.objective import Objective
from zipa.models.store import open_model
from zipa.training.learner import Learner


def test_an_experiment_folder_tells_its_story(trained):
    first, *_, last = log(trained)
    assert (
        all(first[name] < last[name] for name in ("step", "audio_seconds", "elapsed")) and last["loss"] < first["loss"]
    )
    tags = EventAccumulator(str(trained / "tensorboard")).Reload().Tags()
    assert {"train/ctc", "train/pruned", "train/lr", "train/audio_per_second", "dev/per"} <= set(tags["scalars"])
    assert tags["tensors"] == ["dev/samples/text_summary"]


def test_only_the_last_checkpoints_and_those_for_averaging_are_kept(train):
    folder = train("exp", "max_steps=12", "save_every=1", "keep_last=2", "average=4")
    kept = sorted(folder.glob("checkpoints/*"))
    assert [(path / "optimiser.safetensors").exists() for path in kept] == [False, False, True, True]
    mean = torch.stack([open_model(path).ctc.bias for path in kept]).mean(0)
    torch.testing.assert_close(weights(folder)["ctc.bias"], mean)


def test_a_finished_run_can_be_made_longer(train):
    train("resumed", "--max-steps", 5, "augment.start=2")
    both = [weights(train(name, "--max-steps", 9, "augment.start=2")) for name in ("resumed", "straight")]
    torch.testing.assert_close(*both, rtol=0, atol=0)


def test_recomputing_changes_nothing(train):
    settings = "max_steps=5", "model.encoder.dropout=1", "model.encoder.constraints=true"
    torch.testing.assert_close(weights(train("a", *settings)), weights(train("b", *settings, "recompute=true")))


def test_accumulation_keeps_the_batch_and_schedules_count_audio(train):
    whole = log(train("whole", "max_steps=4", "batch_seconds=12", "max_duration=12"))[-1]
    parts = log(train("parts", "max_steps=4", "batch_seconds=12", "max_duration=4"))[-1]
    assert parts["audio_seconds"] == pytest.approx(whole["audio_seconds"], rel=0.2)
    for entry in (whole, parts):
        assert entry["lr"] == pytest.approx(0.04 * (1 + entry["audio_seconds"] / 12 / 20) / 2, rel=1e-3)


def test_the_worst_batch_is_tried_with_both_views_before_step_one(train, monkeypatch, tmp_path):
    forward = Objective.forward

    def with_little_memory(self, features, *rest):
        if features[..., 0].numel() > 1000:  # 10 s, of the 12 that two views can reach
            torch.empty(1 << 50)
        return forward(self, features, *rest)

    monkeypatch.setattr(Objective, "forward", with_little_memory)
    assert "lower --max-duration" in train("exp", expected=2)
    assert not (tmp_path / "exp/log.jsonl").exists()
    train("exp", "--max-duration", 4.9, "max_steps=30", "augment.start=0")


def test_init_takes_the_encoder_and_adds_what_is_missing(train, trained):
    folder = train("ctc", "--init", trained, "max_steps=1", "optimiser.lr=1e-5")
    assert log(folder)[-1]["dev_per"] < 10 and open_model(folder).transducer is None
    assert open_model(train("both", "--init", folder, "max_steps=1", config="transducer-tiny")).transducer


def test_bf16_trains(train):
    (entry,) = log(
        train(
            "exp",
            "precision=bf16",
            "max_steps=2",
            "model.ctc=true",
            "model.encoder.constraints=true",
            config="transducer-tiny",
        )
    )
    assert entry["skipped_steps"] == 0 and entry["loss"] > 0


def test_each_step_has_a_labelled_and_a_half_weighted_pseudo_labelled_batch(train, pseudo, monkeypatch):
    seen, step = [], Learner.step
    monkeypatch.setattr(Learner, "step", lambda s, b, *t: seen.append([x.weight for x in b]) or step(s, b, *t))
    train("resumed", "--pseudo", pseudo, "max_steps=3")
    assert seen == [[1, 0.5]] * 3
    both = [weights(train(name, "--pseudo", pseudo, "max_steps=7")) for name in ("resumed", "straight")]
    torch.testing.assert_close(*both, rtol=0, atol=0)


def test_the_share_of_other_languages(train):
    report = json.loads((train("exp", "max_steps=1", "data.multilingual_share=0.25") / "report.json").read_text())
    assert report["total"]["dropped"]["beyond data.multilingual_share"] == pytest.approx(90, abs=12)


def test_augmentation_can_wait_for_the_data_to_repeat(train):
    entries = log(train("exp", "max_steps=30", "log_every=1", "augment.start=0", "augment.start_epochs=1"))
    assert {(entry["epoch"], "consistency" in entry) for entry in entries[:15] + entries[-3:]} == {
        (0, False),
        (1, True),
    }


@pytest.mark.parametrize("name", ["optimiser.safetensors", "model.safetensors", "progress.json"])
def test_a_checkpoint_that_is_cut_short_gives_way_to_the_one_before(name, train):
    path = train("resumed", "max_steps=4", "save_every=2") / "checkpoints/step-0000004" / name
    path.write_bytes(path.read_bytes()[:-50])
    both = [weights(train(folder, "max_steps=6", "save_every=2")) for folder in ("resumed", "straight")]
    torch.testing.assert_close(*both, rtol=0, atol=0)
