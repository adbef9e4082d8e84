"""A step of every full-size preset on the meta device, which shows what would stall or break a GPU."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from zipa.data.batches import collate
from zipa.ipa.tokens import zipa_tokens
from zipa.losses.transducer import lattice
from zipa.models.model import PhoneModel
from zipa.training.config import load_config, preset_names
from zipa.training.learner import Learner

META = torch.device("meta")
FULL_SIZE = [name for name in preset_names() if name != "finetune" and not name.endswith("-tiny")]
aten = torch.ops.aten
READS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal}


class Watch(TorchDispatchMode):
    """Notes each operation that mixes devices, or brings a value back to the host."""

    def __init__(self):
        super().__init__()
        self.faults, self.count = [], 0

    def __torch_dispatch__(self, operation, _types, arguments=(), named=None):
        named = named or {}
        tensors = [x for x in tree_leaves((arguments, named)) if isinstance(x, torch.Tensor)]
        if any(x.is_meta for x in tensors):
            self.count += 1
            if operation.overloadpacket in READS or named.get("device", META) != META:
                self.faults.append(f"{operation} reads from the device")
                return 0
            if any(x.is_cpu and x.ndim for x in tensors):
                self.faults.append(f"{operation} mixes devices")
        return operation(*arguments, **named)


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    """For the operations that the meta device lacks."""

    def ctc_loss(log_probs, labels, lengths, label_lengths, _blank, reduction, *_):
        assert log_probs.is_meta and labels.is_meta and lengths.is_cpu and label_lengths.is_cpu
        return log_probs.sum((0, 2)) if reduction == "none" else log_probs.sum()

    def sweep(blank, *others):
        assert all(x.is_meta for x in (blank, *others))
        return blank.sum((1, 2)), blank.clone(), blank.clone()

    monkeypatch.setattr(F, "ctc_loss", ctc_loss)
    monkeypatch.setattr(lattice, "_sweep_anywhere", sweep)
    monkeypatch.setattr(torch, "segment_reduce", lambda x, _, lengths, unsafe: x.new_empty(lengths.shape))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())


def watched_step(config):
    with META:
        model = PhoneModel(config.model, zipa_tokens())
    learner = Learner(model, config, META)
    learner.optimiser.steps = 10**5 - 1  # nothing is frozen by now, and the scales of tensors are updated
    batch = collate([np.zeros(n, np.float32) for n in (48_000, 40_000)], [[5, 6, 7, 8, 9, 10], [5, 6]])
    with Watch() as watch:
        learner.step([batch._replace(spellings=(batch.labels, batch.label_lengths))], 1e9)
    return watch


@pytest.mark.parametrize("preset", FULL_SIZE)
def test_a_step_stays_on_the_device(preset):
    watch = watched_step(load_config(preset))
    assert watch.count > 1000 and not watch.faults


@pytest.mark.parametrize(
    ("slip", "fault"), [(lambda x: x * x.sum().item(), "reads"), (lambda x: x[torch.arange(len(x))], "mixes")]
)
def test_slips_would_be_seen(slip, fault, monkeypatch):
    log_probs = PhoneModel.ctc_log_probs
    monkeypatch.setattr(PhoneModel, "ctc_log_probs", lambda model, frames: slip(log_probs(model, frames)))
    assert fault in watched_step(load_config("cr-ctc-tiny")).faults[0]
