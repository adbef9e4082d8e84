"""A training step with all the paper's regularisers, beside the `zipformer` package.

Our step includes filterbanks and SpecAugment. The peer is handed finished features.
"""

import itertools
from functools import partial

import click
import numpy as np
import torch
from peer import peer_learner
from timing import first_run, race, show
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from zipa.audio import SAMPLE_RATE
from zipa.data.batches import Batch, collate
from zipa.ipa.tokens import zipa_tokens
from zipa.kernels.choice import definitions_only
from zipa.models.device import choose_device
from zipa.models.model import PhoneModel
from zipa.models.schedule import REFERENCE_BATCH_SECONDS, Periodic
from zipa.training.config import load_config
from zipa.training.learner import Learner

BATCH_COUNT = 100_000
"""All schedules have levelled out by here, as they have for most of a run."""


def batch_of(durations: np.ndarray, on_gpu: bool) -> Batch:
    random = np.random.default_rng(0)
    labels = [random.integers(4, len(zipa_tokens()), round(12 * seconds)).tolist() for seconds in durations]
    batch = collate([random.standard_normal(round(d * SAMPLE_RATE), np.float32) / 10 for d in durations], labels)
    return batch._replace(waveforms=batch.waveforms.pin_memory()) if on_gpu else batch  # as the loader does


@click.command()
@click.option("--config", "preset", default="cr-ctc-small")
@click.option("--device", "device_name", default="auto")
@click.option("--seconds", type=float, help="In a batch. Default: 40 on a CPU, and the preset's on a GPU.")
@click.option("--lengths", type=click.Choice(["even", "uneven", "both"]), default="both")
@click.option("--rounds", default=1)
@click.argument("overrides", nargs=-1)
def main(preset: str, device_name: str, seconds: float | None, lengths: str, rounds: int, overrides: list[str]) -> None:
    device = choose_device(device_name)
    on_gpu = device.type == "cuda"
    config = load_config(preset, [f"precision={'bf16' if on_gpu else 'fp32'}", *overrides])
    total = seconds or (config.max_duration if on_gpu else 40)
    # As in training, each uneven batch has its own shape, and cuts of like length.
    longest = {"even": [10.0] * Periodic.PERIOD, "uneven": [3.3, 12.7, 6.1, 19.4]}
    batches = {
        kind: [batch_of(top * np.linspace(1, 1 if kind == "even" else 0.9, int(total // top)), on_gpu) for top in tops]
        for kind, tops in longest.items()
        if lengths in (kind, "both")
    }
    every = list(itertools.chain(*batches.values()))

    def ours(own: list[Batch]) -> None:
        [learner.step([batch], BATCH_COUNT * REFERENCE_BATCH_SECONDS)[1] for batch in own][-1].item()

    def peer(own: list[Batch]) -> None:
        for batch in own:
            labels = [row[:n] for row, n in zip(batch.labels.tolist(), batch.label_lengths.tolist(), strict=True)]
            peer_step(*features[id(batch)], labels)
        if on_gpu:
            torch.cuda.synchronize()

    trial = every * 2 if on_gpu else every[:: len(every) - 1]
    with first_run("zipa", on_gpu):
        with device:
            model = PhoneModel(config.model, zipa_tokens())
        learner = Learner(model, config, device)
        ours(trial)
    features: dict[int, tuple[Tensor, Tensor]] = {
        id(batch): model.features(batch.waveforms.to(device), batch.samples.to(device)) for batch in every
    }
    with first_run("zipformer", on_gpu):
        peer_step = peer_learner(config, len(model.tokens), device, BATCH_COUNT)
        peer(trial)

    with FlopCounterMode(display=False) as counter, definitions_only(), torch.no_grad():
        model.eval().encode(torch.zeros(1, 1000, 80, device=device), torch.tensor([1000], device=device))
    flops = 3 * learner.objective.views * counter.get_total_flops() / 10  # for a second of a 10 s cut
    for kind, own in batches.items():
        times = race({"zipa": partial(ours, own), "zipformer": partial(peer, own)}, rounds, warm_up=0)
        rates = {name: sum(int(b.samples.sum()) for b in own) / SAMPLE_RATE / time for name, time in times.items()}
        show(f"{preset} step, {kind} batches of {total:g} s, {config.precision}", "audio s/s", rates)
        if kind == "even":
            print(f"  our encoder's matrix arithmetic: {flops * rates['zipa'] / 1e9:,.0f} GFLOP/s")


if __name__ == "__main__":
    main()
