import pytest
import torch
from outside import assert_matches, golden

from zipa.training.optim import Adam, OptimiserConfig, ScaledAdam, ScaledMuon, learning_rate


def test_scaled_adam_and_eden_match_the_originals():
    stored = golden("scaled_adam")
    parameters = {name: torch.nn.Parameter(stored[f"initial/{name}"].clone()) for name in "abcde"}
    optimiser = ScaledAdam(parameters.values())
    for step, expected_lr in enumerate(stored["lr"].tolist()):
        lr = learning_rate(OptimiserConfig(), step + 1)
        assert lr == pytest.approx(expected_lr, rel=1e-5)
        for name, parameter in parameters.items():
            parameter.grad += stored[f"grad/{name}"][step]
        optimiser.step(lr)
        for name, parameter in parameters.items():
            assert_matches(parameter.data, stored[f"after/{name}"][step])


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("kind", [Adam, ScaledAdam, ScaledMuon])
def test_a_step_with_a_non_finite_gradient_changes_nothing(bad, kind):
    weight = torch.nn.Parameter(torch.ones(16, 16))
    optimiser = kind([weight])
    for step in range(150):
        before = weight.detach().clone()
        (weight - 2).square().sum().backward()
        if step % 7 == 3:
            weight.grad[0] = bad
        assert optimiser.step(0.03).isfinite() == (step % 7 != 3) == (not weight.equal(before))
    assert weight.flatten().tolist() == pytest.approx([2] * 256, abs=0.1)


def test_adam_equals_pytorch_s_with_clipping_and_a_rate_for_each_group():
    ours, theirs = ([torch.nn.Parameter(torch.ones(size)) for size in (200, 3)] for _ in range(2))
    optimiser = Adam(ours, 1.0, {ours[1]: 0.1}, beta2=0.999)
    reference = torch.optim.Adam([{"params": theirs[:1]}, {"params": theirs[1:], "lr": 0.001}], 0.01, (0.9, 0.999))
    for step in range(20):
        for one, other in zip(ours, theirs, strict=True):
            other.grad = torch.randn(one.shape, generator=torch.manual_seed(step)) * (step % 3) / 10
            one.grad += other.grad
        torch.nn.utils.clip_grad_norm_(theirs, 1.0)
        reference.step()
        optimiser.step(0.01)
    torch.testing.assert_close(ours, theirs)


def test_the_linear_schedule():
    config = OptimiserConfig(schedule="linear", lr=1, warm_up=9, hold=11, decay=10)
    assert [learning_rate(config, n) for n in (0, 4, 9, 20, 25, 30, 99)] == pytest.approx(
        [0.1, 0.5, 1, 1, 0.525, 0.05, 0.05]
    )


@pytest.mark.parametrize("shape", [(20, 70), (70, 20), (24, 16, 3)])
def test_muon_evens_out_a_matrix_s_step_and_keeps_its_size(shape):
    start, gradient = torch.randn(shape), torch.randn(shape) + 1  # whose signs mostly lie in one direction
    steps = []
    for kind in (ScaledAdam, ScaledMuon):
        matrix, vector = torch.nn.Parameter(start.clone()), torch.nn.Parameter(torch.ones(9))
        optimiser = kind([vector, matrix])
        matrix.grad += gradient
        vector.grad += 1
        optimiser.step(0.03)
        assert not matrix.grad.any()
        steps.append((torch.linalg.svdvals((matrix - start).flatten(1)), vector))
    (plain, plain_vector), (even, vector) = steps
    assert even.norm().item() == pytest.approx(plain.norm().item(), rel=1e-3) and vector.equal(plain_vector)
    assert even[0] / even[-1] < 2.5 and plain[0] / plain[-1] > 5


def test_the_rate_cools_down_over_the_end_of_the_run():
    config = OptimiserConfig(schedule="linear", lr=1, warm_up=0, cool_down=0.5)
    assert [learning_rate(config, 9, share) for share in (0, 0.5, 0.75, 1, 1.1)] == [1, 1, 0.5, 0, 0]
