"""A pool of Lhotse cuts."""

import hashlib
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from zipa.audio import SAMPLE_RATE
from zipa.data.cuts import Cut
from zipa.data.digests import waveform_digest
from zipa.data.index import CutIndex
from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.pointers import Excerpt
from zipa.data.spans import Span
from zipa.errors import AudioError
from zipa.files import digest, stored_path
from zipa.pseudo import version_1
from zipa.pseudo.clips import CLIPS_PER_SHARD, Clip, Clips, PoolShard, Unreadable, segments, state_of, to_be_copied

_WHOLE_UP_TO_SECONDS = 24
"""The longest cut that a student takes by default. A longer one is cut up, unless it has a transcript."""


def indexed_shards(index: CutIndex, cutting: str) -> Iterator[PoolShard]:
    """The cuts of one archive stay together, so that a change to one leaves the shards of the others alone."""
    first = 0
    for _, alike in itertools.groupby(index.with_faulty(), _archive_of):
        while cuts := list(itertools.islice(alike, CLIPS_PER_SHARD)):
            rows = range(first, min(first + len(cuts), len(index)))
            files = list(dict.fromkeys(path for cut in cuts for path in _files_of(cut)))
            base = Path(os.path.commonpath([path.parent for path in files])) if files else index.source.resolve()
            group = _Group(index, rows, cuts[len(rows) :], base, cutting)
            state = state_of(files, hashlib.sha256(msgspec.msgpack.encode(cuts)).hexdigest(), cutting)
            yield PoolShard(base, state, group.identify, group.clips, group.version_1_key)
            first += len(cuts)


@dataclass(frozen=True)
class _Group:
    index: CutIndex
    rows: range
    faulty: Sequence[Cut]
    """Their supervisions are of no use, but their audio is."""
    base: Path
    cutting: str

    def cuts(self) -> list[Cut]:
        return [*map(self.index.cut, self.rows), *self.faulty]

    def identify(self) -> str:
        return digest([(_labels_of(cut), self._content_of(cut)) for cut in self.cuts()], self.cutting)

    def version_1_key(self) -> str:
        return version_1.lhotse_key(self.index, self.rows)

    def clips(self) -> Clips:
        for cut in self.cuts():
            try:
                clip = _loaded(cut)
            except AudioError as error:
                yield Unreadable(cut.id, cut.language, str(error))
                continue
            is_too_long = cut.seconds > _WHOLE_UP_TO_SECONDS and not cut.reference
            yield from segments(clip, self.cutting) if is_too_long else [clip]

    def _content_of(self, cut: Cut) -> object:
        audio, names = cut.audio, [os.path.relpath(path, self.base) for path in _files_of(cut)]
        if isinstance(audio, Excerpt) and audio.pointer.digest:
            return names, audio.pointer.offset, audio.pointer.digest, audio.pointer.checksum, bool(audio.fault)
        try:
            return names, audio.verify()
        except AudioError:
            return names


def _loaded(cut: Cut) -> Clip:
    """With a pointer that has a digest, or else marked to be copied."""
    excerpt = cut.audio.as_excerpt() if isinstance(cut.audio, LhotseAudio) else cut.audio
    waveform = (excerpt or cut.audio).load()
    if excerpt and excerpt.pointer.digest:
        audio = replace(excerpt, pointer=excerpt.pointer.settled())
    else:
        audio = to_be_copied(cut.id, waveform)
    spans = [*cut.spans(), Span(waveform_digest(waveform), 0.0, len(waveform) / SAMPLE_RATE)]
    origins = (span for span in spans if span.is_by_content and span.recording != audio.pointer.digest)
    return Clip(replace(cut, audio=audio, origins=tuple(dict.fromkeys(origins)), fault=""), waveform)


def _labels_of(cut: Cut) -> tuple[object, ...]:
    audio = cut.audio
    return cut.id, cut.label, cut.reference, cut.language, cut.speaker, audio.start, audio.seconds, audio.channels


def _archive_of(cut: Cut) -> str | None:
    audio = cut.audio
    return audio.pointer.path if isinstance(audio, Excerpt) and (audio.pointer.size or audio.fault) else None


def _files_of(cut: Cut) -> list[Path]:
    return cut.audio.files() if isinstance(cut.audio, LhotseAudio) else [stored_path(cut.audio.pointer.settled().path)]
