"""`zipa finetune`."""

from pathlib import Path

import click

import zipa
from zipa.cli.common import (
    COUNT,
    EXISTING,
    OUT_FOLDER,
    device_option,
    g2p_option,
    notation_option,
    run_commands_option,
    tokens_option,
)
from zipa.errors import UNREADABLE, Status


@click.command()
@click.option("--model", default=zipa.DEFAULT_MODEL, help="A folder, a checkpoint file, or a released name.")
@tokens_option
@click.argument("source", type=EXISTING)
@click.option("--exp-dir", required=True, type=OUT_FOLDER, help="Gets the new model. The same command resumes here.")
@click.option("--tier", "tiers", multiple=True, help="The TextGrid or ELAN tier to learn from. Repeatable.")
@click.option("--language", help="The transcripts are ordinary text in this language, not IPA.")
@click.option("--ipa", is_flag=True, help="They are IPA, whatever their language or their column is called.")
@g2p_option
@notation_option
@click.option("--max-steps", type=COUNT, help="Default: enough to hear the data 30 times, or 12 for a head.")
@click.option(
    "--tune",
    type=click.Choice(["auto", "head", "all"]),
    default="auto",
    help="What learns: a small head over the frozen encoder, or all. Default: on a CPU, a head for a large model.",
)
@run_commands_option
@device_option
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
def finetune(
    model: str,
    tokens: Path | None,
    source: Path,
    exp_dir: Path,
    tiers: tuple[str, ...],
    language: str | None,
    ipa: bool,
    g2p: tuple[str, ...],
    notation: tuple[str, ...],
    max_steps: int | None,
    tune: str,
    run_commands: bool,
    device: str,
    overrides: tuple[str, ...],
) -> int:
    """Adapt a model to your own transcripts, and print its error before and after.

    SOURCE is a folder of recordings with TextGrid or ELAN files, or a table with the columns audio and ipa.
    """
    from zipa.console import log
    from zipa.corpora.base import Hints
    from zipa.g2p.choice import Converters
    from zipa.ipa.languages import UNKNOWN
    from zipa.ipa.notation import Notation
    from zipa.models.location import model_places
    from zipa.models.store import open_model
    from zipa.training import adaptation

    adaptation.check_folder(exp_dir, [source, *model_places(model), *filter(None, [tokens])])
    opened = open_model(model, tokens)
    language = language or (UNKNOWN if g2p else None)  # a user's own table needs no language
    hints = Hints(language, ipa, tiers, run_commands, (exp_dir / "data",), Notation.of(notation))
    report = adaptation.prepare_data(source, hints, Converters(g2p), exp_dir)
    log.info("%s; see %s", report.summary(), exp_dir / "data/report.json")
    settings = [*overrides, *([f"max_steps={max_steps}"] if max_steps else [])]
    if not (outcome := adaptation.adapt(opened, exp_dir, settings, device, tune)):
        return Status.STOPPED_EARLY
    before, after = outcome
    click.echo(f"{before['utterances']} held-out utterances, {before['phones']} phones")
    for name, scores in (("before", before), ("after", after)):
        click.echo(f"{name:6}  PER {scores['per']:6.2f}%  PFER {scores['pfer']:6.2f}%")
    if worse := after["per"] > before["per"]:
        log.warning("zipa: the model got worse, so keep using %s; check the transcripts, or add more", model)
    unreadable = report.dropped_items.keys() & {UNREADABLE, "unreadable annotation"}
    return Status.SOME_FAILED if worse or unreadable else Status.OK
