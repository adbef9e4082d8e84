"""The simple loss, the prune ranges, the pruned loss and their gradients, beside k2. See tools/with_k2.sh.

The real joiner is the model's work, not the loss's, so its logits are given.
"""

from __future__ import annotations

import importlib.util
from functools import partial

import torch
from timing import race, show

from zipa.losses.transducer import transducer_losses

TOKENS, RANGE = 127, 5


def compare(batch: int, frames: int, symbols: int, device: str) -> None:
    torch.manual_seed(0)
    am, lm, logits = (
        torch.randn(batch, *sizes, TOKENS, device=device, requires_grad=True)
        for sizes in ([frames], [symbols + 1], [frames, RANGE])
    )
    labels = torch.randint(1, TOKENS, (batch, symbols), device=device)
    lengths = torch.full((batch,), frames, device=device), torch.full((batch,), symbols, device=device)

    def run(back_end: str) -> None:
        simple, pruned = transducer_losses(am, lm, lambda _: logits, labels, *lengths, RANGE, 0.1, 0.25, back_end)
        torch.autograd.grad((0.5 * simple + pruned).sum(), (am, lm, logits))[0][0, 0, 0].item()

    rivals = {"zipa": partial(run, "native")}
    if importlib.util.find_spec("k2"):
        rivals["k2"] = partial(run, "k2")
    times = race(rivals, rounds=15, warm_up=2)
    title = f"transducer loss and gradient, {batch} × {frames} frames × {symbols} symbols, {device}"
    show(title, "batches/s", {name: 1 / time for name, time in times.items()})


if __name__ == "__main__":
    for shape in ((32, 250, 120), (4, 50, 20), (16, 600, 300)):
        compare(*shape, "cuda" if torch.cuda.is_available() else "cpu")
