"""`zipa export`."""

from pathlib import Path

import click

from zipa.cli.common import OUT_FOLDER, averaging_options, model_option, tokens_option
from zipa.errors import ZipaError


@click.command()
@model_option
@tokens_option
@averaging_options
@click.option("--out", required=True, type=OUT_FOLDER)
@click.option("--format", "form", type=click.Choice(["onnx", "icefall", "zipa"]), default="onnx")
@click.option("--precision", type=click.Choice(["fp32", "int8"]), default="fp32", help="For ONNX.")
def export(
    model: str, tokens: Path | None, step: int | None, avg: int | None, out: Path, form: str, precision: str
) -> None:
    """Write a model or an average: as ONNX, as a state dict for icefall and ZIPA's code, or as a model folder."""
    from zipa.console import log
    from zipa.export import writing
    from zipa.models.location import model_places
    from zipa.models.store import export_folder, open_model

    if form != "onnx" and precision != "fp32":
        raise ZipaError("--precision int8 is for --format onnx")
    inputs = [*model_places(model), *filter(None, [tokens])]
    if step or avg:
        from zipa.training.averaging import open_average

        opened, files, description = open_average(Path(model), step, avg or 1)
        inputs += files
        log.info("exporting %s", description)
    else:
        opened = open_model(model, tokens)
    if form == "zipa":
        names = export_folder(opened, out, inputs)
    elif form == "icefall":
        names = writing.to_icefall(opened, out, inputs)
    else:
        names = writing.to_onnx(opened, out, precision, inputs)
    log.info("wrote %s in %s", ", ".join(names), out)
