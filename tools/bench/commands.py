"""Whole commands, from start to exit: help, one short clip with a cached model, and an hour of audio."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import soundfile
from material import joined, stand_in

from zipa import DEFAULT_MODEL
from zipa.audio import SAMPLE_RATE
from zipa.export.writing import to_icefall
from zipa.models.released import RELEASES

# A process forked from this one would count its parent's memory as its own.
_MEASURED = """import atexit, re, sys
atexit.register(lambda: print(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0], file=sys.stderr))
from zipa.cli import main; main()"""


def timed(title: str, *arguments: object, rounds: int = 1) -> str:
    """Print the median time and the peak memory, and return the output."""
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-P", "-c", _MEASURED, *map(str, arguments)], capture_output=True, text=True
        )
        seconds.append(time.perf_counter() - start)
        if done.returncode > 1:
            sys.exit(done.stderr)
    print(f"{title}: {statistics.median(seconds):.2f} s, peak {int(done.stderr.split()[-1]) / 1e6:.2f} GB", flush=True)
    return done.stdout


@click.command()
@click.option("--data", type=Path, help="Prepared speech. Default: noise.")
@click.option("--minutes", default=60.0)
def main(data: Path | None, minutes: float) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(HF_HUB_CACHE=name, HF_HUB_OFFLINE="1")
        cached, commit = folder / f"models/{RELEASES[DEFAULT_MODEL].repository}".replace("/", "--"), "0" * 40
        to_icefall(stand_in("cr-ctc-small", joined(data, 5)), cached / "snapshots" / commit)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text(commit)
        soundfile.write(short := folder / "short.wav", joined(data, 2), SAMPLE_RATE)

        timed("zipa --help", "--help", rounds=5)
        timed("zipa transcribe, 2 s", "transcribe", short, rounds=5)
        if minutes:
            soundfile.write(long := folder / "long.flac", joined(data, 60 * minutes), SAMPLE_RATE)
            table = timed(f"zipa transcribe, {minutes:g} min", "transcribe", "--times", long)
            (folder / "long.txt").write_text(" ".join(row.split("\t")[3] for row in table.splitlines()[1:]))
            timed(f"zipa align, {len(table.splitlines()) - 1} phones", "align", long, folder / "long.txt")


if __name__ == "__main__":
    main()
