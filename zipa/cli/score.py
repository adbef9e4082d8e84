"""`zipa score`, `results` and `analyse`."""

import gc
from pathlib import Path
from typing import Any

import click

from zipa.cli.common import EXISTING, FILE, OUT_FOLDER, notation_option, scoring_options
from zipa.errors import Status, ZipaError, some


@click.command()
@click.argument("ref", type=FILE)
@click.argument("hyp", type=FILE)
@click.option("--languages", type=FILE, help="Lines of id and language, for a score for each language.")
@scoring_options
@notation_option
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def score(
    ref: Path,
    hyp: Path,
    languages: Path | None,
    protocol: str,
    keep_tones: bool,
    notation: tuple[str, ...],
    as_json: bool,
) -> int:
    """Compare two files whose lines are an id, then IPA."""
    from zipa.console import log
    from zipa.files import to_json
    from zipa.formats.transcripts import LANGUAGE_HEADING, read_table
    from zipa.ipa.notation import Notation, change_lines
    from zipa.scoring.matching import under_reference_ids
    from zipa.scoring.score import Comparison
    from zipa.scoring.tables import score_table

    gc.disable()  # it would search millions of new cells and edits for cycles, which takes a tenth of the time
    click.get_current_context().call_on_close(gc.enable)
    references = read_table(ref)
    hypotheses = under_reference_ids(read_table(hyp), references)
    comparison = Comparison(references, hypotheses, protocol, keep_tones, Notation.of(notation))
    if len(comparison.missing) == len(comparison.ids):
        raise ZipaError(f"{hyp} has none of the ids in {ref}, such as {some(comparison.missing, 3)}")
    scores = comparison.scores(read_table(languages, LANGUAGE_HEADING) if languages else None)
    click.echo(to_json(scores) if as_json else score_table(scores) + "\n", nl=False)
    for line in change_lines(scores["rewritten"], "normalised before scoring"):
        log.warning("%s", line)
    notes = {
        "not IPA, scored as phones" if protocol == "default" else "unknown to PanPhon, skipped": [
            f"{symbol} ×{count}" for symbol, count in scores["unknown_symbols"].items()
        ],
        f"missing from {hyp}, scored as empty": comparison.missing,
        f"missing from {ref}, not scored": comparison.unexpected,
    }
    for heading, entries in notes.items():
        if entries:
            log.warning("%s: %s", heading, some(entries))
    return Status.SOME_FAILED if comparison.missing or comparison.unexpected else 0


@click.command()
@click.argument("folder", type=EXISTING)
@click.option("--papers", is_flag=True, help="Print the tables of ZIPA and PRiSM instead, beside their published rows.")
def results(folder: Path, papers: bool) -> int:
    """Print every FOLDER/<model>/decode/<test set>/scores.json, and gather them in FOLDER/results.json.

    Scores whose model or data has changed since are left out, and named.
    """
    from zipa.console import log
    from zipa.scoring.papers import paper_tables
    from zipa.scoring.results import gather_results
    from zipa.scoring.tables import score_table

    found, stale = gather_results(folder)
    for decode, reason in stale.items():
        log.warning("zipa: %s is stale, and left out: %s; decode again", decode, reason)
    if papers:
        decodes: dict[str, dict[str, Path]] = {}
        for model, test_set in ((entry["model"], entry["test_set"]) for entry in found):
            decodes.setdefault(model, {})[test_set] = folder / model / "decode" / test_set
        click.echo(paper_tables(decodes))
    else:
        click.echo("\n\n".join(f"{entry['model']} on {entry['test_set']}\n{score_table(entry)}" for entry in found))
    return Status.SOME_FAILED if stale else Status.OK


@click.command()
@click.argument("folder", type=EXISTING)
@click.option("--against", type=EXISTING, help="Another system's decode of the same set, to compare with.")
@click.option("--groups", type=FILE, help="A table with a column id or language, and others, such as accent.")
@click.option("--out", type=OUT_FOLDER, help="Default: FOLDER/analysis.")
@scoring_options
def analyse(folder: Path, out: Path | None, **options: Any) -> None:
    """Break down the errors of a decode. FOLDER has ref.tsv and hyp.tsv."""
    from zipa.console import log
    from zipa.scoring import analysis
    from zipa.scoring.tables import aligned_table

    tables = analysis.analyse(folder, out := out or folder / "analysis", **options)
    click.echo("\n\n".join(aligned_table(analysis.printable(table)) for table in tables.values()))
    log.info("see %s", out / "analysis.html")
