"""Each kernel against its definition, forward and backward, on every device that there is."""

import os
import subprocess
import sys

import pytest
import torch
from devices import each_device, on_x86
from torch import nn

from zipa.kernels.attention import attention_weights
from zipa.kernels.choice import use_kernels
from zipa.kernels.convolution import convolve
from zipa.kernels.int8 import Int8Linear
from zipa.kernels.linear import Linear
from zipa.kernels.swoosh import swoosh_l, swoosh_r
from zipa.models.constraints import Balancer

each_type = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    if os.environ.get("TRITON_INTERPRET"):
        from zipa.kernels import on_cpu, on_gpu

        monkeypatch.setattr(on_gpu, "moments", on_cpu.moments, raising=False)
        monkeypatch.setattr("zipa.kernels.choice._loaded", lambda _: on_gpu)


def test_the_gpu_s_kernels_in_triton_s_interpreter():
    pytest.importorskip("triton")
    chosen = "cpu and not dtype1"  # it does not round to bf16 as a GPU does
    command = [sys.executable, "-m", "pytest", __file__, "-k", chosen]
    subprocess.run(command, env={**os.environ, "TRITON_INTERPRET": "1"}, check=True)


def compare(function, inputs, parameters, dtype):
    """The definition always runs in float32."""
    found = []
    for wanted, kind in ((False, torch.float32), (True, dtype)):
        use_kernels(wanted)
        given = [x.to(dtype).to(kind).detach().requires_grad_() for x in inputs]
        y = function(*given)
        torch.manual_seed(1)
        gradients = torch.autograd.grad(y, [*given, *parameters], torch.randn(y.shape).to(y))
        found.append([y, *gradients])
    for expected, fused in zip(*found, strict=True):
        assert (fused - expected).abs().max() <= (
            1e-5 if dtype == torch.float32 else 2e-2
        ) * expected.abs().max() + 1e-6


@each_device
@each_type
@pytest.mark.parametrize("shape", [(3, 37, 50), (2, 1, 7), (2, 9, 5, 32)])
def test_swoosh(device, dtype, shape):
    x = 6 * torch.randn(shape, device=device)
    x.view(-1)[:2] = torch.tensor([-200.0, 200.0])
    layer = Linear(shape[-1], 11, device=device)
    scales = torch.rand(shape[0], 1, shape[-1], device=device) if len(shape) == 3 else None
    compare(swoosh_r, [x], [], dtype)
    compare(lambda x: swoosh_l.into(layer, x, scales), [x], list(layer.parameters()), dtype)


@each_device
def test_swoosh_passes_on_what_is_not_a_number(device):
    use_kernels()
    assert not swoosh_l(torch.tensor([[[torch.nan, torch.inf]]], device=device)).isfinite().any()


@each_device
@each_type
@pytest.mark.parametrize(("shape", "kernel"), [((3, 41, 70), 31), ((2, 1, 16), 15), ((2, 13, 19, 24), 7)])
def test_depthwise_convolution(device, dtype, shape, kernel):
    kind, width = nn.Conv1d if len(shape) == 3 else nn.Conv2d, shape[-1]
    layer = kind(width, width, kernel, padding=kernel // 2, groups=width, device=device)
    compare(lambda x: convolve(x, layer), [torch.randn(shape, device=device)], list(layer.parameters()), dtype)


@each_device
@each_type
@pytest.mark.parametrize(("frames", "dims"), [(1, 4), (21, 3), (150, 4)])
def test_attention_weights(device, dtype, frames, dims):
    shapes = (3, 2, frames, frames), (3, frames, 2, dims), (2, dims, 2 * frames - 1)
    lengths = torch.tensor([frames, 1, (frames + 1) // 2], device=device)
    inputs = [torch.randn(shape, device=device) for shape in shapes]
    compare(lambda scores, *rest: attention_weights(scores.clone(), *rest, lengths), inputs, [], dtype)


@each_device
@each_type
def test_balancer(device, dtype):
    balancer = Balancer((0.6, 0.7), (3.0, 4.0)).to(device)
    balancer.due = True
    compare(lambda x: balancer(x[..., :20]), [torch.randn(3, 41, 30, device=device)], [], dtype)


@on_x86
@pytest.mark.parametrize("shape", [(2, 3, 8, 8), (3, 67, 384, 300), (3, 1001, 192, 300), (3, 1001, 300, 192)])
def test_linear(shape, monkeypatch):
    monkeypatch.setattr("zipa.kernels.linear._mkl_is_slow", lambda: True)
    layer = Linear(*shape[2:])
    compare(layer, [torch.randn(shape[:3])], list(layer.parameters()), torch.float32)


@on_x86
@torch.no_grad()
@pytest.mark.parametrize("kernels", [False, True])
def test_int8_is_close_and_takes_each_frame_alone(kernels):
    use_kernels(kernels)
    layer, x = nn.Linear(96, 200), torch.randn(3, 45, 96) * torch.logspace(-3, 3, 45)[:, None]
    found, expected = Int8Linear(layer)(x), layer(x)
    assert ((found - expected).norm(dim=-1) < 0.02 * expected.norm(dim=-1)).all()
    assert torch.equal(Int8Linear(layer)(x[1, 7:9]), found[1, 7:9])
