"""Real Slurm, on the private cluster of `tools/with_slurm.sh`. Without that, these tests skip."""

import json
import os
import re
import shlex
import subprocess
import sys
import time

import pytest
from miniatures import put
from outside import ROOT
from synthetic import MICRO, random_model, utterances, write_corpus, write_split

from zipa.cli import run
from zipa.data.index import CutIndex
from zipa.models.store import save_model

LAUNCHER = ROOT / "tools/slurm.sh"
ENDLESS = *MICRO, "max_steps=999999", "save_every=999999", "validate_every=999999", "log_every=1"
CONF = os.environ.get("ZIPA_TEST_SLURM_CONF")
pytestmark = pytest.mark.skipif(not CONF, reason="needs the private cluster of tools/with_slurm.sh")


def slurm(*command):
    """Nothing of the user's own Slurm settings gets through, so no other cluster can be reached."""
    env = {name: x for name, x in os.environ.items() if not re.match(r"S(LURM|BATCH|RUN|CANCEL|QUEUE)_", name)}
    env |= {"SLURM_CONF": CONF, "ZIPA_ENV": sys.prefix, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    return subprocess.run(list(map(str, command)), env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


class Job:
    def __init__(self, folder, *arguments):
        self._log = folder / "slurm.log"
        self.id = slurm("sbatch", "--parsable", "--chdir", folder, "--output", self._log, *arguments).strip()

    def output(self):
        """Without srun's own remarks."""
        return re.sub(r"(?m)^srun: .*\n", "", self._log.read_text()) if self._log.exists() else ""

    def field(self, name):
        return re.search(rf"\b{name}=(\S*)", slurm("scontrol", "show", "job", self.id))[1]

    def is_queued(self):
        return bool(slurm("squeue", "--noheader", "--jobs", self.id))

    def wait_for(self, condition):
        deadline = time.monotonic() + 200
        while True:
            is_queued = self.is_queued()
            if condition():
                return
            assert is_queued and time.monotonic() < deadline, self.output()
            time.sleep(0.2)

    def finish(self):
        self.wait_for(lambda: not self.is_queued())
        return self.output()

    def wait_until_requeued(self, times):
        self.wait_for(lambda: self.field("Restarts") == str(times) and self.field("JobState") == "PENDING")

    def release(self):
        """A requeued job would wait for two minutes. Within the second of its end, the nodes would refuse it."""
        time.sleep(1.1)
        slurm("scontrol", "update", f"JobId={self.id}", "StartTime=now", "TimeLimit=60")


@pytest.fixture(autouse=True)
def empty_queue():
    yield
    slurm("scancel", "--partition", "test")


@pytest.fixture(scope="module")
def data(tmp_path_factory, private_cache):
    folder = write_corpus(tmp_path_factory.mktemp("data"), train=20)
    assert run(["tokens", "zipa", "--data", str(folder), "--out", str(folder / "lang")]) == 0
    write_split(folder / "pool/train", utterances("pool", 8), per_shard=2)
    return folder


@pytest.fixture
def recipe(data, tmp_path):
    def submit(nodes, *arguments):
        options = "--data-dir", data, "--exp-dir", tmp_path / "exp", "--device", "cpu", *arguments
        return Job(
            tmp_path, "--nodes", nodes, "--time", 60, "--gpus-per-node", 1, LAUNCHER, ROOT / "train.sh", *options
        )

    return submit


@pytest.fixture
def teachers(tmp_path):
    folders = [tmp_path / "exp" / name / "model" for name in ("cr-ctc", "transducer")]
    for folder, transducer in zip(folders, (False, True), strict=True):
        folder.mkdir(parents=True)
        save_model(random_model(transducer), folder)
    return folders


def last_step(exp):
    log = exp / "log.jsonl"
    return log.read_text().count("\n") if log.exists() else 0


def saved_step(exp):
    """Only a stop saves, and it must lose no step."""
    step = int(max(exp.glob("checkpoints/step-*")).name.removeprefix("step-"))
    assert step == last_step(exp)
    return step


def test_two_nodes_save_and_resume_at_the_time_limit_and_on_scontrol_requeue_and_save_on_scancel(recipe, tmp_path):
    job, exp, step = recipe(2, "--stop-stage", 1, *ENDLESS), tmp_path / "exp/cr-ctc", 0
    # With five minutes left, Slurm sends its warning.
    for times, request in enumerate((["update", f"JobId={job.id}", "TimeLimit=5"], ["requeue", job.id]), start=1):
        job.wait_for(lambda step=step: last_step(exp) > step)
        slurm("scontrol", *request)
        job.wait_until_requeued(times)
        step = saved_step(exp)
        job.release()
        job.wait_for(lambda step=step: f"resuming from step {step}\n" in job.output())
    job.wait_for(lambda: last_step(exp) > step)
    slurm("scancel", job.id)
    output = job.finish()
    assert saved_step(exp) > step and job.field("JobState") == "CANCELLED"
    assert output.count("requeueing") == 1 and "Traceback" not in output and "resource_tracker" not in output


@pytest.mark.parametrize("way", ["--signal=TERM", "--full --signal=TERM", "--batch --signal=TERM", "--batch"])
def test_a_cancelled_job_saves_and_is_not_requeued(way, recipe, tmp_path):
    job, exp = recipe(1, "--stop-stage", 1, *ENDLESS), tmp_path / "exp/cr-ctc"
    job.wait_for(lambda: last_step(exp))
    slurm("scancel", *way.split(), job.id)
    output = job.finish()
    assert saved_step(exp) and job.field("Restarts") == "0" and "Traceback" not in output
    assert way == "--batch" or job.field("ExitCode") == "75:0"  # that one kills the batch script


def test_models_train_side_by_side_on_two_nodes_and_sigusr1_to_the_steps_saves_and_requeues(recipe, tmp_path):
    job = recipe(2, "--stop-stage", 3, *ENDLESS)
    exps = [tmp_path / "exp" / name for name in ("cr-ctc", "transducer")]
    job.wait_for(lambda: all(map(last_step, exps)))
    slurm("scancel", "--signal=USR1", job.id)
    job.wait_until_requeued(1)
    output = job.output()
    assert all(map(saved_step, exps)) and "Traceback" not in output and "resource_tracker" not in output
    assert "cr-ctc: 1 × CPU of node 0" in output and "transducer: 1 × CPU of node 1" in output


def test_a_time_limit_in_another_stage_requeues_and_the_job_then_finishes(tmp_path):
    script = f"""
        source {shlex.quote(str(ROOT / "tools/recipe.sh"))}
        begin --data-dir . --exp-dir .
        slow() {{ echo working; [[ -e quick ]] || sleep 600; touch second; }}
        stage 1 first ./first -- touch first
        stage 2 second ./second -- slow
    """
    job = Job(tmp_path, "--time", 60, LAUNCHER, "bash", "-e", put(tmp_path / "train.sh", script))
    job.wait_for(lambda: "working" in job.output())
    slurm("scancel", "--batch", "--signal=USR1", job.id)  # as --signal=B:USR1@300 does
    job.wait_until_requeued(1)
    assert not (tmp_path / "second").exists()
    (tmp_path / "quick").touch()
    job.release()
    assert "first (already done)" in job.finish() and (tmp_path / "second").exists()
    assert job.field("JobState") == "COMPLETED"


@pytest.mark.parametrize(("request_", "world_size"), [(["--gpus-per-node=2"], 4), (["--gres=gpu:3"], 6), ([], 8)])
def test_the_world_is_the_gpus_that_steps_get_and_the_job_has_all_the_memory(request_, world_size, tmp_path):
    script = 'echo "$ZIPA_WORLD_SIZE"; $ZIPA_ON_EACH_NODE printenv CUDA_VISIBLE_DEVICES'
    job = Job(tmp_path, "--nodes", 2, *request_, LAUNCHER, "bash", "-c", script)
    size, *visible = job.finish().split()
    assert int(size) == world_size == len(",".join(visible).split(","))
    assert job.field("mem").startswith("16000M")


def test_nodes_with_unequal_gpus_are_refused(tmp_path):
    job = Job(tmp_path, "--nodes", 2, "--gpus", 3, LAUNCHER, "true")
    (line,) = job.finish().splitlines()
    assert "--gpus-per-node" in line and job.field("ExitCode") == "2:0"


def test_the_recipe_pseudo_labels_on_all_nodes(recipe, teachers, tmp_path):
    job = recipe(2, "--stage", 5, "--stop-stage", 6, "--filter", "--keep 100")
    assert job.finish().count("2 of 2 shards to label") == 2 and job.field("JobState") == "COMPLETED"
    assert len(CutIndex(tmp_path / "exp/pseudo/train")) == 8


def test_an_array_shares_out_the_pool_and_its_last_job_filters(data, teachers, tmp_path):
    command = [sys.executable, "-m", "zipa", "pseudo-label", *(f"--teacher={folder}" for folder in teachers)]
    command += [f"--data={data / 'pool/train'}", "--out=pseudo", "--keep=100"]
    wrapped = shlex.join(command) + " --job $SLURM_ARRAY_TASK_ID/2"
    output = Job(tmp_path, "--array", "1-2", "--open-mode=append", "--wrap", wrapped).finish()
    assert output.count("2 of 2 shards to label") == 2
    assert json.loads((tmp_path / "pseudo/report.json").read_text())["total"]["kept"] == 8
