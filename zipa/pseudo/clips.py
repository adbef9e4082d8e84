"""What a pool is made of: shards that can be worked on one by one, and their clips."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from zipa.audio import SAMPLE_RATE
from zipa.audio.cutting import cut_at_pauses, cut_at_random
from zipa.data.cuts import Cut
from zipa.data.pointers import Excerpt, Layout, Pointer
from zipa.files import change_times, digest, fingerprint

CLIPS_PER_SHARD = 2000
TO_BE_COPIED = Pointer("")
"""For audio that Lhotse could not read piece by piece where it lies. The store keeps it as FLAC."""


class Clip(NamedTuple):
    cut: Cut
    waveform: np.ndarray


class Unreadable(NamedTuple):
    id: str
    language: str
    detail: str


Clips = Iterator[Clip | Unreadable]


@dataclass(frozen=True)
class PoolShard:
    base: Path
    """A folder that has all its audio below it."""
    state: str
    """Changes when any of its files is touched, and takes no reading."""
    identify: Callable[[], str]
    """Gives a name for its content, which does not depend on where `base` is. It reads a little of the audio."""
    clips: Callable[[], Clips]
    version_1_key: Callable[[], str]


def state_of(files: list[Path], *settings: object) -> str:
    present = [path for path in files if path.exists()]
    return digest(fingerprint(present), change_times(present), settings)


def to_be_copied(name: str, waveform: np.ndarray) -> Excerpt:
    layout = Layout(name, SAMPLE_RATE, len(waveform))
    return Excerpt(TO_BE_COPIED, layout, 0.0, layout.seconds)


def segments(whole: Clip, cutting: str) -> Iterator[Clip]:
    """A recording of over 20 s is cut up. Each segment remembers its place in it."""
    cut, waveform = whole
    edges = cut_at_random(waveform, cut.id.encode()) if cutting == "random" else cut_at_pauses(waveform)
    if len(edges) == 2:
        yield whole
        return
    for start, end in itertools.pairwise(edges):
        name = f"{cut.id}-{start // 16:08d}"
        first, last = start / SAMPLE_RATE, min(end / SAMPLE_RATE, cut.seconds)
        audio = replace(cut.audio, start=cut.audio.start + first, seconds=round(last - first, 7))
        own = tuple(span.part(first, last, cut.seconds) for span in cut.origins)
        yield Clip(replace(cut, id=name, supervision_id=name, audio=audio, origins=own), waveform[start:end])
