"""Writing manifests for audio that lies elsewhere. They list only the cuts to use, and Lhotse can load each."""

import itertools
import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from zipa.data.cuts import Cut
from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.manifests import (
    AudioSource,
    Channels,
    Custom,
    CutManifest,
    Notes,
    RecordingManifest,
    Supervision,
    write_manifest,
)
from zipa.data.pointers import Excerpt
from zipa.data.shar import Shard, audio_members
from zipa.escaping import as_utf8
from zipa.files import relative_path


def write_pointing(path: Path, cuts: Iterable[Cut], split: Path) -> None:
    """Write a manifest at `path`, which is to end up in the folder `split`."""
    folder = as_utf8(_final_place(split))
    write_manifest(path, (_pointing(cut, folder) for cut in cuts))


def archive_of(shard: Shard, cuts: Sequence[Cut]) -> str:
    """The shard's archive, if Lhotse could read these cuts from it, pairing them by position as it does."""
    if shard.archive is None or not all(isinstance(cut.audio, Excerpt) and cut.audio.is_whole for cut in cuts):
        return ""
    pairs = itertools.zip_longest(audio_members(shard.archive), cuts)
    in_step = all(member and cut and member.name == cut.id for member, cut in pairs)
    return str(shard.archive.resolve()) if in_step else ""


def link(path: Path, target: Path, split: Path) -> None:
    """Make a link at `path`, which is to end up in `split`. It is relative, so that both can move together."""
    path.symlink_to(relative_path(target, _final_place(split)))


def _final_place(split: Path) -> str:
    return str(split.parent.resolve() / split.name)


def _pointing(cut: Cut, folder: str) -> CutManifest | dict[str, Any]:
    audio = cut.audio
    if isinstance(audio, LhotseAudio):
        return _relabelled(cut, audio)
    layout, pointer = audio.layout, audio.pointer.settled()
    pointer = replace(pointer, relative=_relative(pointer.path, folder))

    kind, source = pointer.lhotse_source()
    sources = (AudioSource(kind, layout.channels, source),)
    recording = RecordingManifest(
        layout.recording_id, sources, layout.rate, layout.frames, layout.seconds, layout.channels
    )
    channels = audio.channels or layout.channels
    channel = channels[0] if len(channels) == 1 else channels
    return CutManifest(
        cut.id,
        audio.start,
        audio.seconds,
        channel,
        (_supervision(cut, recording.id, channel),),
        recording,
        custom=Custom(Notes(pointer=pointer, origins=cut.origins, weight=cut.weight)),
        type="MonoCut" if len(channels) == 1 else "MultiCut",
    )


def _relabelled(cut: Cut, audio: LhotseAudio) -> dict[str, Any]:
    """0.2.0 passed a pool's own manifests on, whatever their sources and transforms."""
    fields = msgspec.json.decode(audio.manifest)
    supervision = _supervision(cut, fields.get("recording", fields)["id"], fields.get("channel", 0))
    custom = fields.get("custom", {}) | {"zipa": Notes(weight=cut.weight)}
    return fields | {"supervisions": [supervision], "custom": custom}


def _supervision(cut: Cut, recording_id: str, channel: Channels) -> Supervision:
    name = cut.supervision_id or cut.id
    return Supervision(
        name,
        recording_id,
        0.0,
        cut.audio.seconds,
        channel,
        cut.label,
        cut.language,
        cut.speaker,
        cut.gender,
        cut.custom,
    )


def _relative(path: str, folder: str) -> str:
    parent, name = os.path.split(path)
    return f"{_relative_folder(parent, folder)}/{name}"


_relative_folder = lru_cache(maxsize=256)(relative_path)
