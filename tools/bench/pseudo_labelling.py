"""From a folder of audio to filtered labels with four small teachers, beside four separate decodes and PanPhon."""

import itertools
import os
import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np
import soundfile
from material import joined, stand_in
from panphon.distance import Distance
from peer import PeerRecogniser, torch_peer
from timing import race, show

import zipa
from zipa.audio import SAMPLE_RATE
from zipa.cli import run
from zipa.models.store import open_model, save_model


@click.command()
@click.option("--data", type=Path, help="Prepared speech. Default: noise.")
@click.option("--clips", "count", default=40, help="They are 4 to 14 s long.")
def main(data: Path | None, count: int) -> None:
    ends = np.cumsum(np.random.default_rng(0).uniform(4, 14, count))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["ZIPA_CACHE"] = name
        (pool := folder / "pool").mkdir()
        for i, clip in enumerate(np.split(joined(data, ends[-1]), (ends[:-1] * SAMPLE_RATE).astype(int))):
            soundfile.write(pool / f"{i}.wav", clip, SAMPLE_RATE)
        teachers = [folder / f"teacher{seed}" for seed in range(4)]
        for seed, teacher in enumerate(teachers):
            save_model(stand_in("cr-ctc-small", joined(data, 5), seed), teacher)
            for precision in ("fp32", "int8"):  # a model is converted only on its first use
                zipa.load(teacher, "cpu", precision)

        def ours(precision: str) -> None:
            options = [f"--teacher={teacher}" for teacher in teachers] + [f"--precision={precision}", "--device=cpu"]
            assert run(["pseudo-label", *options, f"--data={pool}", f"--out={tempfile.mkdtemp(dir=folder)}"]) == 0

        def peer() -> object:
            models, distance = map(open_model, teachers), Distance().feature_edit_distance
            heard = [PeerRecogniser(m, partial(torch_peer, m, "fp32"))(sorted(pool.iterdir())) for m in models]
            apart = [sum(itertools.starmap(distance, itertools.combinations(x, 2))) for x in zip(*heard, strict=True)]
            return np.flatnonzero(apart <= np.percentile(apart, 80))

        times = race(
            {"zipa fp32": partial(ours, "fp32"), "zipa int8": partial(ours, "int8"), "zipformer, PanPhon": peer}, 1, 0
        )
    show(
        f"pseudo-labelling {ends[-1]:.0f} s, with loading",
        "audio s/s",
        {name: ends[-1] / t for name, t in times.items()},
    )


if __name__ == "__main__":
    main()
