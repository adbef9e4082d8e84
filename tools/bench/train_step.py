"""A training step with all the paper's regularisers, beside the `zipformer` package.

Our step includes filterbanks and SpecAugment. The peer is handed finished features.
"""

from collections.abc import Callable, Iterator

import click
import numpy as np
import torch
from material import LATE_BATCH_COUNT, batch_of, labels_of
from peer import peer_learner
from timing import first_run, race, show
from torch.utils.flop_counter import FlopCounterMode

from zipa.audio import SAMPLE_RATE
from zipa.console import show_messages
from zipa.data.batches import Batch
from zipa.ipa.tokens import zipa_tokens
from zipa.models.device import choose_device
from zipa.models.model import PhoneModel
from zipa.models.schedule import REFERENCE_BATCH_SECONDS, Periodic
from zipa.training.config import load_config
from zipa.training.learner import Learner

_LONGEST = {"even": [10.0] * Periodic.PERIOD, "uneven": [3.3, 12.7, 6.1, 19.4]}
"""The seconds of each batch's longest cut."""


def round_of(kind: str, seconds: float, number: int, on_gpu: bool) -> list[Batch]:
    """As in training, uneven batches hold cuts of like length, and no two rounds have the same shapes."""
    if kind == "even":
        return [batch_of(np.full(int(seconds // top), top), on_gpu) for top in _LONGEST[kind]]
    shorter = 1 - 0.007 * number
    return [batch_of(top * shorter * np.linspace(1, 0.9, int(seconds // top)), on_gpu) for top in _LONGEST[kind]]


@click.command()
@click.option("--config", "preset", default="cr-ctc-small")
@click.option("--device", "device_name", default="auto")
@click.option("--seconds", type=float, help="In a batch. Default: 40 on a CPU, and the preset's on a GPU.")
@click.option("--also", "others", type=float, multiple=True, help="Further sizes of batch, which need no compiling.")
@click.option("--lengths", type=click.Choice(["even", "uneven", "both"]), default="both")
@click.option("--rounds", default=5)
@click.argument("overrides", nargs=-1)
def main(
    preset: str,
    device_name: str,
    seconds: float | None,
    others: tuple[float, ...],
    lengths: str,
    rounds: int,
    overrides: list[str],
) -> None:
    device = choose_device(device_name)
    on_gpu = device.type == "cuda"
    config = load_config(preset, [f"precision={'bf16' if on_gpu else 'fp32'}", *overrides])
    total = seconds or (config.max_duration if on_gpu else 40)
    show_messages()

    def ours(batches: list[Batch]) -> None:
        [learner.step([batch], LATE_BATCH_COUNT * REFERENCE_BATCH_SECONDS)[1] for batch in batches][-1].item()

    def peer(batches: list[Batch]) -> None:
        for batch in batches:
            x, x_lengths = features[id(batch)]
            peer_step(x, x_lengths, labels_of(batch))
        if on_gpu:
            torch.cuda.synchronize()

    kinds = [kind for kind in _LONGEST if lengths in (kind, "both")]
    cases = [(kind, size) for size in (total, *others) for kind in kinds]
    timed = {case: [round_of(*case, number, on_gpu) for number in range(1, rounds + 1)] for case in cases}
    trial = round_of(kinds[-1], total, 0, on_gpu)
    every = [*trial, *(batch for case in cases for batches in timed[case] for batch in batches)]
    if on_gpu:  # a graph is recorded when its shape comes for the second time
        trial = every * 2

    with first_run("zipa", on_gpu):
        with device:
            model = PhoneModel(config.model, zipa_tokens())
        learner = Learner(model, config, device)
        learner.prepare(trial[3:4], run_steps=LATE_BATCH_COUNT)
        ours(trial)
    features = {id(batch): model.features(batch.waveforms.to(device), batch.samples.to(device)) for batch in every}
    with first_run("zipformer", on_gpu):
        peer_step = peer_learner(config, len(model.tokens), device, LATE_BATCH_COUNT)
        peer(every if on_gpu else trial)

    with FlopCounterMode(display=False) as counter, torch.no_grad():
        model.eval().encode(torch.zeros(1, 1000, 80, device=device), torch.tensor([1000], device=device))
    flops = 3 * learner.passes.path.objective.views * counter.get_total_flops() / 10  # for a second of a 10 s cut
    for (kind, size), steps in timed.items():
        rivals = {"zipa": _in_turn(ours, iter(steps)), "zipformer": _in_turn(peer, iter(steps))}
        audio = np.median([sum(int(batch.samples.sum()) for batch in batches) for batches in steps]) / SAMPLE_RATE
        rates = {name: float(audio / time) for name, time in race(rivals, rounds, warm_up=0).items()}
        show(f"{preset} step, {kind} batches of {size:g} s, {config.precision}", "audio s/s", rates)
        if kind == "even":
            print(f"  our encoder's matrix arithmetic: {flops * rates['zipa'] / 1e9:,.0f} GFLOP/s")


def _in_turn(run: Callable[[list[Batch]], None], rounds: Iterator[list[Batch]]) -> Callable[[], None]:
    return lambda: run(next(rounds))


if __name__ == "__main__":
    main()
