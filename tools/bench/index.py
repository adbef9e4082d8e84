"""Indexing a synthetic manifest, and resuming near the start and near the end of an epoch."""

import gzip
import os
import resource
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from timing import race

from zipa.audio import SAMPLE_RATE
from zipa.data.index import CutIndex
from zipa.data.plan import Cursor, Plan

_CUT = (
    '{"id": "cut-%(n)d", "start": 0, "duration": %(s).2f, "channel": 0, "type": "MonoCut", "supervisions": [{"id": '
    '"cut-%(n)d", "recording_id": "r%(n)d", "start": 0, "duration": %(s).2f, "text": "%(text)s", "language": '
    '"l%(language)d"}], "recording": {"id": "r%(n)d", "sampling_rate": 16000, "num_samples": 16000, "duration": '
    '%(s).2f, "sources": [{"type": "file", "channels": [0], "source": "/corpus/%(n)d.flac"}]}}\n'
)


@click.command()
@click.option("--cuts", default=1_000_000)
def main(cuts: int) -> None:
    with TemporaryDirectory() as folder:
        os.environ["ZIPA_CACHE"] = folder
        manifest = Path(folder) / "cuts.jsonl.gz"
        with gzip.open(manifest, "wt", compresslevel=1, encoding="utf-8") as file:
            for n in range(cuts):
                file.write(_CUT % {"n": n, "s": 1 + n * 7919 % 1300 / 100, "text": "ʃətʰa" * 16, "language": n % 88})
        start = time.perf_counter()
        index = CutIndex(manifest)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"indexed {len(index):,} cuts in {time.perf_counter() - start:.1f} s, in {megabytes:.0f} MB at most")

        plan = Plan(np.arange(cuts), index.samples, index.language_ids, 500 * SAMPLE_RATE, seed=0)
        batches = len(plan.epoch(0, 1)[1])

        def resume(share: float) -> None:
            next(plan.steps(Cursor(0, int(share * batches), 1), 1, 1))

        for name, seconds in race({f"{s:.0%}": partial(resume, s) for s in (0.01, 0.95)}, rounds=3).items():
            print(f"first batch after resuming at {name}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
