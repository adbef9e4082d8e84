import pytest
import torch
from outside import assert_matches, golden

from zipa.training.optim import OptimiserConfig, ScaledAdam, eden


def test_scaled_adam_and_eden_match_the_originals():
    stored = golden("scaled_adam")
    parameters = {name: torch.nn.Parameter(stored[f"initial/{name}"].clone()) for name in "abcde"}
    optimiser = ScaledAdam(parameters.values())
    for step, expected_lr in enumerate(stored["lr"].tolist()):
        lr = eden(OptimiserConfig(), step + 1)
        assert lr == pytest.approx(expected_lr, rel=1e-5)
        for name, parameter in parameters.items():
            parameter.grad += stored[f"grad/{name}"][step]
        optimiser.step(lr)
        for name, parameter in parameters.items():
            assert_matches(parameter.data, stored[f"after/{name}"][step])


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_step_with_a_non_finite_gradient_changes_nothing(bad):
    weight = torch.nn.Parameter(torch.ones(5))
    optimiser = ScaledAdam([weight])
    for step in range(150):
        before = weight.detach().clone()
        (weight - 2).square().sum().backward()
        if step % 7 == 3:
            weight.grad[0] = bad
        assert optimiser.step(0.03).isfinite() == (step % 7 != 3) == (not weight.equal(before))
    assert weight.tolist() == pytest.approx([2] * 5, abs=0.1)
