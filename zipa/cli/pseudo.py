"""`zipa pseudo-label`, `filter` and `audit`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from zipa.cli.common import COUNT, EXISTING, OUT_FOLDER, method_option, precision_option, run_commands_option, together
from zipa.errors import UNREADABLE, Status, ZipaError

if TYPE_CHECKING:
    from zipa.outputs import Output
    from zipa.pseudo.hypotheses import Run

_teacher_options = together(
    click.option("--teacher", "teachers", multiple=True, required=True, help="A model. Repeatable."),
    click.option("--data", multiple=True, required=True, type=EXISTING, help="The speech. Repeatable."),
    click.option("--out", required=True, type=OUT_FOLDER),
    click.option("--store", type=OUT_FOLDER, help="Where hypotheses are kept. Default: OUT/hypotheses."),
    click.option("--job", default="1/1", metavar="I/N", help="Do only the Ith of N shares, counted from 1."),
    click.option("--cutting", type=click.Choice(["pauses", "random"]), default="pauses", help="For long recordings."),
    method_option,
    click.option("--device", default="auto", help="auto for all GPUs, cpu, or a list such as cuda:0,cuda:2."),
    precision_option,
    run_commands_option,
)
_rule_options = together(
    click.option("--keep", type=click.FloatRange(0, 100, min_open=True), default=80.0, help="The percentile to keep."),
    click.option("--per-phone/--total", default=True, help="Whether a distance is divided by the length."),
    click.option(
        "--per-language/--overall",
        default=None,
        help="Whether each language has its own threshold. It has, unless --total.",
    ),
    click.option("--label-from", type=COUNT, help="Take this teacher's label, counted from 1. Default: a vote."),
    click.option("--paper-filters", is_flag=True, help="Also apply ZIPA's limits on the length of cuts and labels."),
)
_RULE = ("keep", "per_phone", "per_language", "label_from", "paper_filters")


@click.command("pseudo-label")
@_teacher_options
@_rule_options
@click.option("--no-filter", is_flag=True, help="Only store the hypotheses, for zipa filter.")
def pseudo_label(out: Path, no_filter: bool, **options: Any) -> int:
    """Label speech with teachers, and keep the labels on which they agree. If interrupted, run it again.

    DATA is Lhotse cuts, a folder of recordings, VoxLingua107 (zips or WebDataset) or MMS ulab v2 (Parquet).
    """
    from zipa.outputs import Output
    from zipa.pseudo.filtering import COMMAND, FILES

    rule = {name: options.pop(name) for name in _RULE}
    if (rule["label_from"] or 0) > len(options["teachers"]):
        raise ZipaError(f"there is no teacher {rule['label_from']}: --teacher names {len(options['teachers'])}")
    is_labelled = _label(Output(out, COMMAND, waits=True), FILES, **options)
    return _filter(out, rule) if is_labelled and not no_filter else Status.OK


@click.command("filter")
@click.argument("folder", type=EXISTING)
@_rule_options
def filter_labels(folder: Path, **rule: Any) -> int:
    """Choose again among the labels in FOLDER, without running any teacher.

    ZIPA's rule is --total --label-from 1 --paper-filters.
    """
    return _filter(folder, rule)


@click.command()
@_teacher_options
def audit(out: Path, **options: Any) -> int:
    """Rank a labelled corpus by how far its labels are from what the teachers hear, in OUT/audit.tsv."""
    from zipa.console import log
    from zipa.outputs import Output
    from zipa.pseudo.audit import FILES, write_audit

    output = Output(out, "audit", waits=True)
    if (run := _label(output, FILES, **options)) is None:
        return Status.OK
    report = write_audit(output, run)
    log.info("ranked %d utterances in %s", report.total().kept, out / "audit.tsv")
    return Status.SOME_FAILED if UNREADABLE in report.dropped_items else Status.OK


def _label(
    output: "Output",
    later: Sequence[str],
    teachers: tuple[str, ...],
    data: tuple[Path, ...],
    store: Path | None,
    job: str,
    cutting: str,
    method: str | None,
    device: str,
    precision: str,
    run_commands: bool,
) -> "Run | None":
    """Do this job's share. Returns the run once all jobs have done theirs."""
    if not (share := re.fullmatch(r"(\d+)/(\d+)", job)) or not 1 <= int(share[1]) <= int(share[2]):
        raise ZipaError(f"--job takes I/N with I from 1 to N, not '{job}'")

    from zipa.console import log
    from zipa.pseudo.hypotheses import unfinished
    from zipa.pseudo.teachers import Ensemble, Job, PoolOptions, label_pool, local_devices

    ensemble, pool = Ensemble(teachers, precision, method), PoolOptions(data, cutting, run_commands)
    store = store or output.folder / "hypotheses"
    run = label_pool(ensemble, pool, output, later, store, Job(int(share[1]), int(share[2])), local_devices(device))
    if waiting := unfinished(output.folder, run):
        log.info("%d shards are left to the other jobs", waiting)
    return None if waiting else run


def _filter(folder: Path, rule: dict[str, Any]) -> int:
    from zipa.console import log
    from zipa.pseudo import filtering
    from zipa.threads import available_cores

    if rule["per_language"] is None:
        rule["per_language"] = rule["per_phone"]  # --total is ZIPA's rule, which has one threshold
    report, rates = filtering.filter_labels(folder, filtering.Rule(**rule), available_cores())
    log.info("%s; see %s", report.summary(), folder / "report.html")
    for name, rate in rates.items():
        log.info("PER of the %s labels, against the pool's own transcripts: %.1f%%", name.removesuffix("_per"), rate)
    return Status.SOME_FAILED if UNREADABLE in report.dropped_items else Status.OK
