"""Transcribing and scoring a prepared data set."""

from collections import Counter
from pathlib import Path
from typing import Any

from zipa.audio import SAMPLE_RATE
from zipa.console import progress_bar
from zipa.data.index import CutIndex
from zipa.data.provenance import refuse_prepared
from zipa.errors import UNREADABLE, AudioError, ZipaError, some
from zipa.files import write_json, write_text
from zipa.formats.table import table_row
from zipa.formats.transcripts import write_table
from zipa.inference.recogniser import transcribe_each
from zipa.inference.transcriber import Transcriber
from zipa.report import Report
from zipa.scoring.score import Comparison
from zipa.scoring.tables import write_recogs_and_errs


def decode(
    transcriber: Transcriber, index: CutIndex, out: Path, protocol: str = "default", keep_tones: bool = False
) -> tuple[dict[str, Any], Report]:
    """Write transcripts, scores and a report to `out`. Cuts with no label are transcribed but not scored."""
    refuse_prepared(out)
    rows = range(len(index))
    ids = [index.id(row) for row in rows]
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise ZipaError(f"{index.source}: duplicate ids: {some(repeated)}")
    out.mkdir(parents=True, exist_ok=True)
    report = Report()
    hypotheses, ranked = {}, []
    with progress_bar() as bar:
        for row, result in bar.track(
            transcribe_each([transcriber], rows, index.audio), len(rows), description="decoding"
        ):
            if isinstance(result, AudioError):
                report.drop(index.language(row), ids[row], UNREADABLE, str(result))
                continue
            report.keep(index.language(row), float(index.samples[row]) / SAMPLE_RATE)
            hypotheses[ids[row]] = result.text
            for rank, entry in enumerate([result, *result.alternatives] if result.alternatives else [], start=1):
                ranked.append(table_row(ids[row], str(rank), f"{entry.score:.4f}", entry.text))
    references = {ids[row]: label for row in rows if (label := index.reference(row))}
    report.write(out, without_reference=len(ids) - len(references))
    if not hypotheses:
        raise ZipaError(f"no audio in {index.source} could be read; see {out / 'report.json'}")

    languages = {ids[row]: index.language(row) for row in rows}
    for name, table in (("ref", references), ("hyp", hypotheses), ("languages", languages)):
        write_table(out / f"{name}.tsv", table)
    for optional in ("nbest.tsv", "scores.json", "recogs.txt", "errs.txt"):
        (out / optional).unlink(missing_ok=True)
    if ranked:
        write_text(out / "nbest.tsv", "".join(ranked))
    if not references:
        return {}, report
    scored = {name: text for name, text in hypotheses.items() if name in references}
    comparison = Comparison(references, scored, protocol, keep_tones)
    scores = comparison.scores(languages)
    write_recogs_and_errs(comparison, scores, out / "recogs.txt", out / "errs.txt")
    write_json(out / "scores.json", scores)
    return scores, report
