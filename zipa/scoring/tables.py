"""Scores as text for people, and as the files that icefall's users know."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zipa.escaping import one_line
from zipa.files import write_text
from zipa.scoring.score import GAP, Comparison

_COLUMNS = {
    "utterances": ("utterances", "d"),
    "phones": ("phones", "d"),
    "per": ("PER %", ".2f"),
    "pfer": ("PFER %", ".2f"),
    "fed": ("FED", ".3f"),
    "substitutions": ("sub", "d"),
    "insertions": ("ins", "d"),
    "deletions": ("del", "d"),
}


def aligned_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Pad cells into columns: the first `text_columns` to the left, the rest, being numbers, to the right."""
    rows = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<" if i < text_columns else ">" for i in range(len(widths))]
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)) for row in rows
    )


def score_table(scores: Mapping[str, Any]) -> str:
    """A row for each language for all and for their mean, then the commonest confusions."""
    rows = [["language", *(heading for heading, _ in _COLUMNS.values())]]
    named = [*scores["languages"].items(), ("all", scores)]
    if len(scores["languages"]) > 1 and scores.get("mean_of_languages"):
        named.append(("mean of languages", scores["mean_of_languages"]))
    for name, row in named:
        rows.append([name, *("-" if row.get(key) is None else format(row[key], f) for key, (_, f) in _COLUMNS.items())])
    confusions = ", ".join(f"{c['ref']}→{c['hyp']} {c['count']}" for c in scores["confusions"][:10])
    return aligned_table(rows) + (f"\ncommonest confusions: {confusions}" if confusions else "")


def write_recogs_and_errs(comparison: Comparison, scores: Mapping[str, Any], recogs: Path, errs: Path) -> None:
    """Write both transcripts of each utterance as lists of phones, and the errors in place and by count."""
    listed, marked = [], []
    errors: Counter[tuple[str, str]] = Counter()
    for name, alignment in zip(map(one_line, comparison.ids), comparison.alignments(), strict=True):
        for side, label in enumerate(("ref", "hyp")):
            listed.append(f"{name}:\t{label}={[pair[side] for pair in alignment if pair[side] != GAP]}")
        marked.append(f"{name}:\t" + " ".join(ref if ref == hyp else f"({ref}->{hyp})" for ref, hyp in alignment))
        errors.update(pair for pair in alignment if pair[0] != pair[1])
    ranked = errors.most_common()
    sections = [
        [
            f"%WER = {scores['per'] or 0:.2f}",
            f"Errors: {scores['insertions']} insertions, {scores['deletions']} deletions, "
            f"{scores['substitutions']} substitutions, over {scores['phones']} reference phones",
        ],
        ["PER-UTT DETAILS: corr or (ref->hyp)", *marked],
        ["SUBSTITUTIONS: count ref -> hyp", *(f"{n}   {r} -> {h}" for (r, h), n in ranked if GAP not in (r, h))],
        ["DELETIONS: count ref", *(f"{n}   {r}" for (r, h), n in ranked if h == GAP)],
        ["INSERTIONS: count hyp", *(f"{n}   {h}" for (r, h), n in ranked if r == GAP)],
    ]
    write_text(recogs, "\n".join(listed) + "\n")
    write_text(errs, "\n\n".join("\n".join(section) for section in sections) + "\n")
