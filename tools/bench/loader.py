"""From FLAC in Shar to batches of features and tokens, on one core, beside Lhotse's own pipeline."""

import os
from pathlib import Path

import click
import torch
from lhotse import CutSet, Fbank
from lhotse.dataset import DynamicBucketingSampler, K2SpeechRecognitionDataset, OnTheFlyFeatures
from timing import race, show

from zipa.audio import SAMPLE_RATE
from zipa.data.index import CutIndex
from zipa.data.sampler import Cursor
from zipa.ipa.tokens import zipa_tokens
from zipa.models.model import PhoneModel
from zipa.training.config import load_config
from zipa.training.loader import Loader
from zipa.training.world import World


@click.command()
@click.argument("shar", type=click.Path(exists=True, path_type=Path))
@click.option("--max-duration", default=200.0)
def main(shar: Path, max_duration: float) -> None:
    """SHAR is a prepared split, such as data/mini/train. One epoch of it is timed."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    settings = [f"{name}={max_duration}" for name in ("batch_seconds", "max_duration", "data.max_seconds")]
    settings.append("data.min_seconds=0")
    config, index = load_config("cr-ctc-tiny", settings), CutIndex(shar)
    model = PhoneModel(config.model, zipa_tokens())
    loader = Loader(index, model, config, World(torch.device("cpu")))

    def ours(with_features: bool) -> None:
        for step, loaded in loader.steps(Cursor()):
            for batch, _ in loaded:
                if batch and with_features:
                    model.features(batch.waveforms, batch.samples)
            if step.after.epoch:
                return

    def lhotse() -> None:
        dataset = K2SpeechRecognitionDataset(input_strategy=OnTheFlyFeatures(Fbank()))
        cuts = CutSet.from_shar(in_dir=shar, shuffle_shards=True)
        for batch in DynamicBucketingSampler(cuts, max_duration=max_duration, duration_bins=[1, 2, 3, 4, 6, 9, 14]):
            dataset[batch]

    times = race({"features": lambda: ours(True), "waveforms": lambda: ours(False), "Lhotse": lhotse}, rounds=3)
    seconds = index.samples.sum() / SAMPLE_RATE
    for name, title in (("features", "with filterbanks"), ("waveforms", "with filterbanks left to the GPU")):
        rates = {"zipa": seconds / times[name], "Lhotse": seconds / times["Lhotse"]}
        show(f"loader {title}, mean cut {seconds / len(index):.1f} s", "audio s/s", rates)


if __name__ == "__main__":
    main()
