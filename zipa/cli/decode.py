"""`zipa decode`."""

from pathlib import Path
from typing import Any

import click

from zipa.cli.common import (
    EXISTING,
    OUT_FOLDER,
    averaging_options,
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
@averaging_options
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
    from zipa.backends.base import Backend
    from zipa.console import log
    from zipa.data.index import CutIndex
    from zipa.inference import decode as decoding
    from zipa.inference.loading import open_backend
    from zipa.inference.recogniser import decode_options
    from zipa.inference.transcriber import Transcriber
    from zipa.models.location import model_places, weights_file
    from zipa.outputs import Output
    from zipa.scoring.tables import score_table

    output = Output(out, "decode", [*model_places(model), *filter(None, [tokens, search["inventory"]])])
    output.check(*decoding.FILES)
    options = decode_options(**search)
    if step or avg:
        from zipa.backends.pytorch import TorchBackend
        from zipa.training.averaging import open_average

        average = open_average(Path(model), step, avg or 1)
        weights = average.files
        backend: Backend = TorchBackend(average.model, device, precision)
    else:
        weights = list(filter(None, [weights_file(model)]))
        backend = open_backend(model, device, precision, tokens)
    transcriber = Transcriber(backend, options)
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
