"""`zipa synthesise`."""

from pathlib import Path

import click

from zipa.cli.common import OUT_FOLDER


@click.command()
@click.option("--out", required=True, type=OUT_FOLDER, help="Gets audio/ and words.tsv.")
@click.option(
    "--minutes", type=click.FloatRange(0, 100_000, min_open=True), default=90, help="How much speech to make."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same speech.")
def synthesise(out: Path, minutes: float, seed: int) -> None:
    """Have espeak-ng speak made-up words with phones from all over the world, for `zipa prepare synthetic`."""
    from zipa.console import log
    from zipa.corpora.sources.synthetic.folder import write_synthetic
    from zipa.outputs import Output

    cuts = write_synthetic(Output(out, "synthesise"), minutes, seed)
    log.info("wrote %d recordings to %s", cuts, out)
