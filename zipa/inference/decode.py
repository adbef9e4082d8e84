"""Transcribing and scoring a prepared data set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from zipa.console import progress_bar
from zipa.data.cuts import Cut
from zipa.data.index import CutIndex
from zipa.errors import UNREADABLE, AudioError, ZipaError, some
from zipa.files import write_json, write_text
from zipa.formats.table import table_row
from zipa.formats.transcripts import write_table
from zipa.inference.transcriber import Transcriber
from zipa.inference.transcripts import transcripts_of
from zipa.ipa.normalise import FULL, normalise
from zipa.ipa.symbols import TONES
from zipa.outputs import Output
from zipa.report import Report
from zipa.scoring.results import Scored
from zipa.scoring.score import Comparison
from zipa.scoring.tables import write_recogs_and_errs

FILES = "report.json", "ref.tsv", "hyp.tsv", "languages.tsv", "nbest.tsv", "scores.json", "recogs.txt", "errs.txt"


class _Transcripts(NamedTuple):
    hypotheses: dict[str, str]
    ranked: list[str]
    """The lines of `nbest.tsv`."""
    report: Report


def decode(
    transcriber: Transcriber,
    index: CutIndex,
    output: Output,
    protocol: str = "default",
    keep_tones: bool = False,
    weights: Sequence[Path] = (),
    settings: Mapping[str, Any] | None = None,
) -> tuple[dict[str, Any], Report]:
    """Write transcripts, scores and a report. Cuts with no label are transcribed but not scored.

    The report records the model's `weights` and the search's `settings`, so that stale scores can be told.
    """
    cuts = list(index.require_rows())
    if repeated := [name for name, count in Counter(cut.id for cut in cuts).items() if count > 1]:
        raise ZipaError(f"{index.source}: duplicate ids: {some(repeated)}")
    references = {cut.id: cut.reference for cut in cuts if cut.reference}
    languages = {cut.id: cut.language for cut in cuts}
    scores: dict[str, Any] = {}
    output.protect([*index.places(), *weights])
    with output.replacing(*FILES) as draft:
        made_from = [Scored.of(path, output.folder) for path in (*weights, *(s.manifest for s in index.shards))]
        hypotheses, ranked, report = _transcribe(transcriber, cuts)
        report.merge(index.left_out)
        if not hypotheses:
            example = next(iter(report.dropped_items[UNREADABLE].values()))
            raise ZipaError(f"no audio in {index.source} could be read; for one: {example}")
        facts = {"without_reference": len(cuts) - len(references), "data_digest": index.content_digest}
        report.write(draft, **facts, settings=settings or {}, made_from=msgspec.to_builtins(made_from))
        for name, table in (("ref", references), ("hyp", hypotheses), ("languages", languages)):
            write_table(draft / f"{name}.tsv", table)
        if ranked:
            write_text(draft / "nbest.tsv", "".join(ranked))
        if references:
            scored = {name: text for name, text in hypotheses.items() if name in references}
            tonal = transcriber.backend.tokens.style.tones and any(map(_has_tones, references.values()))
            comparison = Comparison(references, scored, protocol, keep_tones or tonal)
            scores = comparison.scores(languages)
            write_recogs_and_errs(comparison, scores, draft / "recogs.txt", draft / "errs.txt")
            write_json(draft / "scores.json", scores)
    return scores, report


def _has_tones(text: str) -> bool:
    return not set(TONES).isdisjoint(normalise(text, FULL).text)


def _transcribe(transcriber: Transcriber, cuts: list[Cut]) -> _Transcripts:
    found = _Transcripts({}, [], Report())
    results = transcripts_of(transcriber, cuts, lambda cut: cut.audio.load())
    with progress_bar() as bar:
        for cut, ranked in bar.track(results, len(cuts), description="decoding"):
            if isinstance(ranked, AudioError):
                found.report.drop(cut.language, cut.id, UNREADABLE, str(ranked))
                continue
            found.report.keep(cut.language, cut.seconds)
            found.hypotheses[cut.id] = ranked[0].text
            for rank, entry in enumerate(ranked if len(ranked) > 1 else [], start=1):
                found.ranked.append(table_row(cut.id, str(rank), f"{entry.score:.4f}", entry.text))
    return found
