import json
import math

import numpy as np
import pytest
import torch
from experiments import log, weights
from synthetic import utterances, write_split
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zipa.data.index import CutIndex
from zipa.losses.objective import Objective
from zipa.models.store import open_model
from zipa.training.config import DataConfig
from zipa.training.learner import Learner
from zipa.training.selection import Selection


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


def test_max_duration_changes_no_step_and_drops_no_cut(train):
    settings = "log_every=1", "augment.volume=0"
    whole = log(train("whole", *settings, "max_steps=6"))
    train("parts", *settings, "max_steps=3", "max_duration=0.5")
    parts = log(folder := train("parts", *settings, "max_steps=6", "max_duration=2"))
    assert [entry["audio_seconds"] for entry in parts] == [entry["audio_seconds"] for entry in whole]
    assert [entry["loss"] for entry in parts] == pytest.approx([entry["loss"] for entry in whole], rel=1e-3)
    before = (folder / "model/model.safetensors").stat().st_mtime_ns
    train("parts", *settings, "max_steps=6", "max_duration=3", "--start-over")
    assert (folder / "model/model.safetensors").stat().st_mtime_ns == before and not parts[-1]["cuts_left_out"]


def test_schedules_count_audio_or_steps(train):
    by_audio, by_steps = (log(train(clock, "max_steps=4", f"schedule_by={clock}"))[-1] for clock in ("audio", "steps"))
    assert by_audio["lr"] == pytest.approx(0.04 * (1 + by_audio["audio_seconds"] / 6 / 20) / 2, rel=1e-3)
    assert by_steps["lr"] == pytest.approx(0.04 * (1 + 4 / 20) / 2, rel=1e-3)


def test_a_change_of_speed_shrinks_no_step_and_overfills_no_pass(train, monkeypatch):
    plain = log(train("plain", "max_steps=8"))[-1]
    seen, step = [], Learner.step
    monkeypatch.setattr(Learner, "step", lambda s, b, *t: seen.extend(x.waveforms.numel() for x in b) or step(s, b, *t))
    assert log(train("slowed", "max_steps=8", "augment.speeds=[0.7]"))[-1]["audio_seconds"] == plain["audio_seconds"]
    assert len(seen) > 8 and max(seen) <= 6 * 16_000


def test_preparing_is_told_the_run_s_steps_and_the_longest_cuts_first(train, pseudo, monkeypatch):
    told = []
    monkeypatch.setattr(Learner, "prepare", lambda _, hardest, run_steps: told.append((hardest, run_steps)))
    train("exp", "--pseudo", pseudo, "max_steps=2")
    train("exp", "--pseudo", pseudo, "max_steps=5")
    train("by-hours", "max_hours=0.005")
    train("by-minutes", "max_steps=null", "max_minutes=0.0001")
    assert [run_steps for _, run_steps in told] == [2, 5, 3, math.inf]
    widths = [batch.waveforms.shape[1] for batch in told[0][0]]
    assert len(widths) >= 2 and widths == sorted(widths, reverse=True)


def test_training_writes_nothing_among_its_data(train, corpus, monkeypatch, tmp_path):
    def state():
        return {path: path.stat().st_ctime_ns for path in (corpus, *corpus.rglob("*"))}

    monkeypatch.setenv("ZIPA_CACHE", str(tmp_path / "empty-cache"))
    before = state()
    assert weights(train("exp", "max_steps=2")) and state() == before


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


def test_the_most_cuts_of_english_and_of_other_languages(tmp_path):
    cuts = [
        (name, audio, {**fields, "language": ("en", "fr")[n % 2]})
        for n, (name, audio, fields) in enumerate(utterances("cut", 60))
    ]
    index = CutIndex(write_split(tmp_path / "data", cuts))

    def chosen(**mix):
        return Selection(index, DataConfig(min_seconds=0, **mix), None, pseudo=False).rows

    few, many = chosen(max_english_cuts=5, max_other_cuts=8, multilingual_share=0.5), chosen(max_other_cuts=8)
    assert [list(np.bincount(rows % 2)) for rows in (few, many)] == [[5, 4], [30, 8]] and set(few) < set(many)


def test_labels_beyond_the_limits_are_left_out(train, pseudo):
    limits = "data.min_tokens=6", "data.max_tokens=9", "data.max_pseudo_tokens_per_second=1"
    report = json.loads((train("exp", "--pseudo", pseudo, "max_steps=12", *limits) / "report.json").read_text())
    dropped = report["dropped_items"]
    assert set(dropped) == {"fewer than 6 tokens", "more than 9 tokens", "more than 1 tokens a second"}
    assert all(name.startswith("more-") for name in dropped["more than 1 tokens a second"]) and report["total"]["kept"]


def test_augmentation_can_wait_for_the_data_to_repeat(train):
    entries = log(train("exp", "max_steps=30", "log_every=1", "augment.start=0", "augment.start_epochs=1"))
    assert {(entry["epoch"], "consistency" in entry) for entry in entries[:15] + entries[-3:]} == {
        (0, False),
        (1, True),
    }


@pytest.mark.parametrize(
    "name", ["optimiser.safetensors", "model.safetensors", "progress.json", "snapshots.safetensors"]
)
def test_a_checkpoint_that_is_cut_short_gives_way_to_the_one_before(name, train):
    intervals = "save_every=2", "snapshot_every=1"
    path = train("resumed", "max_steps=4", *intervals) / "checkpoints/step-0000004" / name
    path.write_bytes(path.read_bytes()[:-50])
    both = [weights(train(folder, "max_steps=6", *intervals)) for folder in ("resumed", "straight")]
    torch.testing.assert_close(*both, rtol=0, atol=0)
