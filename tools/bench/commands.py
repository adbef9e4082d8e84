"""Whole commands, from start to exit: help, one short clip with a cached model, and an hour of audio."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import soundfile
from material import joined, stand_in
from timing import race

import zipa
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


def time_repeated_alignment(model: Path, audio: Path) -> None:
    align = zipa.load(model).align
    calls = {
        "IPA": partial(align, audio, "pliz tɹaɪ əɡɛn"),
        "English": partial(align, audio, "Please try again", "English"),
    }
    for kind, seconds in race(calls, rounds=15).items():
        print(f"model.align again, 2 s, {kind}: {seconds:.3f} s")


@click.command()
@click.option("--config", "preset", default="cr-ctc-small")
@click.option("--data", type=Path, help="Prepared speech. Default: noise.")
@click.option("--minutes", default=60.0)
def main(preset: str, data: Path | None, minutes: float) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(HF_HUB_CACHE=name, HF_HUB_OFFLINE="1", ZIPA_CACHE=name)
        cached, commit = folder / f"models/{RELEASES[DEFAULT_MODEL].repository}".replace("/", "--"), "0" * 40
        to_icefall(stand_in(preset, joined(data, 5)), cached / "snapshots" / commit)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text(commit)
        soundfile.write(short := folder / "short.wav", joined(data, 2), SAMPLE_RATE)

        timed("zipa --help", "--help", rounds=5)
        for precision in ("fp32", "int8"):
            timed(f"zipa transcribe, 2 s, {precision}, first use", "transcribe", "--precision", precision, short)
            timed(f"zipa transcribe, 2 s, {precision}", "transcribe", "--precision", precision, short, rounds=5)
        time_repeated_alignment(cached / "snapshots" / commit, short)
        if minutes:
            soundfile.write(long := folder / "long.flac", joined(data, 60 * minutes), SAMPLE_RATE)
            table = timed(f"zipa transcribe, {minutes:g} min", "transcribe", "--times", long)
            (folder / "long.txt").write_text(" ".join(row.split("\t")[3] for row in table.splitlines()[1:]))
            timed(f"zipa align, {len(table.splitlines()) - 1} phones", "align", long, folder / "long.txt")


if __name__ == "__main__":
    main()
