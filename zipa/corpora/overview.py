"""A prepared corpus, described on one page."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.data.index import CutIndex
from zipa.data.provenance import read_provenance
from zipa.errors import ZipaError
from zipa.outputs import Output
from zipa.pages import write_page
from zipa.report import read_report
from zipa.scoring.protocols import normalised_phones

_BINS, _BIN_SECONDS = 61, 0.5
_LABELS_AT_ONCE, _PHONES_SHOWN, _EXAMPLES_SHOWN = 100_000, 40, 10


@dataclass
class _Language:
    code: str = ""
    utterances: int = 0
    hours: float = 0.0
    phones: Counter[str] = field(default_factory=Counter)
    dropped: dict[str, int] = field(default_factory=dict)


def write_overview(folder: Path, out: Path) -> None:
    with Output(out.parent, "report", waits=True).replacing(out.name) as draft:
        _write_page(folder, draft / out.name)


def _write_page(folder: Path, out: Path) -> None:
    if (provenance := read_provenance(folder)) is None:
        raise ZipaError(f"{folder} was not written by zipa prepare")
    report = read_report(folder)
    languages: dict[str, _Language] = defaultdict(_Language)
    lengths, splits = np.zeros(_BINS, np.int64), {}
    for split in provenance.splits:
        index = CutIndex(folder / split, run_commands=True)  # no audio is loaded
        seconds = index.samples / SAMPLE_RATE
        splits[split] = len(index), float(seconds.sum()) / 3600
        lengths += np.bincount((seconds / _BIN_SECONDS).astype(int).clip(max=_BINS - 1), minlength=_BINS)
        for number, code in enumerate(index.languages):
            rows = np.flatnonzero(index.language_ids == number)
            languages[code].utterances += len(rows)
            languages[code].hours += float(seconds[rows].sum()) / 3600
            for start in range(0, len(rows), _LABELS_AT_ONCE):
                phones = normalised_phones([index.label(row) for row in rows[start : start + _LABELS_AT_ONCE]], True)
                languages[code].phones.update(dict(zip(phones.names, np.bincount(phones.ids).tolist(), strict=True)))
    for code, tally in report.languages.items():
        languages[code].dropped = tally.dropped
    for code, language in languages.items():
        language.code = code

    labels = [f"{i * _BIN_SECONDS:g}" + ("+" if i == _BINS - 1 else "") for i in range(_BINS)]
    write_page(
        out,
        "corpus.html",
        title=f"Corpus: {folder.resolve().name}",
        summary=report.summary().partition(";")[0],
        sources=provenance.sources,
        splits=splits,
        lengths=list(zip(labels, lengths.tolist(), strict=True)),
        languages=sorted(languages.values(), key=lambda language: -language.hours),
        phones=sum((language.phones for language in languages.values()), Counter()).most_common(_PHONES_SHOWN),
        dropped=Counter(report.total().dropped).most_common(),
        rewritten=Counter(report.total().rewritten).most_common(),
        examples={r: list(itertools.islice(i.items(), _EXAMPLES_SHOWN)) for r, i in report.dropped_items.items()},
    )
