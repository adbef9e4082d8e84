"""This file also runs on Python 3.9, with real k2: see tools/with_k2.sh."""

import itertools
import logging
import os
import subprocess
import sys

import pytest
import torch
from outside import assert_matches, golden

from zipa.errors import ZipaError
from zipa.losses import transducer
from zipa.losses.transducer import choose_back_end, native, transducer_losses
from zipa.losses.transducer.lattice import sum_over_paths

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
    ),
]


def problem(frames, lengths, device="cpu", tokens=6):
    torch.manual_seed(0)
    frames, lengths = torch.tensor(frames), torch.tensor(lengths)
    width = max(int(lengths.max()), 1)
    am, lm = (torch.randn(len(frames), n, tokens).to(device).requires_grad_() for n in (frames.max(), width + 1))
    labels = torch.randint(1, tokens, (len(frames), width)) * (torch.arange(width) < lengths[:, None])

    def join(ranges):
        return 2 * torch.tanh(am[:, :, None] + lm[torch.arange(len(lm))[:, None, None], ranges])

    return am, lm, join, labels.to(device), frames.to(device), lengths.to(device)


def brute_force(log_probs, label, frames, allowed=None):
    """Sum over every choice of a frame for each token. `log_probs` is (frame, position, token)."""
    paths = []
    for times in itertools.combinations_with_replacement(range(frames), len(label)):
        arcs = [(t, u, label[u]) for u, t in enumerate(times)]
        arcs += [(t, sum(time <= t for time in times), 0) for t in range(frames)]
        if allowed is None or all(u in allowed[t] for t, u, _ in arcs):
            paths.append(sum(log_probs[arc] for arc in arcs))
    return -torch.stack(paths).logsumexp(0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("width", [2, 3, 9])
def test_both_losses_and_their_gradients_equal_a_sum_over_alignments(width, device):
    am, lm, join, labels, frames, lengths = problem([5, 3, 1, 4], [4, 3, 1, 0], device)
    seen = []
    losses = transducer_losses(
        am, lm, lambda r: seen.append(r) or join(r), labels, frames, lengths, width, 0, 0, "native"
    )
    sums = am[:, :, None] + lm[:, None]
    expected = [[], []]
    for i, ranges in enumerate(seen[0].tolist()):
        utterance = labels[i, : lengths[i]].tolist(), int(frames[i])
        expected[0].append(brute_force(sums[i].log_softmax(-1), *utterance))
        expected[1].append(brute_force((2 * sums[i].tanh()).log_softmax(-1), *utterance, ranges))
    for found, wanted in zip(losses, map(torch.stack, expected)):  # noqa: B905
        torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)
        gradients = [torch.autograd.grad(loss.sum(), (am, lm), retain_graph=True) for loss in (found, wanted)]
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("frames", "lengths"), [([3, 9], [30, 4]), ([4, 2], [0, 0]), ([1], [5])])
def test_empty_and_unreachable_labels_give_finite_losses(frames, lengths):
    am, lm, *rest = problem(frames, lengths)
    total = sum(transducer_losses(am, lm, *rest, 5, 0.1, 0.25, "native")).sum()
    assert total.isfinite() and total > 0
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(total, (am, lm)))


@pytest.mark.parametrize("case", ["ragged", "dense", "plain"])
def test_against_k2_s_stored_outputs(case):
    k2 = {name.split("/")[1]: x for name, x in golden("pruned_rnnt").items() if name.startswith(case)}
    am, lm, logits = (k2[name].requires_grad_() for name in ("am", "lm", "logits"))
    labels, lengths = k2["targets"].long(), (k2["frames"].long(), k2["target_lengths"].long())
    loss, blank_use, symbol_use = native.simple_loss(
        am, lm, labels, *lengths, k2["am_scale"].item(), k2["lm_scale"].item()
    )
    pruned = native.pruned_loss(logits, labels, k2["ranges"].long(), *lengths)
    (loss + pruned).sum().backward()
    found = {
        "simple_loss": loss,
        "am_grad": am.grad,
        "lm_grad": lm.grad,
        "blank_occupancy": blank_use.mT,
        "symbol_occupancy": torch.nn.functional.pad(symbol_use.mT[:, :-1], (0, 1)),
        "pruned_loss": pruned,
        "logits_grad": logits.grad,
    }
    for name, value in found.items():
        assert_matches(value, k2[name])
    assert (native.prune_ranges(blank_use, symbol_use, *lengths, 5) == k2["ranges"]).float().mean() > 0.95


@pytest.mark.parametrize(
    ("frames", "lengths"),
    [([40, 31, 12], [20, 7, 9]), ([10, 9], [25, 3]), ([6, 5], [2, 0]), ([4, 2], [0, 0]), ([3, 9], [30, 4])],
)
def test_the_two_back_ends_agree(frames, lengths):
    pytest.importorskip("k2")
    am, lm, *rest = problem(frames, lengths, tokens=19)
    results = []
    for back_end in ("native", "k2"):
        losses = transducer_losses(am, lm, *rest, 5, 0.1, 0.25, back_end)
        results.append([*losses, *torch.autograd.grad(sum(losses).sum(), (am, lm))])
    torch.testing.assert_close(*results, atol=2e-3, rtol=1e-4)


def test_a_broken_k2_costs_one_line(tmp_path, monkeypatch):
    (tmp_path / "k2.py").write_text("raise OSError('undefined symbol:\\nat::empty')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("k2", "zipa.losses.transducer.with_k2"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.delattr(transducer, "with_k2", raising=False)
    lines = []
    monkeypatch.setattr(logging.getLogger("zipa"), "info", lambda form, *values: lines.append(form % values))
    assert choose_back_end.__wrapped__("auto", "cpu") is native
    assert lines == ["transducer loss: native (k2 cannot be used: undefined symbol: at::empty)"]
    with pytest.raises(ZipaError, match="undefined symbol"):
        choose_back_end.__wrapped__("k2", "cpu")


@pytest.mark.gpu
def test_the_triton_kernel_equals_the_cpu_sweep():
    pytest.importorskip("triton")
    if not torch.cuda.is_available() and not os.environ.get("TRITON_INTERPRET"):
        # Triton chooses its interpreter when it is imported.
        name = f"{__file__}::test_the_triton_kernel_equals_the_cpu_sweep"
        subprocess.run([sys.executable, "-m", "pytest", name], env={**os.environ, "TRITON_INTERPRET": "1"}, check=True)
        return
    from zipa.losses.transducer.lattice_gpu import sweep_on_gpu

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    frames, lengths = torch.tensor([9, 6, 1]), torch.tensor([12, 7, 0])
    climbing = torch.tensor([0, 0, 2, 3, 3, 5, 6, 8, 9]).minimum((lengths[:, None] - 3).clamp(min=0))
    for band, starts in ((13, torch.zeros_like(climbing)), (4, climbing)):
        inputs = *-torch.rand(2, 3, 9, band), starts, frames, lengths
        found = [tensor.cpu() for tensor in sweep_on_gpu(*(tensor.to(device) for tensor in inputs))]
        torch.testing.assert_close(found, list(sum_over_paths(*inputs)), atol=1e-5, rtol=1e-4)
