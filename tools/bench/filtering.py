"""Filtering synthetic hypotheses of four teachers, of 100 phones each, with the whole `zipa filter` command."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from zipa.data.cuts import Cut
from zipa.data.pointers import Excerpt, Layout, Pointer
from zipa.files import Place
from zipa.outputs import Output
from zipa.pseudo.filtering import COMMAND
from zipa.pseudo.hypotheses import Hypothesis, Listing, Run, ShardEntry, StoredShard, Teacher, write_run
from zipa.report import Report
from zipa.scoring.protocols import normalised_phones
from zipa.threads import available_cores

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
    counts = [np.diff(normalised_phones(own).bounds).tolist() for own in texts]
    hypotheses = [
        [Hypothesis(text, random.integers(100, 256, n, np.uint8).tobytes()) for text, n in zip(*own, strict=True)]
        for own in zip(texts, counts, strict=True)
    ]
    for number in range(shards):
        stored = StoredShard(folder / str(number))
        names = [f"{number}-{row}" for row in range(PER_SHARD)]
        audio = (Excerpt(Pointer(f"{n}.wav", digest=16 * "0"), Layout(n, 16_000, 160_000), 0.0, 10.0) for n in names)
        cuts = [Cut(name, excerpt, language=f"l{number}") for name, excerpt in zip(names, audio, strict=True)]
        stored.write_listing(Listing(cuts, names, Report()))
        for teacher, own in zip(teachers, hypotheses, strict=True):
            stored.add(teacher, dict(zip(names, own, strict=True)))
    entries = [ShardEntry(str(number), Place("pool", "/pool"), "") for number in range(shards)]
    write_run(Output(folder, COMMAND), Run(teachers, [], Place.of(folder, folder), [*entries]))


@click.command()
@click.option("--utterances", default=1_000_000)
def main(utterances: int) -> None:
    with TemporaryDirectory() as folder:
        write_hypotheses(Path(folder), utterances // PER_SHARD)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "zipa", "filter", folder], check=True)
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        processes = available_cores() + 1
        print(f"{time.perf_counter() - start:.1f} s; the largest of {processes} processes took {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
