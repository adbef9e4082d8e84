"""`zipa transcribe`."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import click

from zipa.cli.common import model_options, search_options
from zipa.errors import Status


@click.command()
@model_options
@click.argument("audio", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["tsv", "json"]),
    default="tsv",
    help="tsv: path and IPA, a line for each hypothesis. json: a line for each file, with times and confidences.",
)
@search_options
def transcribe(
    model: str, tokens: Path | None, device: str, precision: str, audio: tuple[Path, ...], form: str, **search: Any
) -> int:
    """Print the IPA of audio files."""
    import zipa
    from zipa.audio.read import read_audio
    from zipa.console import log
    from zipa.errors import AudioError
    from zipa.formats.table import table_row
    from zipa.inference.recogniser import transcribe_each
    from zipa.models.device import keep_freed_memory

    keep_freed_memory()
    transcriber = zipa.load(model, device, precision, tokens).transcriber(**search)
    status = 0
    for path, result in transcribe_each(transcriber, audio, read_audio):
        if isinstance(result, AudioError):
            log.warning("zipa: %s", result)
            status = Status.SOME_FAILED
        elif form == "json":
            click.echo(json.dumps({"path": str(path), **dataclasses.asdict(result)}, ensure_ascii=False))
        else:
            click.echo("".join(table_row(str(path), r.text) for r in (result, *result.alternatives)), nl=False)
    return status
