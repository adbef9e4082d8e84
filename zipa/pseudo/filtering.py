"""From stored hypotheses to labels, keeping those on which the teachers agree most."""

import itertools
import math
from collections import Counter
from collections.abc import Container
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from zipa.console import log
from zipa.corpora.labelling import check_paper_limits
from zipa.data.linking import write_pointing
from zipa.data.provenance import FILE_NAME, Contents, Ingredient, write_provenance
from zipa.data.shar import shard_paths
from zipa.errors import LabelError, ZipaError, some
from zipa.ipa.languages import UNKNOWN
from zipa.outputs import Output
from zipa.pages import write_page
from zipa.processes import parallel_map
from zipa.pseudo.agreement import Transcripts
from zipa.pseudo.hypotheses import RUN_FILE, Hypothesis, Run, StoredShard, read_run, stored_shards, unfinished
from zipa.report import Report

COMMAND = "pseudo-label"
FILES = "train", FILE_NAME, "report.json", "report.html"
_BINS = 40
_MOST_FRAMES = 0.85
"""ZIPA's limit on the share of frames that have a token, which is lower for pseudo-labels."""
_SHARDS_WORTH_WORKERS = 8


@dataclass(frozen=True)
class Rule:
    keep: float = 80.0
    """The percentile of disagreement up to which labels are kept. With one teacher, of its own doubt."""
    per_phone: bool = True
    """Divide the distance by the length. Otherwise it is mostly long utterances that are dropped."""
    per_language: bool = True
    """Give each language its own threshold. Otherwise a hard language can be dropped whole."""
    label_from: int | None = None
    """A teacher's number, from 1; or None for a vote."""
    paper_filters: bool = False
    """Also drop what is outside ZIPA's limits on the length of a cut and of its label."""


class _Measured(NamedTuple):
    """A shard's usable cuts, in order."""

    distances: np.ndarray
    """NaN where no teacher heard a phone."""
    languages: list[str]


class Filtered(NamedTuple):
    report: Report
    error_rates: dict[str, float]
    """Of the kept and the dropped labels, if the pool has transcripts."""


class _Task(NamedTuple):
    shard: StoredShard
    distances: np.ndarray
    manifest: Path


def filter_labels(folder: Path, rule: Rule, jobs: int) -> Filtered:
    """Write `folder/train`, `corpus.json` and the reports."""
    read_run(folder)
    output = Output(folder, COMMAND, waits=True)
    output.check(RUN_FILE)
    with output.replacing(*FILES) as draft:
        run = read_run(folder)
        if waiting := unfinished(folder, run):
            raise ZipaError(f"{waiting} of {len(run.shards)} shards are not labelled yet; run zipa pseudo-label again")
        if rule.label_from and rule.label_from > len(run.teachers):
            raise ZipaError(f"there is no teacher {rule.label_from}: {folder} has {len(run.teachers)}")
        shards = stored_shards(folder, run)
        jobs = jobs if len(shards) >= _SHARDS_WORTH_WORKERS else 1
        measured = list(parallel_map(partial(_measure, run, rule), shards, jobs))
        thresholds = _thresholds(measured, rule)

        (draft / "train").mkdir()
        tasks = [
            _Task(shard, part.distances, shard_paths(draft / "train", number)[0])
            for number, (shard, part) in enumerate(zip(shards, measured, strict=True))
        ]
        report = Report()
        counts: Counter[str] = Counter()
        for account, errors in parallel_map(partial(_write, run, rule, thresholds, folder / "train"), tasks, jobs):
            report.merge(account)
            counts.update(errors)
        if not report.total().kept:
            raise ZipaError(f"no label was kept: {report.summary()}")

        sources = [*run.sources, *(source for teacher in run.teachers for source in teacher.sources)]
        made_from = Ingredient.of(folder / RUN_FILE, folder, "zipa pseudo-label to its end, or zipa filter")
        write_provenance(
            draft, sources, {"train": Contents.of(sorted(draft.glob("train/*")), asdict(rule))}, [made_from]
        )
        rates = {f"{k}_per": 100 * counts[k] / n for k in ("kept", "dropped") if (n := counts[f"{k} phones"])}
        facts = {"teachers": run.teachers, "sources": run.sources, "rule": asdict(rule), "thresholds": thresholds}
        report.write(draft, **facts, **rates)
        _write_page(draft / "report.html", folder.resolve().name, report, measured, facts)
    if lost := [code for code, tally in report.languages.items() if not tally.kept and code != UNKNOWN]:
        log.warning("no label was kept for the languages %s", some(lost))
    return Filtered(report, rates)


def _measure(run: Run, rule: Rule, shard: StoredShard) -> _Measured:
    cuts, hypotheses, _ = shard.labelled(run.teachers, locate=False)
    transcripts = Transcripts(hypotheses)
    pairs = list(itertools.combinations(range(len(run.teachers)), 2))
    distances = transcripts.disagreement(pairs, rule.per_phone) if pairs else transcripts.doubt(rule.per_phone)
    distances[~transcripts.lengths.any(0)] = np.nan
    return _Measured(distances, [cut.language for cut in cuts])


def _thresholds(measured: list[_Measured], rule: Rule) -> dict[str, float]:
    """By language. The percentiles are exact, over all shards."""
    numbers: dict[str, int] = {}
    languages = np.array([numbers.setdefault(code, len(numbers)) for part in measured for code in part.languages], int)
    distances = np.concatenate([part.distances for part in measured])
    spoken = np.flatnonzero(~np.isnan(distances))
    spoken = spoken[np.argsort(languages[spoken], kind="stable")]
    groups = np.split(distances[spoken], np.cumsum(np.bincount(languages[spoken], minlength=len(numbers))))
    overall = float(np.percentile(distances[spoken], rule.keep)) if len(spoken) else 0.0
    return {
        code: float(np.percentile(groups[number], rule.keep)) if rule.per_language else overall
        for code, number in sorted(numbers.items())
        if len(groups[number])
    }


def _write(run: Run, rule: Rule, thresholds: dict[str, float], split: Path, task: _Task) -> tuple[Report, Counter[str]]:
    cuts, hypotheses, report = task.shard.labelled(run.teachers)
    distances, truths = task.distances.tolist(), [cut.label or cut.reference for cut in cuts]
    is_near = [distance <= thresholds.get(cut.language, 0) for cut, distance in zip(cuts, distances, strict=True)]
    # Voting takes most of the time, and a dropped label is needed only to be scored.
    labels = _labels(hypotheses, [row for row, near in enumerate(is_near) if near or truths[row]], rule)
    too_far = "teachers disagree" if len(run.teachers) > 1 else "teacher unsure"

    kept = {}
    for row, (cut, distance) in enumerate(zip(cuts, distances, strict=True)):
        if is_near[row] and labels[row]:
            try:
                if rule.paper_filters:
                    check_paper_limits(labels[row], cut.seconds, _MOST_FRAMES)
            except LabelError as error:
                report.drop(cut.language, cut.id, error.reason, error.detail)
                continue
            report.keep(cut.language, cut.seconds)
            kept[row] = replace(cut, label=labels[row], custom={"disagreement": round(distance, 6)})
        elif is_near[row] or math.isnan(distance):
            report.drop(cut.language, cut.id, "no speech heard")
        else:
            report.drop(cut.language, cut.id, too_far, f"{distance:.3f}")
    if kept:
        write_pointing(task.manifest, kept.values(), split)
    return report, _errors(truths, labels, kept)


def _labels(hypotheses: list[list[Hypothesis]], rows: list[int], rule: Rule) -> dict[int, str]:
    if rule.label_from:
        return {row: hypotheses[rule.label_from - 1][row].text for row in rows}
    return dict(zip(rows, Transcripts([[own[row] for row in rows] for own in hypotheses]).voted(), strict=True))


def _errors(truths: list[str], labels: dict[int, str], kept: Container[int]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, wanted in (("kept", True), ("dropped", False)):
        if rows := [row for row, truth in enumerate(truths) if truth and (row in kept) == wanted]:
            pairs = Transcripts([[Hypothesis(texts[row]) for row in rows] for texts in (truths, labels)])
            counts.update({name: int(pairs.errors(0, 1).sum()), f"{name} phones": int(pairs.lengths[0].sum())})
    return counts


def _write_page(path: Path, name: str, report: Report, measured: list[_Measured], facts: dict[str, Any]) -> None:
    distances = np.concatenate([part.distances for part in measured])
    distances = distances[~np.isnan(distances)]
    top = float(np.percentile(distances, 99)) or 1.0
    counts, edges = np.histogram(distances.clip(max=top), _BINS, (0, top))
    write_page(
        path,
        "pseudo.html",
        title=f"Pseudo-labels: {name}",
        summary=report.summary(),
        agreement=[(f"{edge:.2g}", count) for edge, count in zip(edges, counts.tolist(), strict=False)],
        languages=sorted(report.languages.items(), key=lambda entry: -entry[1].kept_seconds),
        **msgspec.to_builtins(facts),
    )
