"""Indexing synthetic cuts, and resuming near the start and near the end of an epoch."""

import gzip
import io
import os
import resource
import tarfile
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from timing import race

from zipa.audio import SAMPLE_RATE
from zipa.data.index import CutIndex
from zipa.data.sampler import Cursor, Sampler

_CUT = (
    '{"id": "cut-%(n)d", "start": 0, "duration": %(s).2f, "channel": 0, "type": "MonoCut", "supervisions": [{"id": '
    '"cut-%(n)d", "recording_id": "r%(n)d", "start": 0, "duration": %(s).2f, "text": "%(text)s", "language": '
    '"l%(language)d"}], "recording": {"id": "r%(n)d", "sampling_rate": 16000, "num_samples": 16000, "duration": '
    '%(s).2f, "sources": [{"type": "file", "channels": [0], "source": "/corpus/%(n)d.flac"}]}}\n'
)
_PER_SHARD = 20_000


def write_manifest(path: Path, cuts: int, in_shar: bool) -> Path:
    template = _CUT.replace('"file"', '"shar"') if in_shar else _CUT
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8") as file:
        for n in range(cuts):
            file.write(template % {"n": n, "s": 1 + n * 7919 % 1300 / 100, "text": "ʃətʰa" * 16, "language": n % 88})
    return path


def write_shar(folder: Path, shards: int) -> Path:
    """Every shard is a link to one, whose members have only the header of FLAC."""
    manifest = write_manifest(folder / "cuts.jsonl.gz", _PER_SHARD, in_shar=True)
    with tarfile.open(folder / "recording.tar", "w") as archive:
        for n in range(_PER_SHARD):
            for suffix, data in (("flac", (b"fLaC" + b"%38d" % n).ljust(10_000)), ("json", b"{}".ljust(170))):
                member = tarfile.TarInfo(f"cut-{n}.{suffix}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    (shar := folder / "shar").mkdir()
    for number in range(shards):
        (shar / f"cuts.{number:06d}.jsonl.gz").symlink_to(manifest)
        (shar / f"recording.{number:06d}.tar").symlink_to(folder / "recording.tar")
    return shar


@click.command()
@click.option("--cuts", default=1_000_000)
@click.option("--shar", is_flag=True, help="Index Shar, whose archives have to be walked, not one manifest.")
def main(cuts: int, shar: bool) -> None:
    with TemporaryDirectory() as name:
        os.environ["ZIPA_CACHE"], folder = name, Path(name)
        source = (
            write_shar(folder, cuts // _PER_SHARD) if shar else write_manifest(folder / "cuts.jsonl.gz", cuts, False)
        )
        start = time.perf_counter()
        index = CutIndex(source)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"indexed {len(index):,} cuts in {time.perf_counter() - start:.1f} s, in {megabytes:.0f} MB at most")
        start = time.perf_counter()
        CutIndex(source)
        print(f"opened again in {time.perf_counter() - start:.2f} s")

        sampler = Sampler(np.arange(cuts), index.samples, index.language_ids, 500 * SAMPLE_RATE, seed=0)
        batches = len(sampler.epoch(0).spans)

        def resume(share: float) -> None:
            next(sampler.steps(Cursor(0, int(share * batches))))

        for name, seconds in race({f"{s:.0%}": partial(resume, s) for s in (0.01, 0.95)}, rounds=3).items():
            print(f"first batch after resuming at {name}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
