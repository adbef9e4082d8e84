"""The `zipa` command with a spy inside it, and with the faults that `$FAULT` asks for.

Each rank notes its batches, masks, validation cuts and memory in `$SPY/<rank>.jsonl`.
"""

import itertools
import json
import multiprocessing
import os
import signal
from pathlib import Path

import safetensors.torch
import torch
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter

from zipa.cli import main
from zipa.data.batches import Batches
from zipa.files import digest
from zipa.training import learner, passes, validation
from zipa.training.optim import ScaledAdam

FAULT, *NUMBERS = os.environ.get("FAULT", "none").split()
steps = 0
cuts_by_seed = {}
loads = itertools.count()
# So that a dead worker is noticed at once.
_MultiProcessingDataLoaderIter._try_get_data.__defaults__ = (0.1,)


def rank():
    return int(os.environ.get("RANK", 0))


def note(**facts):
    with (Path(os.environ["SPY"]) / f"{rank()}.jsonl").open("a") as file:
        file.write(json.dumps({"step": steps, **facts}) + "\n")


def is_due(fault):
    return fault == FAULT and str(steps) in NUMBERS


def around(owner, name):
    def install(spy):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments: spy(original, *arguments))

    return install


@around(Batches, "__getitem__")
def _(load, self, indices):
    if FAULT == "loader" and torch.utils.data.get_worker_info():
        raise MemoryError
    # By its sixth batch, a worker has handed over some: it is asked for only two ahead.
    if FAULT == "deadly-batch" and rank() == 1 and torch.utils.data.get_worker_info() and next(loads) == 5:
        os.kill(os.getpid(), signal.SIGKILL)
    cuts_by_seed[indices.seed] = indices.rows.tolist()
    return load(self, indices)


@around(learner.Learner, "step")
def _(step, self, batches, *rest):
    global steps
    steps = self.optimiser.steps + 1
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    note(rows=[row for batch in batches for row in cuts_by_seed.pop(batch.seed, [])], megabytes=pages / 256)
    if is_due("nan") and rank() == 1:
        batches[0].waveforms.fill_(torch.nan)
    if is_due("kill") and rank() == int(os.environ.get("WORLD_SIZE", 1)) - 1:
        os.kill(os.getpid(), signal.SIGKILL)
    if is_due("kill-worker"):  # in mid-step, where a handler of SIGCHLD would raise
        worker = multiprocessing.active_children()[0]
        worker.kill()
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
    return step(self, batches, *rest)


@around(passes, "spec_augment")
def _(augment, features, *rest):
    state = torch.get_rng_state()
    probe = torch.arange(100.0 * 80).view(1, 100, 80)
    note(masks=[digest(view.tolist()) for view in augment(probe, torch.tensor([100]), *rest[1:])])
    torch.set_rng_state(state)
    return augment(features, *rest)


@around(ScaledAdam, "step")
def _(step, self, lr, scale):
    if steps == 1:
        torch.save(self._gradients * scale, Path(os.environ["SPY"]) / f"gradient{rank()}.pt")
    norm = step(self, lr, scale)
    note(weights=self._weights.double().sum().item())
    return norm


@around(validation, "transcripts_of")
def _(transcribe, transcriber, rows, load):
    note(dev=(rows := list(rows)))
    return transcribe(transcriber, rows, load)


@around(safetensors.torch, "save_file")
def _(save, tensors, path):
    if is_due("kill-saving"):
        path.write_bytes(b"half")
        os.kill(os.getpid(), signal.SIGKILL)
    if is_due("full-disk"):
        Path("/dev/full").write_bytes(b"more")
    return save(tensors, path)


if __name__ == "__main__":
    main()
