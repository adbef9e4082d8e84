"""How many kernels a GPU would launch in a steady training step, beside the `zipformer` package. It needs no GPU.

Generated and library kernels count alike, and CUDA graphs earn nothing. Both steps are in bf16, as on an H100. Ours
includes filterbanks and SpecAugment, and the peer is handed finished features.
"""

import random
from collections import Counter
from pathlib import Path

import click
import numpy as np
import torch
from counting import Launches, as_on_an_h100
from material import LATE_BATCH_COUNT, batch_of, labels_of
from peer import peer_learner

from zipa.ipa.tokens import zipa_tokens
from zipa.models.model import PhoneModel
from zipa.models.schedule import REFERENCE_BATCH_SECONDS, Periodic
from zipa.training.config import load_config
from zipa.training.learner import Learner
from zipa.training.paths import compiled_path

_CPU = torch.device("cpu")
_PEER_STEPS = 16
"""Its constraints act at random."""
_CUT_SECONDS = 7.4
"""IPAPack++'s mean."""


@click.command()
@click.option("--config", "preset", default="cr-ctc-small")
@click.option("--seconds", default=62.5, help="In the batch that the kernels are chosen for.")
@click.option("--keep", type=Path, help="A folder for the generated code.")
@click.argument("overrides", nargs=-1)
def main(preset: str, seconds: float, keep: Path | None, overrides: list[str]) -> None:
    config = load_config(preset, ["precision=bf16", *overrides])
    model = PhoneModel(config.model, zipa_tokens())
    batch = batch_of(_CUT_SECONDS * np.linspace(1, 0.9, max(2, round(seconds / _CUT_SECONDS))))
    learner = Learner(model, config, _CPU)

    ours: Counter[str] = Counter()
    sources: list[str] = []
    with as_on_an_h100(ours, sources):
        learner.optimiser = type(learner.optimiser)(model.parameters())  # again, with a GPU's slabs
        learner.passes.path = compiled_path(model, config, cuda_graphs=False)
        learner.optimiser.steps = LATE_BATCH_COUNT + 1
        with Launches(ours):
            for _ in range(Periodic.PERIOD):  # in which each block's constraints act once
                learner.step([batch], LATE_BATCH_COUNT * REFERENCE_BATCH_SECONDS)
    if not learner.passes.path.compiled:
        raise click.ClickException("the blocks did not compile")
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        for number, source in enumerate(sources):
            (keep / f"graph_{number}.py").write_text(source)

    short = batch_of(np.linspace(2, 1.8, 3))  # the peer's count does not depend on the size of a batch
    features, lengths = model.features(short.waveforms, short.samples)
    inputs = features, lengths, labels_of(short)
    peer_step = peer_learner(config, len(model.tokens), _CPU, LATE_BATCH_COUNT)
    theirs: Counter[str] = Counter()
    with as_on_an_h100(theirs, sources=[]), Launches(theirs):
        peer_step(*inputs)  # which makes the optimiser's state
        theirs.clear()
        random.seed(0)
        for _ in range(_PEER_STEPS):
            peer_step(*inputs)

    means = {}
    for name, counts, steps in (("zipa", ours, Periodic.PERIOD), ("zipformer", theirs, _PEER_STEPS)):
        means[name] = counts.total() / steps
        commonest = ", ".join(f"{kind} {count / steps:,.0f}" for kind, count in counts.most_common(12))
        print(f"{name}: {means[name]:,.0f} kernels a step ({commonest}, ...)")
    print(f"{preset}, zipformer's kernels ÷ ours: {means['zipformer'] / means['zipa']:.2f}")


if __name__ == "__main__":
    main()
