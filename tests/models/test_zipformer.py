import pytest
import torch
from synthetic import random_model

from zipa.models.constraints import Balancer, Whitener
from zipa.models.schedule import Schedule, Scheduler, Turns


@pytest.mark.parametrize("changes", [{}, {"front_end": "light"}, {"output_downsampling": 2, "downsampling": (1, 8)}])
@torch.no_grad()
def test_padding_never_matters(changes):
    encoder = random_model(**changes).encoder
    lengths = torch.tensor([120, 9, 10, 37, 64, 119])
    features = torch.randn(len(lengths), 120, 80) * 3  # noise, in the padding too
    together, counts = encoder(features, lengths)
    assert counts.tolist() == encoder.output_lengths(lengths).tolist()
    for row, length in enumerate(lengths):
        alone = encoder(features[row, None, :length], length[None])[0][0]
        torch.testing.assert_close(together[row, : counts[row]], alone, atol=2e-5, rtol=1e-4)


def test_a_tap_reads_and_changes_the_stream():
    encoder, inputs, seen = random_model().encoder, (torch.randn(1, 50, 80), torch.tensor([50])), []

    def tap(stage, x, _lengths):
        seen.append(x.shape[-1])
        return x + (stage == 1)

    assert not torch.allclose(encoder(*inputs, tap)[0], encoder(*inputs)[0])
    assert tuple(seen) == encoder.stage_dims


@pytest.mark.parametrize("step", [0, 3])
def test_training_is_one_graph_that_reaches_every_parameter(step):
    model = random_model(
        layers=(1,),
        dims=(32,),
        downsampling=(2,),
        feedforward_dims=(32,),
        unmasked_dims=(16,),
        heads=(2,),
        kernels=(7,),
    ).train()
    Scheduler(model).advance(100.0)
    Turns(model, model.encoder.blocks()).advance(step)
    inputs = torch.randn(3, 60, 80), torch.tensor([60, 50, 41])
    gradients = []
    for encoder in (model.encoder, torch.compile(model.encoder, fullgraph=True, backend="aot_eager")):
        torch.manual_seed(0)
        gradients.append(torch.autograd.grad(encoder(*inputs)[0].square().mean(), list(model.encoder.parameters())))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_schedules_follow_their_corners():
    model = torch.nn.Sequential(torch.nn.Linear(1, 1), Schedule(((10, 1.0), (20, 3.0), (40, 0.0)), 7.0))
    scheduler = Scheduler(model)
    for count, value in ((0, 1), (15, 2), (30, 1.5), (1e6, 0)):
        scheduler.advance(count)
        assert model[1].values.tolist() == pytest.approx([value, 7])


def push_of(constraint, x):
    """What a constraint adds to a gradient of ones."""
    constraint.due = True
    return torch.autograd.grad(constraint(x).sum(), x)[0] - 1


def test_the_balancer_follows_the_gradient_of_its_penalty():
    torch.manual_seed(0)
    # In range; too often positive; too small; too large and too often negative.
    x = (torch.randn(500, 4) * torch.tensor([1, 0.3, 0.01, 9]) + torch.tensor([0, 1, 0, -30])).requires_grad_()
    offset, rms = x.mean(0) / x.std(0, correction=0), x.square().mean(0).sqrt()
    penalty = offset[1] - rms[2].log() - offset[3] + rms[3].log()
    (expected,) = torch.autograd.grad(penalty, x)
    expected = 0.04 * expected / expected.square().mean(0).sqrt().clamp(min=1e-20)
    torch.testing.assert_close(push_of(Balancer((0.3, 0.7), (0.2, 4.0), rate=0.25), x), expected, atol=1e-4, rtol=1e-3)


def test_the_whitener_follows_the_gradient_of_its_metric_once_past_its_limit():
    torch.manual_seed(0)
    x = (torch.randn(200, 1) + 0.3 * torch.randn(200, 8)).requires_grad_()
    spectrum = torch.linalg.eigvalsh(torch.cov(x.T))
    metric = spectrum.square().mean() / spectrum.mean().square()
    (expected,) = torch.autograd.grad(metric, x)
    expected *= 0.01 * x.numel() ** 0.5 / expected.norm()
    torch.testing.assert_close(push_of(Whitener(metric.item() - 0.1), x), expected, atol=1e-5, rtol=1e-2)
    assert not push_of(Whitener(metric.item() + 0.1), x).any()
