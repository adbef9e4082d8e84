"""Where a decode's errors lie, and whether another system's are really fewer."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zipa.errors import ZipaError, some
from zipa.files import read_text, write_json, write_text
from zipa.formats.table import read_columns, table_row
from zipa.formats.transcripts import ID_HEADING, LANGUAGE_HEADING, read_table
from zipa.ipa.languages import UNKNOWN, language_code
from zipa.outputs import Output
from zipa.pages import write_page
from zipa.scoring.families import family_of
from zipa.scoring.features import feature_names, feature_vector
from zipa.scoring.score import GAP, Comparison

_RESAMPLES, _WORST, _MATRIX_PHONES = 2000, 20, 32
Table = list[dict[str, Any]]


class System(NamedTuple):
    """By utterance."""

    ids: list[str]
    alignments: list[list[tuple[str, str]]]
    counts: np.ndarray
    """Reference phones, phone errors, and feature edit distance."""


def read_system(folder: Path, protocol: str, keep_tones: bool, ids: list[str] | None = None) -> System:
    references = read_table(folder / "ref.tsv")
    if ids is not None and references.keys() != set(ids):
        raise ZipaError(f"{folder} is of other utterances, such as {some(sorted(references.keys() ^ set(ids)), 3)}")
    ordered = {name: references[name] for name in ids or references}
    comparison = Comparison(ordered, read_table(folder / "hyp.tsv"), protocol, keep_tones)
    alignments = list(comparison.alignments())
    sizes = [(sum(said != GAP for said, _ in pairs), sum(a != b for a, b in pairs)) for pairs in alignments]
    return System(comparison.ids, alignments, np.column_stack([sizes, comparison.feature_distances]))


def read_groups(path: Path, languages: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """By column, each utterance's value. The table has a column of ids or of languages, and any others."""
    text = read_text(path)
    keys = {"id": ID_HEADING, "language": LANGUAGE_HEADING}
    rows = read_columns(text, keys, bool, path, others=True)
    if not rows or len(rows[0]) < 2:
        raise ZipaError(f"{path} needs a header row with a column named id or language, and one or more others")
    key = "id" if "id" in rows[0] else "language"
    by_key = {row[key] if key == "id" else language_code(row[key]): row for row in rows}
    found = {name: by_key.get(name if key == "id" else language) for name, language in languages.items()}
    if not any(found.values()):
        raise ZipaError(f"{path} has none of the decode's {key}s")
    columns = [column for column in rows[0] if column != key]
    return {
        column: {name: (row or {}).get(column) or "not listed" for name, row in found.items()} for column in columns
    }


def analyse(
    folder: Path, out: Path, against: Path | None, groups: Path | None, protocol: str, keep_tones: bool
) -> dict[str, Table]:
    """Write `analysis.html`, `analysis.json` and a TSV file for each table. Returns the tables."""
    inputs = [decode / name for decode in filter(None, (folder, against)) for name in ("ref.tsv", "hyp.tsv")]
    output = Output(out, "analyse", [*inputs, *filter(None, [groups])])
    with output.replacing("analysis.html", "analysis.json", *output.made()) as draft:
        return _write_analysis(folder, draft, against, groups, protocol, keep_tones)


def _write_analysis(
    folder: Path, out: Path, against: Path | None, groups: Path | None, protocol: str, keep_tones: bool
) -> dict[str, Table]:
    system = read_system(folder, protocol, keep_tones)
    listed = read_table(folder / "languages.tsv", LANGUAGE_HEADING) if (folder / "languages.tsv").exists() else {}
    languages = {name: language_code(listed.get(name, UNKNOWN)) for name in system.ids}
    groupings = {"language": languages, "family": {name: family_of(code) for name, code in languages.items()}}
    groupings |= read_groups(groups, languages) if groups else {}
    pairs = Counter(pair for alignment in system.alignments for pair in alignment)

    tables = {f"by {column}": _by_group(system, column, values) for column, values in groupings.items()}
    tables["by feature"] = _by_feature(pairs)
    if against:
        tables["comparison"] = paired_bootstrap(
            system.counts, read_system(against, protocol, keep_tones, system.ids).counts
        )
    worst = np.argsort(-system.counts[:, 1] / (system.counts[:, 0] + 1), kind="stable")[:_WORST].tolist()
    lists: dict[str, Table] = {
        "confusions": [{"ref": said, "hyp": heard, "count": count} for (said, heard), count in pairs.most_common()],
        "worst": [_aligned(system, row) for row in worst if system.counts[row, 1]],
    }
    for number, (name, rows) in enumerate((tables | lists).items()):
        lines = [table_row(*cells) for cells in printable(rows)]
        stem = name.replace(" ", "-")
        write_text(out / f"{stem if stem.replace('-', '').isalnum() else f'by-column-{number}'}.tsv", "".join(lines))
    write_json(out / "analysis.json", tables | lists)

    totals: Counter[str] = Counter()
    for (said, _), count in pairs.items():
        totals[said] += count
    write_page(
        out / "analysis.html",
        "analysis.html",
        title=f"Errors: {folder}",
        overall=_rates(system.counts),
        against=against,
        tables=tables,
        phones=[*sorted(phone for phone, _ in totals.most_common(_MATRIX_PHONES + 1) if phone != GAP), GAP],
        pairs=pairs,
        totals=totals,
        worst=[(system.ids[row], system.alignments[row]) for row in worst if system.counts[row, 1]],
    )
    return tables


def _cell(value: object) -> str:
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def printable(table: Table) -> list[list[str]]:
    return [list(map(_cell, row)) for row in (*table[:1], *(row.values() for row in table))]


def _rates(counts: np.ndarray) -> dict[str, Any]:
    phones, errors, distance = counts.sum(0).tolist()
    per, pfer = (100 * amount / max(phones, 1) for amount in (errors, distance))
    return {"utterances": len(counts), "phones": int(phones), "PFER %": pfer, "PER %": per}


def _by_group(system: System, column: str, values: Mapping[str, str]) -> Table:
    rows = defaultdict(list)
    for row, name in enumerate(system.ids):
        rows[values[name]].append(row)
    table = [{column: value, **_rates(system.counts[members])} for value, members in sorted(rows.items())]
    return sorted(table, key=lambda row: -row["PER %"])


def _by_feature(pairs: Mapping[tuple[str, str], int]) -> Table:
    """Over aligned phones. An insertion or deletion says nothing about any one feature."""
    wrong, total = np.zeros(len(feature_names()), int), 0
    for (said, heard), count in pairs.items():
        if (first := feature_vector(said)) and (second := feature_vector(heard)):
            wrong += count * np.not_equal(first, second)
            total += count
    rows = sorted(zip(feature_names(), wrong.tolist(), strict=True), key=lambda row: -row[1])
    return [{"feature": name, "errors": count, "error %": 100 * count / max(total, 1)} for name, count in rows]


def _aligned(system: System, row: int) -> dict[str, Any]:
    said, heard = zip(*system.alignments[row], strict=True)
    return {"id": system.ids[row], "errors": int(system.counts[row, 1]), "ref": " ".join(said), "hyp": " ".join(heard)}


def paired_bootstrap(ours: np.ndarray, theirs: np.ndarray) -> Table:
    """The difference in each rate, with a 95% interval from drawing the same utterances for both systems."""
    if not np.array_equal(ours[:, 0], theirs[:, 0]):
        raise ZipaError("the two decodes have different references")
    random = np.random.default_rng(0)
    columns = np.column_stack([ours[:, 0], (ours - theirs)[:, 1:]])
    draws = (np.bincount(random.integers(len(ours), size=len(ours)), minlength=len(ours)) for _ in range(_RESAMPLES))
    sums = np.array([times @ columns for times in draws])
    intervals = np.percentile(100 * sums[:, 1:] / np.maximum(sums[:, :1], 1), [2.5, 97.5], axis=0).T.tolist()
    first, second = _rates(ours), _rates(theirs)
    return [
        {"rate": name, "this": first[name], "other": second[name], "difference": first[name] - second[name]}
        | {"95% from": low, "to": high}
        for name, (low, high) in zip(("PER %", "PFER %"), intervals, strict=True)
    ]
