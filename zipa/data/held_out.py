"""Knowing the audio of dev and test sets again, wherever it turns up."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zipa.data.cuts import Cut
from zipa.data.index import CutIndex
from zipa.data.provenance import prepared_folder, read_provenance
from zipa.data.shar import has_cuts
from zipa.data.spans import Span
from zipa.data.splits import is_training, split_named
from zipa.files import digest

_COPY_MARK = re.compile(r"^(sp)(\d\.\d+)-|^rev\d+-|_(sp|tp|vp)(\d\.\d+)|_rvb|-(?:reverb|noise|music|babble)$")
"""How Kaldi and Lhotse name a copy at another speed, tempo or volume, or with reverberation or noise."""
_MOST_FILES_READ = 100_000
"""In a larger manifest, files with no recorded digest are known by their paths alone."""


class Original(NamedTuple):
    name: str
    speed: float
    """Of the copy."""


def original_of(name: str) -> Original:
    """For an utterance's id, or a speaker's."""
    speed = 1.0
    while mark := _COPY_MARK.search(name):
        speed *= float(mark[2] or mark[4]) if (mark[1] or mark[3]) in ("sp", "tp") else 1.0
        name = name[: mark.start()] + name[mark.end() :]
    return Original(name, speed)


class _Named(NamedTuple):
    id: str
    seconds: float
    """Of the original."""
    split: str


class HeldOut:
    """Audio is known by its content, by its place in a recording, and as a copy by its id and length."""

    def __init__(self) -> None:
        self._spans: dict[str, list[tuple[Span, str]]] = defaultdict(list)
        self._longest: dict[str, float] = defaultdict(float)
        self._names: dict[str, list[_Named]] = defaultdict(list)

    def add(self, split: str, cuts: Iterable[Cut]) -> None:
        for cut in cuts:
            original = original_of(cut.id)
            self._names[original.name].append(_Named(cut.id, cut.seconds * original.speed, split))
            for span in cut.spans():
                bisect.insort(self._spans[span.recording], (span, split), key=_start)
                self._longest[span.recording] = max(self._longest[span.recording], span.end - span.start)

    def __bool__(self) -> bool:
        return bool(self._names)

    def digest(self) -> str:
        return digest(self._spans, self._names)

    def has_id(self, name: str) -> bool:
        return any(named.id == name for named in self._names.get(original_of(name).name, ()))

    def split_of(self, cut: Cut, read_files: bool = True) -> str | None:
        """The held-out split that has this cut's audio, if any has."""
        for span in cut.spans(read_files):
            if held := self._spans.get(span.recording):
                first = bisect.bisect_left(held, span.start - self._longest[span.recording], key=_start)
                for other, split in held[first : bisect.bisect_left(held, span.end, key=_start)]:
                    if span.overlaps(other):
                        return split
        original = original_of(cut.id)
        for named in self._names.get(original.name, ()):
            # Two corpora may well use one id, so only a copy is known by it.
            if named.id != cut.id and abs(cut.seconds * original.speed - named.seconds) < 0.03 * named.seconds:
                return named.split
        return None

    def rows_of(self, index: CutIndex) -> np.ndarray:
        read_files = len(index) <= _MOST_FILES_READ
        if not self:
            return np.zeros(0, np.int64)
        return index.cached_rows(
            digest(self.digest(), index.audio_sample.digest),
            lambda: [row for row, cut in enumerate(index) if self.split_of(cut, read_files)],
        )


def held_out_sets(data: Path) -> list[Path]:
    """The dev and test splits of the corpus that `data` is or belongs to, and those in its own or its parts' `eval`."""
    is_split = is_training(data.name) and has_cuts(data)
    folder = prepared_folder(data) or (data.absolute().parent if is_split else data)
    provenance = read_provenance(folder) if folder.is_dir() else None
    listed = [folder / split for split in provenance.splits if not is_training(split)] if provenance else []
    named = [path for path in folder.glob("*") if split_named(path.name) in ("dev", "test")]
    ingredients = provenance.made_from if provenance else []
    parts = [path.parent for ingredient in ingredients if (path := ingredient.place.find(folder))]
    sets = {*listed, *named, *(path for owner in (folder, *parts) for path in owner.glob("eval/*/*"))}
    # A held-out split that is given as the training data is meant to be trained on.
    others = (path for path in sorted(sets) if not data.resolve().is_relative_to(path.resolve()))
    return [path for path in others if not is_training(path.name) and has_cuts(path)]


def read_held_out(sets: Iterable[Path]) -> HeldOut:
    held_out = HeldOut()
    for path in sets:
        held_out.add(path.name, CutIndex(path, run_commands=True))  # no audio is loaded
    return held_out


def _start(entry: tuple[Span, str]) -> float:
    return entry[0].start
