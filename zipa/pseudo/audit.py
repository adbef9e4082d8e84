"""Ranking a labelled corpus by how far its labels are from what the teachers hear."""

from zipa.errors import ZipaError
from zipa.formats.table import table_row
from zipa.outputs import Output
from zipa.pseudo.agreement import Transcripts
from zipa.pseudo.hypotheses import Hypothesis, Run, stored_shards
from zipa.report import Report

FILES = "audit.tsv", "report.json"
_PHONES_TAKEN_AS_RIGHT = 10
"""Added to each utterance, so that one slip in a short word does not outrank a wholly wrong sentence."""


def write_audit(output: Output, run: Run) -> Report:
    """Write `audit.tsv`, worst first, and `report.json`."""
    report = Report()
    rows: list[tuple[float, str]] = []
    for shard in stored_shards(output.folder, run):
        cuts, hypotheses, left_out = shard.labelled(run.teachers, locate=False)
        report.merge(left_out)
        labels = [Hypothesis(cut.label or cut.reference) for cut in cuts]
        pairs = [(0, teacher + 1) for teacher in range(len(hypotheses))]
        compared = Transcripts([labels, *hypotheses])
        distances = compared.disagreement(pairs, per_phone=True)
        sizes = (compared.lengths[0] + compared.lengths[1:].mean(0)) / 2
        evidence = distances * sizes / (sizes + _PHONES_TAKEN_AS_RIGHT)
        for row, (cut, label, voted) in enumerate(zip(cuts, labels, Transcripts(hypotheses).voted(), strict=True)):
            if label.text:
                report.keep(cut.language, cut.seconds)
                cells = f"{distances[row]:.4f}", label.text, voted, f"{evidence[row]:.4f}"
                rows.append((-evidence[row], table_row(cut.id, cut.language, *cells)))
            else:
                report.drop(cut.language, cut.id, "no label")
    if not rows:
        raise ZipaError(f"there are no labels to audit: {report.summary()}")
    with output.replacing(*FILES) as draft, (draft / "audit.tsv").open("w", encoding="utf-8") as file:
        report.write(draft, teachers=run.teachers)
        file.write(table_row("id", "language", "distance", "label", "heard", "evidence"))
        file.writelines(line for _, line in sorted(rows))
    return report
