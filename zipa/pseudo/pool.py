"""Speech to be labelled."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zipa.audio.read import AUDIO_FILES
from zipa.corpora.base import required
from zipa.data.index import CutIndex
from zipa.data.provenance import Source, sources_of
from zipa.data.shar import has_cuts
from zipa.errors import ZipaError
from zipa.files import find_files
from zipa.pseudo import recordings
from zipa.pseudo.clips import PoolShard
from zipa.pseudo.indexed import indexed_shards

_VOXLINGUA, _MMS = Source("VoxLingua107", "CC-BY-4.0"), Source("MMS ulab v2", "CC-BY-NC-SA-4.0")
_PACKED = {".zip": recordings.zip_shards, ".tar": recordings.tar_shards, ".parquet": recordings.parquet_shards}


class Pool(NamedTuple):
    shards: list[PoolShard]
    sources: list[Source]
    places: list[Path]
    """The files and folders that it is read from."""


def open_pool(root: Path, cutting: str, run_commands: bool = False, ignored: Sequence[Path] = ()) -> Pool:
    """`root` is Lhotse cuts, or holds zips, WebDataset tars, MMS's Parquet files, or recordings."""
    has_train = has_cuts(root / "train") and (root / "train").resolve() not in map(Path.resolve, ignored)
    lhotse = root / "train" if has_train else root
    if has_cuts(lhotse) or re.search(r"\.jsonl(\.gz)?$", root.name):
        index = CutIndex(lhotse, run_commands)
        return Pool(list(indexed_shards(index, cutting)), sources_of(lhotse), index.places())

    root = root.resolve()
    found = find_files(root, rf"{AUDIO_FILES}|.*\.(zip|tar|parquet)", ignored)
    files = required(found, "audio, zip, tar or Parquet files", root)
    if shar := next((path for path in files if path.name.startswith("recording.") and path.suffix == ".tar"), None):
        raise ZipaError(f"{root} has Lhotse Shar in {shar.parent}; name each such folder with --data")
    shards = [shard for path in files if path.suffix in _PACKED for shard in _PACKED[path.suffix](path, cutting)]
    loose = [path for path in files if path.suffix not in _PACKED]
    shards += recordings.file_shards(loose, root if root.is_dir() else root.parent, cutting)
    own = _VOXLINGUA if "voxlingua" in root.name.lower() else Source(root.name)
    sources = (_MMS if path.suffix == ".parquet" else own for path in files)
    return Pool(shards, list(dict.fromkeys(sources)), list({path.parent for path in files}))
