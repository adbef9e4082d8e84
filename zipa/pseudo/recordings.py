"""A pool of recordings: loose files, or those in zips, WebDataset tars and Parquet files."""

import contextlib
import json
import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import AUDIO_FILES, read_audio
from zipa.data.cuts import Cut
from zipa.data.digests import bytes_digest, file_digest, waveform_digest
from zipa.data.pointers import Excerpt, Pointer, point_at
from zipa.data.spans import Span
from zipa.errors import AudioError, ZipaError, some
from zipa.escaping import as_utf8
from zipa.files import digest
from zipa.ipa.languages import UNKNOWN, language_code
from zipa.pseudo import version_1
from zipa.pseudo.clips import CLIPS_PER_SHARD, Clip, Clips, PoolShard, Unreadable, segments, state_of, to_be_copied

_FILES_PER_SHARD = 100
_NOT_LANGUAGES = {"wav", "ogg", "raw", "dev", "val", "all", "new", "old", "mic"}
_DECODERS_MAY_DIFFER_SECONDS = 0.01


class _Recording(NamedTuple):
    name: str
    language: str
    audio: Pointer | bytes


def _clips(recordings: Iterable[_Recording], cutting: str) -> Clips:
    for recording in recordings:
        try:
            whole = _decoded(recording)
        except AudioError as error:
            yield Unreadable(recording.name, recording.language, str(error))
        else:
            yield from segments(whole, cutting)


def _decoded(recording: _Recording) -> Clip:
    name, language, audio = as_utf8(recording.name), recording.language, recording.audio
    if isinstance(audio, bytes):
        waveform, excerpt, content = read_audio(audio), None, bytes_digest(audio)
    else:
        waveform, excerpt, content = _read(audio), point_at(audio, name), audio.found_digest()
    origins = tuple(Span(own, 0.0, len(waveform) / SAMPLE_RATE) for own in (content, waveform_digest(waveform)))
    return Clip(Cut(name, _where(name, excerpt, waveform), language=language, origins=origins), waveform)


def _read(pointer: Pointer) -> np.ndarray:
    if not pointer.size:
        return read_audio(Path(pointer.path))
    with pointer.opened() as file:
        try:
            return read_audio(file.read())
        except AudioError as error:
            raise AudioError(f"{pointer}: {error}") from None


def _where(name: str, excerpt: Excerpt | None, waveform: np.ndarray) -> Excerpt:
    """Labels may point at a recording only if Lhotse's decoder makes the same of it as ours."""
    if excerpt and abs(_seconds_for_lhotse(excerpt) - len(waveform) / SAMPLE_RATE) <= _DECODERS_MAY_DIFFER_SECONDS:
        return excerpt
    return to_be_copied(name, waveform)


def _seconds_for_lhotse(excerpt: Excerpt) -> float:
    """An Ogg file's stated length includes any gaps between its timestamps, which Lhotse's decoder does not fill."""
    with excerpt.pointer.opened(in_memory=False) as file:
        if file.read(4) != b"OggS":
            return excerpt.seconds
    try:
        return len(excerpt.load()) / SAMPLE_RATE
    except AudioError:
        return 0.0


def _language_in(*names: str) -> str:
    """The first of these folder names that is a language's code."""
    codes = (
        name for name in names if re.fullmatch("[a-z]{2,3}([-_][A-Za-z]{2})?", name) and name not in _NOT_LANGUAGES
    )
    return language_code(next(codes, None))


def file_shards(paths: Sequence[Path], root: Path, cutting: str) -> Iterator[PoolShard]:
    """A file's name decides whether a shard ends with it, so that a new file disturbs only one shard."""
    names: list[Path] = []
    for path in paths:
        names.append(path.relative_to(root))
        if path is paths[-1] or int(digest(str(names[-1])), 16) % _FILES_PER_SHARD == 0:
            languages = [_language_in(*name.parts[:-1]) for name in names]
            recordings = [
                _Recording(str(n), code, Pointer(str(root / n))) for n, code in zip(names, languages, strict=True)
            ]
            yield PoolShard(
                root,
                state_of([root / name for name in names], names, cutting),
                partial(_identify_files, root, names, cutting),
                partial(_clips, recordings, cutting),
                partial(version_1.files_key, root, names, languages, cutting),
            )
            names = []


def _identify_files(root: Path, names: list[Path], *settings: object) -> str:
    return digest([(str(name), file_digest(root / name)) for name in names], settings)


def _packed_shard(path: Path, cutting: str, clips: partial[Clips], *settings: object) -> PoolShard:
    identify = partial(_identify_files, path.parent, [Path(path.name)], cutting, *settings)
    return PoolShard(
        path.parent, state_of([path], cutting), identify, clips, partial(version_1.packed_key, path, cutting)
    )


def zip_shards(path: Path, cutting: str) -> Iterator[PoolShard]:
    members = _zip_members(path)
    for start in range(0, max(len(members), 1), CLIPS_PER_SHARD):
        own = [(x.filename, x.header_offset, x.CRC) for x in members[start : start + CLIPS_PER_SHARD]]
        yield PoolShard(
            path.parent,
            state_of([path], cutting, start),
            partial(str, digest(path.name, own, cutting)),
            partial(_zip_clips, path, start, cutting),
            partial(version_1.packed_key, path, cutting, start),
        )


def _is_audio(member: str) -> bool:
    return bool(re.fullmatch(AUDIO_FILES, member, re.I)) and not re.search(r"(^|/)(\._|__MACOSX)", member)


def _zip_members(path: Path) -> list[zipfile.ZipInfo]:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return [member for member in archive.infolist() if _is_audio(member.filename)]
    return []


def _zip_clips(path: Path, start: int, cutting: str) -> Clips:
    """VoxLingua107's members are `<language>/<name>.wav`."""
    members = _zip_members(path)[start : start + CLIPS_PER_SHARD]
    if not members:
        yield Unreadable(path.name, UNKNOWN, f"{path} is damaged, or holds no audio")
    for member in members:
        language = _language_in(*PurePosixPath(member.filename).parts[:-1], path.stem)
        pointer = Pointer(str(path), member.header_offset, member.compress_size or 1, member.filename)
        yield from _clips([_Recording(member.filename.rpartition(".")[0], language, pointer)], cutting)


def tar_shards(path: Path, cutting: str) -> Iterator[PoolShard]:
    yield _packed_shard(path, cutting, partial(_tar_clips, path, cutting), _language_in(path.parent.name))


def _tar_clips(path: Path, cutting: str) -> Clips:
    """WebDataset: `<key>.wav`, and a `<key>.json` that has `lang`. A key may hold dots."""
    pointers, languages = {}, {}
    try:
        with tarfile.open(path, "r:") as archive:
            for member in archive:
                key, _, suffix = member.name.rpartition(".")
                if member.isfile() and _is_audio(member.name):
                    pointers[key] = Pointer(str(path), member.offset_data, member.size or 1)
                elif suffix == "json" and (file := archive.extractfile(member)):
                    with contextlib.suppress(ValueError, LookupError, TypeError):  # the folder names it too
                        languages[key] = language_code(str(json.load(file)["lang"]))
    except tarfile.TarError as error:
        yield Unreadable(path.name, UNKNOWN, f"{path} is damaged: {error}")
    by_folder = _language_in(path.parent.name)
    yield from _clips((_Recording(k, languages.get(k, by_folder), p) for k, p in pointers.items()), cutting)


def parquet_shards(path: Path, cutting: str) -> Iterator[PoolShard]:
    yield _packed_shard(path, cutting, partial(_parquet_clips, path, cutting))


def _parquet_clips(path: Path, cutting: str) -> Clips:
    """MMS ulab v2: whole recordings, in the columns `id`, `iso3` and `audio`."""
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(path)
        if not {"id", "audio"} <= set(table.schema_arrow.names):
            raise ZipaError(
                f"{path}: expected the columns id, iso3 and audio, but found {some(table.schema_arrow.names)}"
            )
        for batch in table.iter_batches(1):
            (row,) = batch.to_pylist()
            data = row["audio"].get("bytes") if isinstance(row["audio"], dict) else row["audio"]
            code = str(row.get("iso3")).strip().lower()
            language = code if re.fullmatch("[a-z]{3}", code) else UNKNOWN
            yield from _clips([_Recording(str(row["id"]), language, data if isinstance(data, bytes) else b"")], cutting)
    except (pyarrow.ArrowException, OSError) as error:
        yield Unreadable(path.name, UNKNOWN, f"{path} is damaged: {error}")
