"""Reading time-aligned annotation: Praat's TextGrid and ELAN's EAF."""

import itertools
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from zipa.errors import LabelError
from zipa.files import decode_text

_Entries = dict[str, list[tuple[float, float, str]]]


class Interval(NamedTuple):
    start: float
    end: float
    label: str


def stretches(intervals: Sequence[Interval], pause: float, longest: float = 20.0) -> Iterator[list[Interval]]:
    """Group intervals into runs, which end at a gap of `pause` seconds or before they would pass `longest`."""
    run: list[Interval] = []
    for interval in intervals:
        if run and (interval.start - run[-1].end >= pause - 1e-6 or interval.end - run[0].start > longest):
            yield run
            run = []
        run.append(interval)
    if run:
        yield run


def unused_name(name: str, taken: Container[str]) -> str:
    return next(x for x in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))) if x not in taken)


def read_tiers(path: Path, unlabelled: bool = False) -> dict[str, list[Interval]]:
    """Each interval tier by name, in order of time, and without its `unlabelled` intervals unless they are wanted."""
    if path.suffix.lower() == ".eaf":
        return _tidied(lambda: _elan(path), path.name, unlabelled)
    return parse_textgrid(path.read_bytes(), path.name, unlabelled)


def parse_textgrid(data: bytes, name: str, unlabelled: bool = False) -> dict[str, list[Interval]]:
    return _tidied(lambda: _textgrid(decode_text(data, name)), name, unlabelled)


def _tidied(parse: Callable[[], _Entries], name: str, unlabelled: bool) -> dict[str, list[Interval]]:
    try:
        tiers = parse()
    except Exception as error:  # neither parser has an error type of its own for a damaged file
        raise LabelError("unreadable annotation", f"{name}: {error}"[:200]) from None
    return {
        tier: sorted(Interval(float(i), float(j), text.strip()) for i, j, text in entries if unlabelled or text.strip())
        for tier, entries in tiers.items()
    }


def _textgrid(text: str) -> _Entries:
    from praatio.utilities.textgrid_io import parseTextgridStr

    tiers = parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
    return {tier["name"]: tier["entries"] for tier in tiers if tier["class"] == "IntervalTier"}


def _elan(path: Path) -> _Entries:
    from pympi import Elan

    document = Elan.Eaf(path, suppress_version_warning=True)
    tiers = {}
    for name in document.get_tier_names():
        # Parts that subdivide one annotation share its times, so together they are one interval.
        joined: dict[tuple[int, int], list[str]] = {}
        for start, end, text, *_ in document.get_annotation_data_for_tier(name):
            joined.setdefault((start, end), []).append(text or "")
        tiers[name] = [(start / 1000, end / 1000, " ".join(texts)) for (start, end), texts in joined.items()]
    return tiers
