"""Joining a line of a manifest to its audio: by id and digest in an archive, or by what the line itself says."""

import os
from collections import defaultdict, deque
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from zipa.audio import SAMPLE_RATE
from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.manifests import CutManifest, as_tuple
from zipa.data.pointers import Excerpt, Layout, Pointer
from zipa.data.provenance import is_prepared_split
from zipa.data.shar import Member, Shard, audio_members
from zipa.errors import ZipaError
from zipa.escaping import as_utf8


class AudioFinder:
    """Finds the audio of each cut of one shard."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._folder = as_utf8(str(shard.manifest.resolve().parent))
        self._archive = as_utf8(str(shard.archive.resolve())) if shard.archive else ""
        # A cut that has been through Lhotse still has our digest, although its audio may have been changed on purpose.
        self._checks_digests = is_prepared_split(shard.manifest.parent)
        members = list(audio_members(shard.archive)) if shard.archive else []
        self._members = {member.name: member for member in reversed(members)}
        self._namesakes: dict[str, deque[Member]] = defaultdict(deque)
        """Where cuts share an id, they take its members in turn."""
        for member in members if len(self._members) < len(members) else ():
            self._namesakes[member.name].append(member)

    def audio_of(self, manifest: CutManifest, line: bytes) -> Excerpt | LhotseAudio:
        recording = manifest.recording
        if recording and manifest.custom and (pointer := _pointer_of(manifest)):
            layout = Layout(recording.id, recording.sampling_rate, recording.num_samples, recording.sources[0].channels)
            channels = as_tuple(manifest.channel)
            own = channels if channels != layout.channels else ()
            return Excerpt(self._nearest(manifest.id, pointer), layout, manifest.start or 0.0, manifest.seconds, own)
        kind = recording.sources[0].type if recording and len(recording.sources) == 1 else None
        if self._archive or kind == "shar":
            return self._in_archive(manifest)
        is_one_file = kind == "file" and not (recording and recording.transforms)
        return LhotseAudio(line, self._folder, 0.0, manifest.seconds, is_one_file)

    def _in_archive(self, manifest: CutManifest) -> Excerpt:
        if not self._archive:
            beside = self._shard.manifest
            raise ZipaError(f"the recording.*.tar that belongs beside {beside} is missing, or is a link to nothing")
        recording, seconds = manifest.recording, manifest.seconds
        recording_id, rate = (recording.id, recording.sampling_rate) if recording else (manifest.id, SAMPLE_RATE)
        layout = Layout(recording_id, rate, round(seconds * rate), as_tuple(manifest.channel))
        notes = manifest.custom and manifest.custom.zipa
        stated = notes.digest if notes and self._checks_digests else ""
        if not (member := self._take(manifest.id)):
            fault = f"{self._archive} has no audio for this cut: it is cut short, damaged, or belongs to other cuts"
            return Excerpt(Pointer(self._archive, digest=stated), layout, 0.0, seconds, (), fault)
        pointer = Pointer(self._archive, member.offset, member.size, "", stated or member.digest)
        fault = "" if pointer.digest == member.digest else f"{pointer} is damaged, or is not this cut's audio"
        return Excerpt(pointer, layout, 0.0, seconds, (), fault)

    def _nearest(self, name: str, pointer: Pointer) -> Pointer:
        """An archive beside the manifest may be a local copy of the one that is pointed at."""
        if self._archive and (member := self._take(name)) and member.digest == pointer.digest:
            return Pointer(self._archive, member.offset, member.size, digest=member.digest)
        return replace(pointer, relative=_joined(self._folder, pointer.relative)) if pointer.relative else pointer

    def _take(self, name: str) -> Member | None:
        if self._namesakes and self._namesakes[name]:
            return self._namesakes[name].popleft()
        return self._members.get(name)


@lru_cache(maxsize=16)
def _joined(folder: str, relative: str) -> str:
    return os.path.normpath(Path(folder, relative))


def _pointer_of(manifest: CutManifest) -> Pointer | None:
    """Ours, unless the cut has since been given another source or a transform."""
    custom, recording = manifest.custom, manifest.recording
    if not (custom and recording and len(recording.sources) == 1) or recording.transforms:
        return None
    pointer = custom.zipa and custom.zipa.pointer
    if not pointer and isinstance(custom.pointer, dict):
        try:
            pointer = msgspec.convert(custom.pointer, Pointer)
        except msgspec.ValidationError:
            return None
    source = recording.sources[0]
    return pointer if pointer and (source.type == "command" or source.source == pointer.path) else None
