"""Each fused module against the plain one that it derives from, forward and backward."""

import platform
from collections import Counter

import pytest
import torch
from devices import on_x86
from torch import nn

from zipa.acceleration import loops
from zipa.acceleration.fused import FUSED
from zipa.acceleration.int8 import Int8Linear
from zipa.acceleration.twin import twin
from zipa.models.constraints import Balancer, Whitener
from zipa.models.convolution import Depthwise1d, Depthwise2d
from zipa.models.zipformer.attention import RelativeSoftmax
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.swoosh import swoosh_l, swoosh_r

each_type = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture
def compare(monkeypatch):
    """The plain module always runs in float32. It must call no kernel, and the fused one must call those named."""
    called, run = Counter(), loops._run
    monkeypatch.setattr(loops, "_run", lambda kernel, *rest: called.update([kernel.__name__]) or run(kernel, *rest))

    def check(module, inputs, dtype, kernels, call=nn.Module.__call__, parameters=()):
        found = []
        for version, kind, expected in ((module, torch.float32, []), (twin(module, FUSED), dtype, kernels.split())):
            called.clear()
            given = [x.to(dtype).to(kind).detach().requires_grad_() for x in inputs]
            y = call(version, *given)
            torch.manual_seed(1)
            gradients = torch.autograd.grad(y, [*given, *module.parameters(), *parameters], torch.randn(y.shape).to(y))
            assert sorted(called) == sorted(expected)
            found.append([y, *gradients])
        tolerance = 1e-5 if dtype == torch.float32 else 2e-2
        for plain, fused in zip(*found, strict=True):
            assert (fused - plain).abs().max() <= tolerance * plain.abs().max() + 1e-6

    return check


@each_type
@pytest.mark.parametrize("shape", [(3, 37, 50), (2, 1, 7), (2, 9, 5, 32)])
def test_swoosh(compare, dtype, shape):
    x = 6 * torch.randn(shape)
    x.view(-1)[:2] = torch.tensor([-200.0, 200.0])
    layer = nn.Linear(shape[-1], 11)
    scales = torch.rand(shape[0], 1, shape[-1]) if len(shape) == 3 else None
    kernels = "_swoosh _swoosh_backward"
    compare(swoosh_r(), [x], dtype, kernels)
    compare(swoosh_l(), [x], dtype, kernels, lambda swoosh, x: swoosh.into(layer, x, scales), list(layer.parameters()))


def test_swoosh_passes_on_what_is_not_a_number():
    assert not twin(swoosh_l(), FUSED)(torch.tensor([[[torch.nan, torch.inf]]])).isfinite().any()


@each_type
@pytest.mark.parametrize(("shape", "kernel"), [((3, 41, 70), 31), ((2, 1, 16), 15), ((2, 13, 19, 24), 7)])
def test_depthwise_convolution(compare, dtype, shape, kernel):
    layer = (Depthwise1d if len(shape) == 3 else Depthwise2d)(shape[-1], kernel)
    compare(layer, [torch.randn(shape)], dtype, "_depthwise _depthwise_tap_gradient")


def attention_inputs(frames, dims):
    shapes = (3, 2, frames, frames), (3, frames, 2, dims), (2, dims, 2 * frames - 1)
    return [torch.randn(shape) for shape in shapes], torch.tensor([frames, 1, (frames + 1) // 2])


@each_type
@pytest.mark.parametrize(("frames", "dims"), [(1, 4), (21, 3), (150, 4)])
def test_attention_weights(compare, dtype, frames, dims):
    inputs, lengths = attention_inputs(frames, dims)
    kernels = "_attention_weights _attention_weights_backward"

    def both(softmax, scores, *rest):
        weights = softmax(scores.clone(), *rest, lengths)
        return torch.cat([weights.all_heads, weights.first_head[:, None]], 1) * 2

    compare(RelativeSoftmax(ZipformerConfig()), inputs, dtype, kernels, both)


def test_large_attention_scores_are_penalised():
    (scores, *rest), lengths = attention_inputs(21, 4)
    softmax, scores = RelativeSoftmax(ZipformerConfig()), (20 * scores).requires_grad_()
    softmax.penalty.due = True
    plain, fused = (
        torch.autograd.grad((0 * version(scores.clone(), *rest, lengths).all_heads).sum(), scores)[0]
        for version in (softmax, twin(softmax, FUSED))
    )
    assert plain.min() < 0 < plain.max() and torch.equal(plain, fused)


@each_type
def test_balancer(compare, dtype):
    balancer = Balancer((0.6, 0.7), (3.0, 4.0))
    balancer.due = True
    compare(balancer, [torch.randn(3, 41, 30)], dtype, "_moments _push", lambda module, x: module(x[..., :20]))


@pytest.mark.parametrize(("limit", "groups"), [(1.1, 1), (1.1, 2), (1000.0, 1)])
def test_whitener(compare, limit, groups, monkeypatch):
    monkeypatch.setattr("zipa.acceleration.products._mkl_is_slow", lambda: platform.machine() == "x86_64")
    whitener = Whitener(limit, strength=1.0, groups=groups)
    whitener.due = True
    compare(whitener, [torch.randn(3, 1001, 1) + torch.randn(3, 1001, 192)], torch.float32, "")


@on_x86
@pytest.mark.parametrize("shape", [(3, 67, 384, 300), (3, 1001, 192, 300), (3, 1001, 300, 192)])
def test_linear(compare, shape, monkeypatch):
    monkeypatch.setattr("zipa.acceleration.products._mkl_is_slow", lambda: True)
    with torch.profiler.profile() as profile:
        compare(nn.Linear(*shape[2:]), [torch.randn(shape[:3])], torch.float32, "")
    assert {"aten::addmm", "mkldnn::_linear_pointwise"} <= {event.name for event in profile.events()}


@on_x86
@torch.no_grad()
@pytest.mark.parametrize("replacements", [None, FUSED])
def test_int8_is_close_and_takes_each_frame_alone(replacements):
    layer, x = nn.Linear(96, 200), torch.randn(3, 45, 96) * torch.logspace(-3, 3, 45)[:, None]
    quantised = twin(Int8Linear(layer), replacements)
    found, expected = quantised(x), layer(x)
    assert ((found - expected).norm(dim=-1) < 0.02 * expected.norm(dim=-1)).all()
    assert torch.equal(quantised(x[1, 7:9]), found[1, 7:9])
