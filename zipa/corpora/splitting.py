"""The one splitter. Copies of an utterance, and other tiers of its span, go wherever it goes."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from zipa.corpora.base import Deferred, Dropped, Items, Utterance
from zipa.data.held_out import original_of
from zipa.data.spans import Span
from zipa.files import digest

_SPEAKERS_TO_SPLIT_BY = 20
_LONGEST_SECONDS = 1e9


def split_for(key: str) -> str:
    """Put a tenth of all keys in `test` and a twentieth in `dev`. A key's split never depends on the other keys."""
    percentile = int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) % 100
    return "test" if percentile < 10 else "dev" if percentile < 15 else "train"


def with_held_out(items: Iterable[Utterance | Dropped]) -> Items:
    """If all of a corpus is `train`, divide it: by speaker where there are enough of them, else by utterance."""
    items = list(items)
    utterances = [item for item in items if isinstance(item, Utterance)]
    if any(utterance.split != "train" for utterance in utterances):
        yield from items
        return
    by_speaker = len(set(map(_speaker, utterances))) >= _SPEAKERS_TO_SPLIT_BY
    splits = [""] * len(utterances)
    for family in _families(utterances, by_speaker):
        members = [utterances[number] for number in family]
        speaker = min(filter(None, map(_speaker, members)), default=None) if by_speaker else None
        split = split_for(speaker or _name_of(members))
        for number in family:
            splits[number] = split
    yield from _moved(items, splits)


def with_dev_of_at_least(count: int, items: list[Utterance | Dropped]) -> Items:
    """All that is held out becomes `dev`, and more joins it if need be. Something is always left for training."""
    utterances = [item for item in items if isinstance(item, Utterance)]
    families = _families(utterances, by_speaker=False)
    families.sort(key=lambda family: digest(_name_of([utterances[number] for number in family])))
    is_held = [any(utterances[number].split != "train" for number in family) for family in families]
    if all(is_held):
        is_held = [False] * len(families)
    lacking = count - sum(len(family) for family, held in zip(families, is_held, strict=True) if held)
    left = is_held.count(False)
    splits = ["train"] * len(utterances)
    for family, held in zip(families, is_held, strict=True):
        if not held and lacking > 0 and left > 1:
            held, lacking, left = True, lacking - len(family), left - 1
        for number in family if held else ():
            splits[number] = "dev"
    yield from _moved(items, splits)


def _moved(items: list[Utterance | Dropped], splits: list[str]) -> Items:
    remaining = iter(splits)
    return (replace(item, split=next(remaining)) if isinstance(item, Utterance) else item for item in items)


def _speaker(utterance: Utterance) -> str | None:
    return utterance.speaker and original_of(utterance.speaker).name


def _name_of(family: list[Utterance]) -> str:
    return min(original_of(utterance.id).name for utterance in family)


def _families(utterances: list[Utterance], by_speaker: bool) -> list[list[int]]:
    """The positions of the utterances that have to stay together."""
    parents = list(range(len(utterances)))

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for one, other in _related(utterances):
        speakers = {_speaker(utterances[one]), _speaker(utterances[other])} - {None}
        # Two who talk at once each stay with their own speech. The training one's share is left out later.
        if not (by_speaker and len(speakers) > 1):
            parents[root(one)] = root(other)
    families = defaultdict(list)
    for number in range(len(utterances)):
        families[root(number)].append(number)
    return list(families.values())


def _related(utterances: list[Utterance]) -> Iterator[tuple[int, int]]:
    first_named: dict[str, int] = {}
    recordings: dict[str, list[tuple[Span, int]]] = defaultdict(list)
    for number, utterance in enumerate(utterances):
        if (first := first_named.setdefault(original_of(utterance.id).name, number)) != number:
            yield first, number
        for span in _spans(utterance):
            recordings[span.recording].append((span, number))
    for spans in recordings.values():
        sounding: list[tuple[Span, int]] = []
        for span, number in sorted(spans, key=lambda entry: entry[0].start):
            sounding = [(earlier, other) for earlier, other in sounding if earlier.end > span.start]
            yield from ((other, number) for earlier, other in sounding if span.repeats(earlier))
            if all(span != earlier for earlier, _ in sounding):
                sounding.append((span, number))


def _spans(utterance: Utterance) -> tuple[Span, ...]:
    audio = utterance.audio
    if isinstance(audio, Deferred) and audio.origins:
        return audio.origins
    if isinstance(audio, Path):
        recording = os.path.normpath(audio)
    else:
        recording = audio.key if isinstance(audio, Deferred) else str(hash(audio))
    start, end = utterance.span or (0.0, _LONGEST_SECONDS)
    return (Span(recording, start, min(end, _LONGEST_SECONDS)),)
