"""`zipa export`."""

from pathlib import Path

import click

from zipa.cli.common import OUT_FOLDER, model_option, tokens_option
from zipa.errors import ZipaError


@click.command()
@model_option
@tokens_option
@click.option("--out", required=True, type=OUT_FOLDER)
@click.option("--format", "form", type=click.Choice(["onnx", "icefall"]), default="onnx")
@click.option("--precision", type=click.Choice(["fp32", "int8"]), default="fp32", help="For ONNX.")
def export(model: str, tokens: Path | None, out: Path, form: str, precision: str) -> None:
    """Write a model for other programs: as ONNX, or as a state dict for icefall and ZIPA's code."""
    from zipa.console import log
    from zipa.inference import export as exporting
    from zipa.models.store import model_places, open_model

    if form == "icefall" and precision != "fp32":
        raise ZipaError("--precision int8 is for --format onnx")
    opened = open_model(model, tokens)
    inputs = [*model_places(model), *filter(None, [tokens])]
    if form == "icefall":
        names = exporting.to_icefall(opened, out, inputs)
    else:
        names = exporting.to_onnx(opened, out, precision, inputs)
    log.info("wrote %s in %s", ", ".join(names), out)
