"""`zipa decode`."""

from pathlib import Path
from typing import Any

import click

from zipa.cli.common import COUNT, EXISTING, OUT_FOLDER, model_option, running_options, scoring_options, search_options
from zipa.errors import Status


@click.command()
@model_option
@running_options
@click.option("--data", required=True, type=EXISTING, help="A Shar folder, or a Lhotse cuts.jsonl.gz.")
@click.option("--out", required=True, type=OUT_FOLDER)
@click.option("--iter", "step", type=COUNT, help="Use an experiment's checkpoint at this step, not its final model.")
@click.option("--avg", type=COUNT, help="Average this many checkpoints, ending at --iter or at the last.")
@search_options
@scoring_options
def decode(
    model: str,
    tokens: Path | None,
    device: str,
    precision: str,
    data: Path,
    out: Path,
    step: int | None,
    avg: int | None,
    protocol: str,
    keep_tones: bool,
    **search: Any,
) -> int:
    """Transcribe a prepared data set and score the result."""
    from zipa.console import log
    from zipa.data.index import CutIndex
    from zipa.inference import decode as decoding
    from zipa.inference.engine import Engine, TorchEngine, open_engine
    from zipa.inference.recogniser import Recogniser
    from zipa.scoring.tables import score_table
    from zipa.training.experiment import Experiment

    if step or avg:
        engine: Engine = TorchEngine(Experiment(Path(model)).average(step, avg or 1), device, precision)
    else:
        engine = open_engine(model, device, precision, tokens)
    transcriber = Recogniser(engine).transcriber(**search)
    scores, report = decoding.decode(transcriber, CutIndex(data), out, protocol, keep_tones)
    if scores:
        click.echo(score_table(scores))
    else:
        log.info("%s has no labels to score against; the transcripts are in %s", data, out / "hyp.tsv")
    if report.dropped_items:
        log.warning("%s; these count as wholly deleted, and are named in %s", report.summary(), out / "report.json")
    return Status.SOME_FAILED if report.dropped_items else 0
