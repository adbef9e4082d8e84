"""Ranking a labelled corpus by how far its labels are from what the teachers hear."""

from pathlib import Path

from zipa.data.shar import why_dropped
from zipa.errors import ZipaError
from zipa.files import staged
from zipa.formats.table import table_row
from zipa.ipa.languages import language_code
from zipa.pseudo import store
from zipa.pseudo.agreement import Transcripts
from zipa.pseudo.store import Run
from zipa.report import Report


def write_audit(folder: Path, run: Run) -> Report:
    """Write `folder/audit.tsv`, worst first, and `report.json`."""
    report = Report()
    rows: list[tuple[float, str]] = []
    for shard in store.stored_shards(folder, run):
        cuts = []
        for cut in shard.cuts():
            language = language_code(store.language_of(cut))
            if reason := why_dropped(cut) or (None if store.transcript_of(cut) else "no label"):
                report.drop(language, cut["id"], reason, (cut.get("custom") or {}).get("detail", ""))
            else:
                report.keep(language, cut["duration"])
                cuts.append((cut["id"], language, store.transcript_of(cut)))
        heard = [[texts.get(name, "") for name, _, _ in cuts] for texts in map(shard.hypotheses, run.teachers)]
        pairs = [(0, teacher + 1) for teacher in range(len(heard))]
        distances = Transcripts([[label for _, _, label in cuts], *heard]).disagreement(pairs, per_phone=True).tolist()
        for (name, code, label), distance, voted in zip(cuts, distances, Transcripts(heard).voted(), strict=True):
            rows.append((-distance, table_row(name, code, f"{distance:.4f}", label, voted)))
    report.write(folder, teachers=run.teachers)
    if not rows:
        raise ZipaError(f"there are no labels to audit: {report.summary()}")
    with staged(folder / "audit.tsv") as draft, draft.open("w", encoding="utf-8") as file:
        file.write(table_row("id", "language", "distance", "label", "heard"))
        file.writelines(line for _, line in sorted(rows))
    return report
