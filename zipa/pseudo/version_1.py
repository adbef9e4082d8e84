"""The hypotheses that 0.2.0 stored. It named a shard by its files' paths and times, and kept no confidences."""

import gzip
from collections.abc import Sequence
from pathlib import Path

import msgspec

from zipa.data.cuts import Cut
from zipa.data.index import CutIndex
from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.pointers import Excerpt
from zipa.data.provenance import check_links
from zipa.data.shar import Shard, archive_beside, shard_paths
from zipa.data.source import manifests_with_audio
from zipa.errors import UNREADABLE
from zipa.files import digest, fingerprint
from zipa.ipa.languages import UNKNOWN, language_code
from zipa.pseudo.clips import CLIPS_PER_SHARD
from zipa.report import Report


def packed_key(path: Path, cutting: str, *start: int) -> str:
    return digest(str(path), fingerprint([path]), cutting, *start)


def files_key(root: Path, names: Sequence[Path], languages: Sequence[str], cutting: str) -> str:
    described = (
        f"_Recording(name={str(name)!r}, language={language!r}, "
        f"pointer=Pointer(path={str(root / name)!r}, offset=0, size=0, zip_member=''))"
        for name, language in zip(names, languages, strict=True)
    )
    state = fingerprint(root / name for name in names if (root / name).exists())
    return digest(_Verbatim(f"[{', '.join(described)}]"), state, cutting)


def lhotse_key(index: CutIndex, rows: range) -> str:
    audio = [index.cut(row).audio for row in rows]
    archive = next((Path(x.pointer.path) for x in audio if isinstance(x, Excerpt)), None)
    shard = next((s for s in index.shards if s.archive and s.archive.resolve() == archive), index.shards[0])
    state = str(shard.manifest.resolve()), fingerprint(filter(None, shard))
    if shard.archive:
        return digest(state)
    files = [path for x in audio if isinstance(x, LhotseAudio) for path in x.files() if path.exists()]
    return digest(state, rows.start // CLIPS_PER_SHARD, fingerprint(files))


def read_hypotheses(folder: Path, teacher_key: str) -> dict[str, str]:
    """By the id of the cut."""
    return msgspec.json.decode(gzip.decompress((folder / f"{teacher_key}.json.gz").read_bytes()), type=dict[str, str])


def read_cuts(folder: Path) -> tuple[list[Cut], Report]:
    """The cuts that the teachers heard, each whole, and an account of the others."""
    path = shard_paths(folder, 0)[0]
    check_links(folder)
    cuts, report = [], Report()
    for manifest, audio in manifests_with_audio(Shard(path, archive_beside(path))):
        supervisions = sorted(manifest.supervisions, key=lambda supervision: supervision.start or 0)
        language = language_code(supervisions[0].language if supervisions else UNKNOWN)
        if manifest.custom and manifest.custom.dropped:
            report.drop(language, manifest.id, manifest.custom.dropped, manifest.custom.detail or "")
        elif isinstance(audio, Excerpt) and audio.fault:
            report.drop(language, manifest.id, UNREADABLE, audio.fault)
        else:
            texts = (own.text or (own.custom or {}).get("reference") or "" for own in supervisions)
            cuts.append(Cut(manifest.id, audio, " ".join(texts).strip(), language))
    return cuts, report


class _Verbatim(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)
