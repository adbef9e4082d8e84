import pytest
import torch
import torch.nn.functional as F
from synthetic import random_model

from zipa.losses.objective import LossConfig, Objective, consistency_loss


def test_consistency_is_each_view_s_divergence_from_the_other_held_fixed():
    first, second = (torch.randn(2, 7, 5).log_softmax(-1).requires_grad_() for _ in range(2))
    lengths = [7, 3]
    expected = sum(
        F.kl_div(view[i, :n], other[i, :n].detach(), reduction="sum", log_target=True)
        for view, other in ((first, second), (second, first))
        for i, n in enumerate(lengths)
    )
    found = consistency_loss(torch.cat([first, second]), torch.tensor(2 * lengths))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, (first, second)) for loss in (found, expected)))


def test_two_equal_views_give_the_losses_of_one():
    objective = Objective(random_model(transducer=True), LossConfig())
    features = torch.randn(2, 60, 80)
    rest = torch.tensor([60, 45]), torch.tensor([[5, 6, 7], [8, 9, 0]]), torch.tensor([3, 2])
    one, two = objective(features, *rest), objective(features.repeat(2, 1, 1), *rest)
    assert two.pop("consistency").item() == pytest.approx(0, abs=1e-4)
    assert set(one) == {"ctc", "simple", "pruned"}
    torch.testing.assert_close(two, one)


@pytest.mark.parametrize(("batch", "simple", "pruned"), [(0, 1, 0.1), (1000, 0.75, 0.55), (9000, 0.5, 1)])
def test_the_transducer_s_warm_up(batch, simple, pruned):
    weights = Objective(random_model(transducer=True), LossConfig()).weights(batch)
    assert (weights["simple"], weights["pruned"]) == pytest.approx((simple, pruned))
