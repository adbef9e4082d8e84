"""What goes wrong on clusters, with real processes over gloo."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import finish, start, wait_for
from safetensors.torch import load_file
from synthetic import MICRO, speak, utterances, write_corpus, write_split

REGULARISED = ["model.encoder.dropout=1", "model.encoder.constraints=true", "augment.start=0", "augment.mask_share=1"]
TWO = "--world-size", 2


class Run:
    """One experiment, and what the spy in `rank.py` saw of it."""

    def __init__(self, folder, data):
        self.exp, self.spy, self.data = folder / "exp", folder / "spy", data
        self.spy.mkdir(parents=True)

    def start(self, *arguments, fault="none"):
        command = "train", "--config", "cr-ctc-tiny", "--data", self.data, "--exp-dir", self.exp, "--device", "cpu"
        env = {"SPY": str(self.spy), "FAULT": fault, "OMP_NUM_THREADS": "1"}
        settings = *MICRO, *REGULARISED, "log_every=1", "save_every=4", "snapshot_every=2"
        return start(sys.executable, Path(__file__).with_name("rank.py"), *command, *settings, *arguments, env=env)

    def __call__(self, *arguments, fault="none", expected=0):
        return finish(self.start(*arguments, fault=fault), expected)[1]

    def seen(self, fact, rank="*"):
        lines = [line for path in sorted(self.spy.glob(f"{rank}.jsonl")) for line in path.read_text().splitlines()]
        return [(entry["step"], entry[fact]) for entry in map(json.loads, lines) if fact in entry and entry["step"]]

    def log(self):
        return [json.loads(line) for line in (self.exp / "log.jsonl").read_text().splitlines()]

    def first_epoch(self):
        last = next(entry["step"] for entry in self.log() if entry["epoch"] == 1)
        return sorted(row for step, rows in self.seen("rows") if step <= last for row in rows)

    def weights(self):
        return (self.exp / "model/model.safetensors").read_bytes()

    def checkpoints(self):
        return [int(path.name[5:]) for path in sorted(self.exp.glob("checkpoints/step-*"))]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One shard for two ranks, and a dev set of one cut."""
    return write_corpus(tmp_path_factory.mktemp("data"), train=41, dev=1)


@pytest.fixture
def run(tmp_path, data):
    return Run(tmp_path, data)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, data):
    run = Run(tmp_path_factory.mktemp("undisturbed"), data)
    run(*TWO, "max_steps=20")
    return run


def test_ranks_share_out_each_epoch_and_the_dev_set(undisturbed):
    assert undisturbed.first_epoch() == list(range(41))
    assert undisturbed.seen("weights", 0) == undisturbed.seen("weights", 1)
    assert [rows for _, rows in undisturbed.seen("dev")] == [[0], []] and undisturbed.log()[-1]["dev_utterances"] == 1


def test_masks_differ_by_rank_view_and_epoch(undisturbed):
    masks = [mask for _, views in undisturbed.seen("masks") for mask in views]
    assert undisturbed.log()[-1]["epoch"] >= 2 and len(set(masks)) == len(masks) > 40


def test_killed_at_any_point_a_run_ends_with_the_same_bits(run, undisturbed):
    assert "rank 1 was killed" in run(*TWO, "max_steps=20", fault="kill 6", expected=2)
    run(*TWO, "max_steps=20", fault="kill-saving 20", expected=2)
    assert run.checkpoints()[-1] == 16
    assert "resuming from step 16" in run(*TWO, "max_steps=20", "workers=2")
    assert run.weights() == undisturbed.weights()
    for name in ("step", "loss", "audio_seconds"):
        assert [entry[name] for entry in run.log()] == [entry[name] for entry in undisturbed.log()]


@pytest.mark.parametrize(("number", "send"), [(signal.SIGTERM, os.kill), (signal.SIGUSR1, os.killpg)])
def test_pre_emption_and_a_new_world_size_lose_and_repeat_no_cuts(number, send, tmp_path):
    run = Run(tmp_path, write_corpus(tmp_path / "data", train=330))
    process = run.start(*TWO, "max_steps=999", "save_every=999")
    wait_for(lambda: run.seen("weights", 0), process)
    send(process.pid, number)
    assert "stopped and saved" in finish(process, 75)[1]
    assert run.checkpoints() == [run.log()[-1]["step"]] and run.log()[-1]["epoch"] == 0
    run("max_steps=70", "save_every=999", "max_duration=2")
    assert run.first_epoch() == list(range(330))


def test_ranks_do_not_outlive_a_killed_launcher(run):
    process = run.start(*TWO, "max_steps=99999", "workers=1")
    wait_for(run.checkpoints, process)
    process.kill()
    finish(process, -signal.SIGKILL, 30)  # its pipes stay open for as long as any rank or loader lives
    assert "resuming" in run(f"max_steps={run.checkpoints()[-1] + 1}")


def test_a_loader_that_fails_ends_the_run(run):
    assert "MemoryError" in finish(run.start("workers=1", fault="loader"), 70, timeout=90)[1]


def test_a_killed_loader_worker_is_replaced_and_changes_nothing(run, tmp_path):
    messages = run("max_steps=14", "workers=2", fault="kill-worker 2")
    plain = Run(tmp_path / "plain", run.data)
    plain("max_steps=14")
    assert "worker was killed" in messages and "Traceback" not in messages and run.weights() == plain.weights()


def test_workers_that_keep_dying_on_one_rank_make_all_save_and_stop(run):
    messages = run(*TWO, "max_steps=99", "save_every=99", "workers=1", fault="deadly-batch", expected=2)
    (line,) = (line for line in messages.splitlines() if "zipa:" in line)
    last = run.log()[-1]["step"]
    assert run.checkpoints() == [last] and f"from step {last}" in line and "Traceback" not in messages


def test_a_non_finite_gradient_on_one_rank_is_skipped_on_all_and_a_run_of_them_stops(run):
    messages = run(*TWO, "max_steps=30", fault="nan 2 " + " ".join(map(str, range(6, 30))), expected=2)
    weights = [value for _, value in run.seen("weights", 0)]
    assert weights[0] == weights[1] != weights[2] and run.seen("weights", 0) == run.seen("weights", 1)
    assert run.log()[3]["skipped_steps"] == 1
    (line,) = (line for line in messages.splitlines() if "in a row" in line)
    assert "train-" in line and "last good checkpoint" in line
    assert all(x.isfinite().all() for x in load_file(Path(line.split()[-1]) / "model.safetensors").values())


def test_unusable_cuts_are_counted_and_no_rank_waits(tmp_path):
    # Each has 56 frames, or 43 when it is sped up.
    labels = {"dense": "ai" * 40, "repeats": "a" * 30, "sped-up": "ai" * 25, "empty": ""}
    bad = [(name, speak("aiuaiuai"), {"text": text}) for name, text in labels.items()]
    write_split(tmp_path / "data/train", [*bad, *utterances("good", 3)], per_shard=1)
    run = Run(tmp_path, tmp_path / "data")
    run(*TWO, "max_steps=8", "max_duration=1.5", "batch_seconds=3", "augment.speeds=[1.3]")
    dropped = json.loads((run.exp / "report.json").read_text())["dropped_items"]
    assert {reason: set(items) for reason, items in dropped.items()} == {
        "more tokens than frames": {"dense", "repeats", "sped-up"},
        "empty label": {"empty"},
    }
    assert run.log()[-1]["skipped_steps"] == 0 and run.log()[-1]["cuts_left_out"] >= 4


def test_audio_that_one_rank_cannot_read_stops_all(tmp_path):
    archive = write_split(tmp_path / "data", utterances("cut", 20)) / "recording.000000.tar"
    data = bytearray(archive.read_bytes())
    data[1000:3000] = bytes(2000)
    archive.write_bytes(data)
    (line,) = (x for x in Run(tmp_path, archive.parent)(*TWO, "max_steps=9", expected=2).splitlines() if "zipa:" in x)
    assert "unreadable" in line and not (tmp_path / "exp/model").exists()


def test_two_ranks_give_the_gradient_of_one_on_the_joined_batch(tmp_path):
    data = write_split(tmp_path / "data", list(utterances("cut", 8)))
    plain = "model.encoder.dropout=0", "model.encoder.constraints=false", "augment.start=9", "augment.volume=0"
    one, two = Run(tmp_path / "one", data), Run(tmp_path / "two", data)
    one(*plain, "max_steps=1", "batch_seconds=24", "max_duration=24")
    two(*TWO, *plain, "max_steps=1", "batch_seconds=24", "max_duration=1")
    assert one.first_epoch() == two.first_epoch() and all(rows for _, rows in two.seen("rows"))
    joined, *halves = (torch.load(r.spy / f"gradient{n}.pt") for r, n in ((one, 0), (two, 0), (two, 1)))
    assert halves[0].equal(halves[1])
    torch.testing.assert_close(halves[0], joined, rtol=1e-3, atol=1e-4 * joined.abs().max())


def test_a_rank_that_never_gets_a_cut_keeps_up(run):
    run(*TWO, "max_steps=5", "batch_seconds=0.5")
    assert [len(rows) for _, rows in run.seen("rows")] == [1] * 5 + [0] * 5
    assert run.seen("weights", 0) == run.seen("weights", 1) and len({x for _, x in run.seen("weights")}) == 5


def test_host_memory_is_level_over_fifty_epochs(tmp_path):
    run = Run(tmp_path, write_corpus(tmp_path / "data", train=16, dev=2))
    run(*TWO, "max_steps=130", "validate_every=2", "batch_seconds=12")
    megabytes = np.array([value for _, value in run.seen("megabytes", 0)])
    assert run.log()[-1]["epoch"] >= 50 and megabytes[-1] < 1.03 * megabytes[len(megabytes) // 3]


def test_refusals_leave_the_last_checkpoint_intact(run, tmp_path):
    assert "No space left on device" in run(*TWO, "max_steps=12", fault="full-disk 8", expected=2)
    before = {path: path.read_bytes() for path in run.exp.glob("checkpoints/*/*")}
    assert run.checkpoints() == [4]
    (line,) = run(*TWO, "optimiser.lr=0.01", expected=2).splitlines()
    assert "optimiser.lr was 0.04, now 0.01" in line
    assert "other data" in run("--data", write_corpus(tmp_path / "other", train=40), "--start-over", expected=2)
    assert before == {path: path.read_bytes() for path in run.exp.glob("checkpoints/*/*")}

    process = run.start("max_steps=99999")
    wait_for(lambda: len(run.checkpoints()) > 1, process)
    assert "another job" in run(expected=2)
    process.terminate()
    finish(process, 75)
