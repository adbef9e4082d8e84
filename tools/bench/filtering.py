"""Filtering synthetic hypotheses of four teachers, of 100 phones each, with the whole `zipa filter` command."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from zipa.data.pointers import Pointer, pointing_cut
from zipa.data.shar import shard_paths, write_manifest
from zipa.processes import available_cores
from zipa.pseudo.store import Run, StoredShard, Teacher, write_run

PHONES = np.array("p t k b d ɡ m n ŋ s ʃ z f v l r j w a e i o u ə ɛ ɔ pʰ tʰ kʷ aː ẽ n̩".split(), object)
PER_SHARD = 20_000


def write_hypotheses(folder: Path, shards: int) -> None:
    """Each teacher differs from the truth in a tenth of its phones. All shards hold the same texts."""
    random = np.random.default_rng(0)
    teachers = [Teacher(f"teacher {n}", str(n), []) for n in range(4)]
    said = random.choice(PHONES, (PER_SHARD, 100))
    slips = np.concatenate([PHONES, [""] * 10, PHONES[:10] + "ə"])
    heard = [np.where(random.random(said.shape) < 0.1, random.choice(slips, said.shape), said) for _ in teachers]
    texts = [list(map("".join, phones)) for phones in heard]
    for number in range(shards):
        (shard := folder / str(number)).mkdir()
        names = [f"{number}-{row}" for row in range(PER_SHARD)]
        cuts = (pointing_cut(n, Pointer(f"/pool/{n}.wav"), 0, 160_000, 160_000, f"l{number}") for n in names)
        write_manifest(shard_paths(shard, 0)[0], cuts)
        for teacher, own in zip(teachers, texts, strict=True):
            StoredShard(shard).add(teacher, dict(zip(names, own, strict=True)))
    write_run(folder, Run(teachers, [], ".", list(map(str, range(shards)))))


@click.command()
@click.option("--utterances", default=1_000_000)
def main(utterances: int) -> None:
    with TemporaryDirectory() as folder:
        write_hypotheses(Path(folder), utterances // PER_SHARD)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "zipa", "filter", folder], check=True)
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        processes = available_cores() + 1
        print(f"{time.perf_counter() - start:.0f} s; the largest of {processes} processes took {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
