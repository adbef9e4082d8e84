"""Reading time-aligned annotation: Praat's TextGrid and ELAN's EAF."""

import itertools
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from zipa.errors import LabelError, some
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


def in_words(intervals: Sequence[Interval]) -> str:
    """Their times, for a message."""
    return some([f"{start:.1f} to {end:.1f} s" for start, end, _ in intervals])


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
    aligned = {key: entry[:2] for own, *_ in document.tiers.values() for key, entry in own.items()}
    parents = {key: entry[0] for _, referring, *_ in document.tiers.values() for key, entry in referring.items()}
    # Where an annotation is subdivided, its inner time slots need have no time.
    earlier, later = {end: start for start, end in aligned.values()}, dict(aligned.values())

    def time(slot: str, onward: dict[str, str]) -> float:
        return time(onward[slot], onward) if document.timeslots[slot] is None else document.timeslots[slot] / 1000

    def span(key: str) -> tuple[float, float]:
        return span(parents[key]) if key in parents else (time(aligned[key][0], earlier), time(aligned[key][1], later))

    tiers = {}
    for name, (own, referring, *_) in document.tiers.items():
        # Parts that share their times are together one interval.
        joined: dict[tuple[float, float], list[str]] = {}
        for key, text in [
            *((k, entry[2]) for k, entry in own.items()),
            *((k, entry[1]) for k, entry in referring.items()),
        ]:
            joined.setdefault(span(key), []).append(text or "")
        tiers[name] = [(start, end, " ".join(texts)) for (start, end), texts in joined.items()]
    return tiers
