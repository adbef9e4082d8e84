"""The whole `zipa score` command on strings of 100 phones, beside PanPhon's feature edit distance alone."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np
from panphon.distance import Distance
from timing import Work, race, show

from zipa.formats.transcripts import write_table

PHONES = np.array("p t k b d ɡ m n ŋ s ʃ z f v l r j w a e i o u ə ɛ ɔ pʰ tʰ kʷ aː ẽ n̩".split(), object)
PEER_PAIRS = 40


@click.command()
@click.option("--pairs", default=200_000)
@click.option("--rounds", default=1)
def main(pairs: int, rounds: int) -> None:
    random = np.random.default_rng(0)
    said, others = random.choice(PHONES, (2, pairs, 100))
    sides = [list(map("".join, side)) for side in (said, np.where(random.random(said.shape) < 0.2, others, said))]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / name for name in ("ref.tsv", "hyp.tsv")]
        for file, side in zip(files, sides, strict=True):
            write_table(file, {str(i): text for i, text in enumerate(side)})
        run = partial(subprocess.run, check=True, capture_output=True)
        rivals: dict[str, Work] = {
            f"zipa, protocol {name}": partial(run, [sys.executable, "-m", "zipa", "score", *files, "--protocol", name])
            for name in ("default", "zipa", "prism")
        }
        distance = Distance().feature_edit_distance
        rivals["PanPhon"] = lambda: list(map(distance, *(side[:PEER_PAIRS] for side in sides)))
        times = race(rivals, rounds, warm_up=0)
    rates = {name: (PEER_PAIRS if name == "PanPhon" else pairs) / seconds for name, seconds in times.items()}
    show(f"scoring {pairs:,} pairs", "pairs/s", rates)


if __name__ == "__main__":
    main()
