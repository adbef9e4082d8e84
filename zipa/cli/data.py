"""`zipa download`, `fetch`, `combine`, `tokens` and `report`."""

import re
from pathlib import Path

import click

from zipa.cli.common import COUNT, EXISTING, OUT_FOLDER
from zipa.errors import UNREADABLE, Status, ZipaError

_DATASETS = {
    "ipapack-corrections": "sejongwang/ipapack_plus_clean",
    "voxlingua107": "TalTechNLP/voxlingua107_wds",
    "mms": "espnet/mms_ulab_v2@621586386973799a1891e76bc99c55e5e7c3a29a",  # later revisions have less
}


@click.command()
@click.argument("dataset")
@click.option("--out", required=True, type=OUT_FOLDER)
@click.option("--subset", "subsets", multiple=True, help="Of ipapack, such as librispeech, mls or doreco. Repeatable.")
@click.option("--split", "roles", multiple=True, type=click.Choice(["train", "dev", "test"]), help="Of ipapack.")
@click.option("--dry-run", is_flag=True, help="Only state the size.")
def download(dataset: str, out: Path, subsets: tuple[str, ...], roles: tuple[str, ...], dry_run: bool) -> None:
    """Download a dataset from the Hugging Face hub. If interrupted, the same command carries on.

    DATASET is ipapack, ipapack-corrections, voxlingua107, mms, or any OWNER/NAME[@REVISION].
    """
    from zipa import hub
    from zipa.corpora.ipapack import layout

    if dataset == "ipapack":
        files = [file for name in layout.REPOSITORIES for file in hub.list_dataset(name) if file.path.parent.name]
        chosen = layout.choose({file.path.parent for file in files}, subsets, roles)
        files = list({file.path: file for file in files if file.path.parent in chosen}.values())
    elif subsets or roles:
        raise ZipaError("--subset and --split are for ipapack")
    else:
        files = hub.list_dataset(*_DATASETS.get(dataset, dataset).split("@", 1))
    if not files:
        raise ZipaError(f"{dataset} has no such files")
    hub.download(files, out, dry_run)


@click.command()
@click.argument("models", nargs=-1)
@click.option("--config", "configs", multiple=True, help="Fetch the encoder that these settings name. Repeatable.")
def fetch(models: tuple[str, ...], configs: tuple[str, ...]) -> None:
    """Put released models and pretrained encoders in the hub's cache, for machines with no network."""
    from zipa.training.fetching import fetch_models

    if not (models or configs):
        raise ZipaError("name a model, such as zipa-cr-large, or a --config")
    fetch_models(models, configs)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=EXISTING)
@click.option("--out", required=True, type=OUT_FOLDER)
@click.option("--dev-from", multiple=True, help="Validate only on the folder of this name. Repeatable.")
@click.option("--test-from", multiple=True, help="Put the test split of the folder of this name in test. Repeatable.")
@click.option(
    "--weight",
    "weights",
    multiple=True,
    metavar="NAME=TIMES",
    help="Each epoch has the training cuts of the folder of this name so many times, such as 3 or 0.5. Repeatable.",
)
def combine(
    folders: tuple[Path, ...],
    out: Path,
    dev_from: tuple[str, ...],
    test_from: tuple[str, ...],
    weights: tuple[str, ...],
) -> int:
    """Pool prepared corpora without copying audio. Training and dev splits merge; others become <folder>-<split>."""
    from zipa.console import log
    from zipa.corpora import combine as combination
    from zipa.report import read_report
    from zipa.threads import available_cores

    report = combination.combine(folders, out, dev_from, dict(map(_weight, weights)), available_cores(), test_from)
    log.info("%s", report.summary())
    known = sum(read_report(folder).total().dropped.get(UNREADABLE, 0) for folder in folders)
    return Status.SOME_FAILED if report.total().dropped.get(UNREADABLE, 0) > known else Status.OK


def _weight(text: str) -> tuple[str, float]:
    name, _, times = text.rpartition("=")
    if not (name and re.fullmatch(r"\d+\.?\d*|\.\d+", times)):
        raise ZipaError(f"--weight takes a folder's name and a number, such as field=3, not '{text}'")
    return Path(name).name, float(times)


@click.command()
@click.argument("folder", type=EXISTING)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Default: FOLDER/report.html.")
def report(folder: Path, out: Path | None) -> None:
    """Describe a prepared corpus in one HTML file: hours, phones, lengths, and what was dropped."""
    from zipa.console import log
    from zipa.corpora.overview import write_overview

    write_overview(folder, out := out or folder / "report.html")
    log.info("wrote %s", out)


@click.command()
@click.argument("kind", type=click.Choice(["zipa", "phones", "unigram"]))
@click.option("--data", required=True, type=EXISTING, help="The training cuts.")
@click.option("--out", required=True, type=OUT_FOLDER, help="Gets tokens.txt and report.json.")
@click.option("--size", type=COUNT, default=127, help="The most tokens, for unigram.")
def tokens(kind: str, data: Path, out: Path, size: int) -> None:
    """Make a token list: ZIPA's 127, whole phones, or SentencePiece units."""
    from zipa.console import log
    from zipa.data.token_lists import write_token_list

    token_list, report = write_token_list(kind, data, out, size)
    log.info("%d tokens; %s", len(token_list), report.summary())
