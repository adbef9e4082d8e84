"""From stored hypotheses to labels, keeping those on which the teachers agree most."""

import itertools
from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from filelock import FileLock

from zipa.data.provenance import check_split, write_provenance
from zipa.data.shar import mark_dropped, shard_paths, why_dropped, write_manifest
from zipa.errors import ZipaError
from zipa.files import staged
from zipa.ipa.languages import language_code
from zipa.pages import write_page
from zipa.processes import parallel_map
from zipa.pseudo import store
from zipa.pseudo.agreement import Transcripts
from zipa.pseudo.store import Run, StoredShard
from zipa.report import Report

_BINS = 40
_SHARDS_WORTH_WORKERS = 8


@dataclass(frozen=True)
class Rule:
    keep: float = 80.0
    """The percentile of disagreement up to which labels are kept."""
    per_phone: bool = True
    """Divide the distance by the length. Otherwise it is mostly long utterances that are dropped."""
    per_language: bool = False
    """Give each language its own threshold. Otherwise a hard language can be dropped whole."""
    label_from: int | None = None
    """A teacher's number, from 1; or None for a vote."""


class _Measured(NamedTuple):
    """A shard's usable cuts, in order."""

    distances: np.ndarray
    """NaN where no teacher heard a phone."""
    languages: list[str]


def filter_labels(folder: Path, rule: Rule, jobs: int) -> tuple[Report, dict[str, float]]:
    """Write `folder/train`, `corpus.json` and the reports. Also returns error rates, if the pool has transcripts."""
    with FileLock(folder / ".lock"):
        run = store.read_run(folder)
        if waiting := store.unfinished(folder, run):
            raise ZipaError(f"{waiting} of {len(run.shards)} shards are not labelled yet; run zipa pseudo-label again")
        if rule.label_from and rule.label_from > len(run.teachers):
            raise ZipaError(f"there is no teacher {rule.label_from}: {folder} has {len(run.teachers)}")
        check_split(folder, "train")
        shards = store.stored_shards(folder, run)
        jobs = jobs if len(shards) >= _SHARDS_WORTH_WORKERS else 1
        measured = list(parallel_map(partial(_measure, run, rule), shards, jobs))
        thresholds = _thresholds(measured, rule)

        report = Report()
        counts: Counter[str] = Counter()
        with staged(folder / "train") as draft:
            draft.mkdir()
            tasks = [
                (s, m.distances, shard_paths(draft, n)) for n, (s, m) in enumerate(zip(shards, measured, strict=True))
            ]
            for part, errors in parallel_map(partial(_write, run, rule, thresholds), tasks, jobs):
                report.merge(part)
                counts.update(errors)
            rates = {f"{k}_per": 100 * counts[k] / n for k in ("kept", "dropped") if (n := counts[f"{k} phones"])}
            facts = {"teachers": run.teachers, "sources": run.sources, "rule": asdict(rule), "thresholds": thresholds}
            if not report.total().kept:
                raise ZipaError(f"no label was kept: {report.summary()}")
            sources = [*run.sources, *(source for teacher in run.teachers for source in teacher.sources)]
            write_provenance(folder, list(dict.fromkeys(sources)), ["train"])
        report.write(folder, **facts, **rates)
        _write_page(folder, report, measured, facts)
    return report, rates


def _heard(run: Run, shard: StoredShard, cuts: list[dict[str, Any]]) -> list[list[str]]:
    names = [cut["id"] for cut in cuts]
    return [[texts.get(name, "") for name in names] for texts in map(shard.hypotheses, run.teachers)]


def _measure(run: Run, rule: Rule, shard: StoredShard) -> _Measured:
    cuts = [cut for cut in shard.cuts() if not why_dropped(cut)]
    transcripts = Transcripts(_heard(run, shard, cuts))
    distances = transcripts.disagreement(list(itertools.combinations(range(len(run.teachers)), 2)), rule.per_phone)
    distances[~transcripts.lengths.any(0)] = np.nan
    return _Measured(distances, [language_code(store.language_of(cut)) for cut in cuts])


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


def _write(
    run: Run, rule: Rule, thresholds: dict[str, float], task: tuple[StoredShard, np.ndarray, tuple[Path, Path]]
) -> tuple[Report, Counter[str]]:
    shard, distances, (manifest, link) = task
    report, cuts = Report(), shard.cuts()
    usable = []
    for cut in cuts:
        if reason := why_dropped(cut):
            report.drop(language_code(store.language_of(cut)), cut["id"], reason, cut["custom"].get("detail", ""))
        else:
            usable.append(cut)
    heard = _heard(run, shard, usable)
    labels = heard[rule.label_from - 1] if rule.label_from else Transcripts(heard).voted()
    truths = list(map(store.transcript_of, usable))

    kept = []
    for cut, label, distance in zip(usable, labels, distances.tolist(), strict=True):
        language = language_code(store.language_of(cut))
        kept.append(bool(label) and distance <= thresholds.get(language, 0))
        span = {"start": 0.0, "duration": cut["duration"], "channel": cut.get("channel", 0)}
        recording = (cut.get("recording") or cut)["id"]
        fields = {"text": label, "language": language, "custom": {"disagreement": round(distance, 6)}}
        cut["supervisions"] = [{"id": cut["id"], "recording_id": recording, **span, **fields}]
        if kept[-1]:
            report.keep(language, cut["duration"])
        else:
            mark_dropped(cut, reason := "teachers disagree" if label else "no speech heard")
            report.drop(language, cut["id"], reason, f"{distance:.3f}" if label else "")
    if any(kept):
        archive = shard.paths()[1]
        write_manifest(manifest, cuts if archive else itertools.compress(usable, kept))
        if archive:
            link.symlink_to(archive.resolve())
    return report, _errors(truths, labels, kept)


def _errors(truths: list[str], labels: list[str], kept: list[bool]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, wanted in (("kept", True), ("dropped", False)):
        if rows := [row for row, truth in enumerate(truths) if truth and kept[row] == wanted]:
            pairs = Transcripts([[truths[row] for row in rows], [labels[row] for row in rows]])
            counts.update({name: int(pairs.errors(0, 1).sum()), f"{name} phones": int(pairs.lengths[0].sum())})
    return counts


def _write_page(folder: Path, report: Report, measured: list[_Measured], facts: dict[str, Any]) -> None:
    distances = np.concatenate([part.distances for part in measured])
    distances = distances[~np.isnan(distances)]
    top = float(np.percentile(distances, 99)) or 1.0
    counts, edges = np.histogram(distances.clip(max=top), _BINS, (0, top))
    write_page(
        folder / "report.html",
        "pseudo.html",
        title=f"Pseudo-labels: {folder.resolve().name}",
        summary=report.summary(),
        agreement=[(f"{edge:.2g}", count) for edge, count in zip(edges, counts.tolist(), strict=False)],
        languages=sorted(report.languages.items(), key=lambda entry: -entry[1].kept_seconds),
        **msgspec.to_builtins(facts),
    )
