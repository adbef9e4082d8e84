"""`zipa decode`."""

from pathlib import Path
from typing import Any

import click

from zipa.cli.common import (
    COUNT,
    EXISTING,
    OUT_FOLDER,
    model_option,
    run_commands_option,
    running_options,
    scoring_options,
    search_options,
)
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
@run_commands_option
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
    run_commands: bool,
    **search: Any,
) -> int:
    """Transcribe a prepared data set and score the result."""
    from zipa.console import log
    from zipa.data.index import CutIndex
    from zipa.inference import decode as decoding
    from zipa.inference.engine import Engine, TorchEngine, open_engine
    from zipa.inference.recogniser import Recogniser
    from zipa.models.store import average_models, model_places, weights_file
    from zipa.outputs import Output
    from zipa.scoring.tables import score_table
    from zipa.training.experiment import Experiment

    output = Output(out, "decode", [*model_places(model), *filter(None, [tokens, search["inventory"]])])
    output.check(*decoding.FILES)
    if step or avg:
        checkpoints = Experiment(Path(model)).checkpoints_up_to(step, avg or 1)
        weights = [checkpoint / "model.safetensors" for checkpoint in checkpoints]
        engine: Engine = TorchEngine(average_models(checkpoints), device, precision)
    else:
        weights = list(filter(None, [weights_file(model)]))
        engine = open_engine(model, device, precision, tokens)
    transcriber = Recogniser(engine).transcriber(**search)
    settings = search | {"precision": precision, "inventory": search["inventory"] and str(search["inventory"])}
    index = CutIndex(data, run_commands)
    scores, report = decoding.decode(transcriber, index, output, protocol, keep_tones, weights, settings)
    if scores:
        click.echo(score_table(scores))
    else:
        log.info("%s has no labels to score against; the transcripts are in %s", data, out / "hyp.tsv")
    if report.dropped_items:
        log.warning("%s; unreadable audio counts as wholly deleted; see %s", report.summary(), out / "report.json")
    return Status.SOME_FAILED if report.dropped_items else 0
