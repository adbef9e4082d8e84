"""Speech to be labelled, in shards that can be worked on one by one."""

import contextlib
import itertools
import json
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from zipa.audio.cutting import cut_at_pauses, cut_at_random
from zipa.audio.read import AUDIO_FILES, read_audio
from zipa.corpora.base import required
from zipa.data.index import load_member, load_unarchived, shards_of
from zipa.data.pointers import Pointer, pointing_cut
from zipa.data.provenance import Source, sources_of
from zipa.data.shar import audio_members, read_manifest, why_dropped
from zipa.errors import AudioError, ZipaError, some
from zipa.files import digest, find_files, fingerprint
from zipa.ipa.languages import UNKNOWN, language_code

_VOXLINGUA, _MMS = Source("VoxLingua107", "CC-BY-4.0"), Source("MMS ulab v2", "CC-BY-NC-SA-4.0")
_CLIPS_PER_SHARD, _FILES_PER_SHARD = 2000, 100
_NOT_LANGUAGES = {"wav", "ogg", "raw", "dev", "val", "all", "new", "old", "mic"}


class Clip(NamedTuple):
    cut: dict[str, Any]
    audio: np.ndarray | AudioError | None
    """None for a cut that was dropped when its corpus was prepared."""


@dataclass(frozen=True)
class PoolShard:
    key: str
    """Changes whenever its clips would."""
    clips: Callable[[], Iterator[Clip]]
    archive: Path | None = None
    """The Shar archive that its cuts are in step with."""
    copies_audio: bool = False
    """Its audio cannot be read piece by piece where it lies, so it has to be stored as Shar."""


def open_pool(root: Path, cutting: str) -> tuple[list[PoolShard], list[Source]]:
    """`root` is Lhotse cuts, or holds zips, WebDataset tars, MMS's Parquet files, or recordings."""
    root = root.resolve()
    lhotse = root / "train" if any((root / "train").glob("cuts.*")) else root
    if any(lhotse.glob("cuts.*")) or re.search(r"\.jsonl(\.gz)?$", root.name):
        return [shard for pair in shards_of(lhotse) for shard in _lhotse_shards(*pair)], sources_of(lhotse)
    files = required(
        find_files(root, rf"{AUDIO_FILES}|.*\.(zip|tar|parquet)"), "audio, zip, tar or Parquet files", root
    )
    if shar := next((path for path in files if path.name.startswith("recording.") and path.suffix == ".tar"), None):
        raise ZipaError(f"{root} has Lhotse Shar in {shar.parent}; name each such folder with --data")
    base = root if root.is_dir() else root.parent
    packed = {".zip": _zip_shards, ".tar": _tar_shards, ".parquet": _parquet_shards}
    shards = [shard for path in files if path.suffix in packed for shard in packed[path.suffix](path, cutting)]
    shards += _file_shards([path for path in files if path.suffix not in packed], base, cutting)
    is_voxlingua = "voxlingua" in root.name.lower()
    sources = (
        _MMS if path.suffix == ".parquet" else _VOXLINGUA if is_voxlingua else Source(root.name) for path in files
    )
    return shards, list(dict.fromkeys(sources))


def _attempt(load: Callable[[], np.ndarray]) -> np.ndarray | AudioError:
    try:
        return load()
    except AudioError as error:
        return error


def _failed(name: str, error: object, language: str = UNKNOWN) -> Clip:
    return Clip({"id": name, "duration": 0.0, "supervisions": [{"language": language}]}, AudioError(str(error)))


def _lhotse_shards(manifest: Path, archive: Path | None) -> Iterator[PoolShard]:
    state = str(manifest.resolve()), fingerprint([manifest, archive] if archive else [manifest])
    if archive:
        yield PoolShard(digest(state), partial(_shar_clips, manifest, archive), archive.resolve())
        return
    cuts = read_manifest(manifest)
    for number in itertools.count():
        if not (group := list(itertools.islice(cuts, _CLIPS_PER_SHARD))):
            return
        # Audio that was out of reach, and is back, has to be labelled after all.
        named = (source for cut in group for source in (cut.get("recording") or {}).get("sources", ()))
        files = [path for source in named if source["type"] == "file" and (path := Path(source["source"])).exists()]
        yield PoolShard(
            digest(state, number, fingerprint(files)), partial(_manifest_clips, list(map(json.dumps, group)))
        )


def _shar_clips(manifest: Path, archive: Path) -> Iterator[Clip]:
    members = audio_members(archive)
    for cut in read_manifest(manifest):
        load = partial(load_member, archive, *next(members, (0, 0)))
        yield Clip(cut, None if why_dropped(cut) else _attempt(load))


def _manifest_clips(lines: list[str]) -> Iterator[Clip]:
    return (Clip(json.loads(line), _attempt(partial(load_unarchived, line))) for line in lines)


class _Recording(NamedTuple):
    name: str
    language: str
    pointer: Pointer


def _pieces(recording: _Recording, waveform: np.ndarray | AudioError, cutting: str) -> Iterator[Clip]:
    name, language, pointer = recording
    if isinstance(waveform, AudioError):
        yield _failed(name, waveform, language)
        return
    edges = cut_at_random(waveform, name.encode()) if cutting == "random" else cut_at_pauses(waveform)
    for start, end in itertools.pairwise(edges):
        own_name = name if len(edges) == 2 else f"{name}-{start // 16:08d}"
        yield Clip(pointing_cut(own_name, pointer, start, end, len(waveform), language), waveform[start:end])


def _pointed_clips(recordings: Iterable[_Recording], cutting: str) -> Iterator[Clip]:
    for recording in recordings:
        yield from _pieces(recording, _attempt(recording.pointer.load), cutting)


def _language_in(*names: str) -> str:
    """The first of these folder names that is a language's code."""
    codes = (
        name for name in names if re.fullmatch("[a-z]{2,3}([-_][A-Za-z]{2})?", name) and name not in _NOT_LANGUAGES
    )
    return language_code(next(codes, None))


def _file_shards(paths: Sequence[Path], root: Path, cutting: str) -> Iterator[PoolShard]:
    """A file's name decides whether a shard ends with it, so that a new file disturbs only one shard."""
    group: list[Path] = []
    for path in paths:
        group.append(path)
        if path is paths[-1] or int(digest(str(path.relative_to(root))), 16) % _FILES_PER_SHARD == 0:
            names = [path.relative_to(root) for path in group]
            recordings = [_Recording(str(n), _language_in(*n.parts[:-1]), Pointer(str(root / n))) for n in names]
            state = fingerprint(path for path in group if path.exists())
            yield PoolShard(digest(recordings, state, cutting), partial(_pointed_clips, recordings, cutting))
            group = []


def _zip_shards(path: Path, cutting: str) -> Iterator[PoolShard]:
    for start in range(0, max(len(_zip_members(path)), 1), _CLIPS_PER_SHARD):
        yield PoolShard(
            digest(str(path), fingerprint([path]), cutting, start), partial(_zip_clips, path, start, cutting)
        )


def _is_audio(member: str) -> bool:
    return bool(re.fullmatch(AUDIO_FILES, member, re.I)) and not re.search(r"(^|/)(\._|__MACOSX)", member)


def _zip_members(path: Path) -> list[zipfile.ZipInfo]:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return [member for member in archive.infolist() if _is_audio(member.filename)]
    return []


def _zip_clips(path: Path, start: int, cutting: str) -> Iterator[Clip]:
    """VoxLingua107's members are `<language>/<name>.wav`."""
    members = _zip_members(path)[start : start + _CLIPS_PER_SHARD]
    if not members:
        yield _failed(path.name, f"{path} is damaged, or holds no audio")
    for member in members:
        language = _language_in(*PurePosixPath(member.filename).parts[:-1], path.stem)
        pointer = Pointer(str(path), member.header_offset, member.compress_size or 1, member.filename)
        yield from _pointed_clips([_Recording(member.filename.rpartition(".")[0], language, pointer)], cutting)


def _tar_shards(path: Path, cutting: str) -> Iterator[PoolShard]:
    yield PoolShard(digest(str(path), fingerprint([path]), cutting), partial(_tar_clips, path, cutting))


def _tar_clips(path: Path, cutting: str) -> Iterator[Clip]:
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
        yield _failed(path.name, f"{path} is damaged: {error}")
    by_folder = _language_in(path.parent.name)
    yield from _pointed_clips((_Recording(k, languages.get(k, by_folder), p) for k, p in pointers.items()), cutting)


def _parquet_shards(path: Path, cutting: str) -> Iterator[PoolShard]:
    key = digest(str(path), fingerprint([path]), cutting)
    yield PoolShard(key, partial(_parquet_clips, path, cutting), copies_audio=True)


def _parquet_clips(path: Path, cutting: str) -> Iterator[Clip]:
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
            recording = _Recording(str(row["id"]), code if re.fullmatch("[a-z]{3}", code) else UNKNOWN, Pointer(""))
            yield from _pieces(
                recording, _attempt(partial(read_audio, data if isinstance(data, bytes) else b"")), cutting
            )
    except (pyarrow.ArrowException, OSError) as error:
        yield _failed(path.name, f"{path} is damaged: {error}")
