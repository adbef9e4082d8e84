"""The one reader of Lhotse data. It gives a cut for each supervision, joined to its audio by id and content."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from zipa.data.cuts import Cut
from zipa.data.joining import AudioFinder
from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.manifests import CutManifest, Notes, Supervision, manifest_lines, parse_manifests
from zipa.data.pointers import Excerpt
from zipa.data.provenance import as_first_linked, check_split
from zipa.data.shar import Shard, archive_beside, find_shards
from zipa.data.supervisions import Placed, cover, fills, other_speakers, placed_supervisions
from zipa.errors import ZipaError
from zipa.ipa.languages import UNKNOWN

PARTIAL = "supervision partly outside its cut"
"""The `fault` of a cut that holds only some of what its supervision's text says."""
_NO_NOTES, _UNSUPERVISED = Notes(), Supervision()


def shards_of(source: Path) -> list[Shard]:
    """`source` is a folder of Shar, or a file of cuts or of supervisions."""
    if source.is_file():
        return [Shard(source, archive_beside(source))]
    if not source.exists():
        raise ZipaError(f"{source} does not exist")
    shards = find_shards(source)
    check_split(source, len(shards))
    if not shards:
        splits = sorted({path.parent.name for path in source.glob("*/cuts.*jsonl.gz")})
        raise ZipaError(f"{source} holds no Lhotse cuts" + (f"; its splits are {', '.join(splits)}" if splits else ""))
    moved = [as_first_linked(shard.manifest) for shard in shards]
    if lost := [manifest for manifest in moved if not manifest.exists()]:
        raise ZipaError(f"{source} has a link to {lost[0]}, which is gone; make it again")
    return [Shard(manifest, archive_beside(manifest)) for manifest in moved]


def read_cuts(shards: Iterable[Shard]) -> Iterator[Cut]:
    """A supervision that several cuts carry comes once. Those that no cut holds whole come last."""
    seen = _Sightings()
    for shard in shards:
        audio_of = AudioFinder(shard).audio_of
        for manifest, line in parse_manifests(_lines(shard.manifest), shard.manifest):
            audio = audio_of(manifest, line)
            if manifest.custom and manifest.custom.dropped:  # 0.2.0 kept the lines of the cuts that it rejected
                continue
            supervisions = manifest.supervisions
            if len(supervisions) == 1 and fills(supervisions[0], manifest):
                yield _cut(manifest.id, manifest, supervisions[0], audio)
            elif placed := list(placed_supervisions(manifest)):
                yield from seen.whole_among(manifest, _without_supervisions(audio), placed)
            else:
                yield _cut(manifest.id, manifest, _UNSUPERVISED, audio)
    yield from seen.the_rest()


def manifests_with_audio(shard: Shard) -> Iterator[tuple[CutManifest, Excerpt | LhotseAudio]]:
    """Each of a shard's lines, with all of that cut's audio."""
    audio_of = AudioFinder(shard).audio_of
    return ((cut, audio_of(cut, line)) for cut, line in parse_manifests(_lines(shard.manifest), shard.manifest))


def _lines(path: Path) -> Iterator[bytes]:
    """Lhotse itself reads what is not a cut on each line: JSON or YAML, or supervisions beside their recordings."""
    is_supervisions = "supervisions" in path.name and "cuts" not in path.name
    if not (is_supervisions or re.search(r"\.(json|ya?ml)(\.gz)?$", path.name)):
        return manifest_lines(path)
    from lhotse import CutSet, load_manifest

    try:
        cuts = load_manifest(path.absolute())
        if is_supervisions:
            recordings = load_manifest(path.absolute().with_name(path.name.replace("supervisions", "recordings")))
            cuts = CutSet.from_manifests(recordings, cuts).filter(lambda cut: cut.supervisions)
        return iter([msgspec.json.encode(cut.to_dict()) for cut in cuts])
    except OSError:
        raise
    except Exception as error:  # Lhotse checks its input with assertions of many kinds
        raise ZipaError(f"Lhotse cannot read {path}: {' '.join(str(error).split())[:200]}") from None


def _cut(name: str, manifest: CutManifest, supervision: Supervision, audio: Excerpt | LhotseAudio) -> Cut:
    notes = (manifest.custom and manifest.custom.zipa) or _NO_NOTES
    speaker = supervision.speaker
    return Cut(
        name,
        audio,
        supervision.text or "",
        supervision.language or UNKNOWN,
        None if speaker is None else str(speaker),
        supervision.id,
        supervision.custom,
        supervision.gender,
        notes.origins,
        notes.weight,
    )


def _without_supervisions(audio: Excerpt | LhotseAudio) -> Excerpt | LhotseAudio:
    """A long recording's line would otherwise be repeated whole for each of its supervisions."""
    if isinstance(audio, Excerpt):
        return audio
    fields = msgspec.json.decode(audio.manifest)
    return replace(audio, manifest=msgspec.json.encode(fields | {"supervisions": []})) if "start" in fields else audio


class _Sighting(NamedTuple):
    manifest: CutManifest
    audio: Excerpt | LhotseAudio
    placed: Placed

    def cut(self, name: str, start: float, end: float, muted: tuple[int, ...] = ()) -> Cut:
        """For the supervision, with the audio from `start` to `end` of the cut in which it was seen."""
        whole, seconds = self.audio, round(end - start, 6)
        audio = replace(whole, start=whole.start + start, seconds=seconds)
        if self.placed.channels:
            audio = replace(audio, channels=self.placed.channels)
        if isinstance(audio, LhotseAudio):
            audio = replace(audio, track=self.placed.track, muted=muted)
        cut = _cut(name, self.manifest, self.placed.supervision, audio)
        cut.origins = tuple(span.part(start, end, whole.seconds) for span in cut.origins)
        return cut


class _Sightings:
    """The supervisions that share a cut, or that do not fill theirs."""

    def __init__(self) -> None:
        self._given: set[int] = set()
        self._partial: dict[int, list[_Sighting]] = defaultdict(list)

    def whole_among(self, manifest: CutManifest, audio: Excerpt | LhotseAudio, everyone: list[Placed]) -> Iterator[Cut]:
        for placed in everyone:
            own = placed.supervision
            key = hash((own.id, own.recording_id, own.channel, own.text, round(placed.end - placed.start, 2)))
            sighting = _Sighting(manifest, audio, placed)
            if placed.heard_end <= placed.heard_start or not placed.is_whole:
                if key not in self._given:
                    self._partial[key].append(sighting)
            elif key not in self._given or (manifest.tracks and len(everyone) == 1):  # each mix is other audio
                self._given.add(key)
                self._partial.pop(key, None)
                name = manifest.id if len(everyone) == 1 else own.id or f"{manifest.id}-{placed.start:.2f}"
                muted = other_speakers(placed, everyone) if manifest.tracks else ()
                yield sighting.cut(name, placed.heard_start, placed.heard_end, muted)

    def the_rest(self) -> Iterator[Cut]:
        """A supervision that windows have divided is put together again, if their recording can still be read."""
        for sightings in self._partial.values():
            first = sightings[0]
            has_recording = isinstance(first.audio, LhotseAudio) and not first.manifest.tracks
            if has_recording and cover([sighting.placed for sighting in sightings]):
                yield first.cut(first.placed.supervision.id, first.placed.start, first.placed.end)
                continue
            for sighting in sightings:
                placed = sighting.placed
                name = f"{sighting.manifest.id}-{placed.supervision.id}"
                cut = sighting.cut(name, placed.heard_start, max(placed.heard_end, placed.heard_start))
                yield replace(cut, label="", custom=None, supervision_id=name, fault=PARTIAL)
