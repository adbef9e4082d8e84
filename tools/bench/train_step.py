"""A CR-CTC training step with all the paper's regularisers, beside the `zipformer` package.

Our step includes filterbanks and SpecAugment. The peer is handed finished features.
"""

import click
import numpy as np
import torch
from peer import peer_learner
from timing import race, show

from zipa.audio import SAMPLE_RATE
from zipa.data.batches import collate
from zipa.ipa.tokens import zipa_tokens
from zipa.models.device import choose_device
from zipa.models.model import PhoneModel
from zipa.models.schedule import REFERENCE_BATCH_SECONDS, Periodic
from zipa.training.config import load_config
from zipa.training.learner import Learner

BATCH_COUNT = 100_000
"""All schedules have levelled out by here, as they have for most of a run."""


@click.command()
@click.option("--config", "preset", default="cr-ctc-small")
@click.option("--device", "device_name", default="auto")
@click.option("--cuts", type=int, help="Default: 4 on a CPU, 40 on a GPU.")
@click.option("--seconds", default=10.0, help="The length of the longest cut.")
@click.option("--spread", default=0.0, help="How much shorter the shortest is, as a share.")
@click.option("--rounds", default=3)
@click.argument("overrides", nargs=-1)
def main(
    preset: str, device_name: str, cuts: int | None, seconds: float, spread: float, rounds: int, overrides: list[str]
) -> None:
    device = choose_device(device_name)
    on_gpu = device.type == "cuda"
    config = load_config(preset, [f"precision={'bf16' if on_gpu else 'fp32'}", *overrides])
    tokens, random = zipa_tokens(), np.random.default_rng(0)
    durations = seconds * np.linspace(1, 1 - spread, cuts or (40 if on_gpu else 4))
    labels = [random.integers(4, len(tokens), round(12 * duration)).tolist() for duration in durations]
    batch = collate([random.normal(0, 0.1, round(d * SAMPLE_RATE)).astype(np.float32) for d in durations], labels)

    learner = Learner(PhoneModel(config.model, tokens), config, device)
    peer_step = peer_learner(config, len(tokens), device, BATCH_COUNT)
    features, lengths = learner.model.features(batch.waveforms.to(device), batch.samples.to(device))

    def ours() -> None:
        learner.step([batch], BATCH_COUNT * REFERENCE_BATCH_SECONDS)[1].item()

    def peer() -> None:
        peer_step(features, lengths, labels)
        if on_gpu:
            torch.cuda.synchronize()

    times = race({"zipa": ours, "zipformer": peer}, rounds, turn=Periodic.PERIOD)
    title = f"{preset} step, {len(durations)} cuts of up to {seconds:g} s, {config.precision}, {device.type}"
    show(title, "audio s/s", {name: durations.sum() / time for name, time in times.items()})


if __name__ == "__main__":
    main()
