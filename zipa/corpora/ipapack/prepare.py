"""Relabelling the released shards. Each gets a new manifest and a link to its audio, which is never copied."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from zipa.console import log
from zipa.corpora.base import required, split_named
from zipa.corpora.ipapack import layout
from zipa.corpora.ipapack.corrections import index_corrections, look_up
from zipa.corpora.labelling import Labelling, is_training
from zipa.corpora.shards import Shard, write_shards
from zipa.data.provenance import Source
from zipa.data.shar import audio_members, find_shards, mark_dropped, read_manifest, write_manifest
from zipa.errors import UNREADABLE, LabelError, ZipaError
from zipa.files import digest, find_files, fingerprint
from zipa.ipa.languages import language_code
from zipa.report import Report

RELEASES = {
    "ipapack": Source("IPAPack++", "those of its sources: CC0-1.0, CC-BY, CC-BY-SA, Apache-2.0"),
    "ipapack-pseudo": Source("ZIPA's pseudo-labels for VoxLingua107 and MMS ulab v2", "CC-BY-NC-SA-4.0"),
}
_CORRECTED = "corrected label"
_CHUNK = 5000


def prepare_ipapack(
    source: Source,
    root: Path,
    out: Path,
    labelling: Labelling,
    subsets: Sequence[str] = (),
    label_field: str = "text",
    corrections: Path | None = None,
    jobs: int = 1,
) -> Report:
    """Write `out/train`, `out/dev`, and a folder for each held-out set."""
    splits = _shards_by_split(root, subsets)
    held_out = [shard[0] for split, shards in splits.items() if split != "train" for shard in shards]
    ids = [_id_hash(cut["id"]) for manifest in held_out for cut in read_manifest(manifest)]
    database = index_corrections(corrections) if corrections else None
    relabeller = _Relabeller(labelling, label_field, database, np.unique(np.array(ids, np.uint64)))
    settings = labelling, label_field, database, fingerprint(held_out)

    def shard(split: str, paths: tuple[Path, Path]) -> Shard:
        return Shard(
            split, digest(settings, paths, fingerprint(paths)), lambda: partial(relabeller.write, split, *paths)
        )

    report = Report()
    write_shards((shard(s, paths) for s, shards in splits.items() for paths in shards), out, [source], report, jobs)
    report.write(out, label_field=label_field, corrections=corrections and str(corrections))
    if corrections:
        log.info("%d training labels were corrected", report.total().rewritten.get(_CORRECTED, 0))
    return report


def _shards_by_split(root: Path, subsets: Sequence[str]) -> dict[str, list[tuple[Path, Path]]]:
    root = root.resolve()
    archives = required(find_files(root, r"recording\..*\.tar"), "recording.*.tar", root)
    # A folder that was named on the command line still says what it holds.
    base = next((folder.parent for folder in (root, *root.parents) if folder.name.endswith("_shar")), root)
    if base == root and split_named(root.name) in ("dev", "test") and any(root.glob("recording.*.tar")):
        base = root.parent
    shard_counts: Counter[PurePath] = Counter(path.parent.relative_to(base) for path in archives)
    folders = sorted(layout.choose(shard_counts, subsets, ()))
    training = [folder for folder in folders if layout.role_of(folder) == "train"]
    flat = [folder for folder in training if layout.subset_of(folder) == layout.FLAT]
    if flat and (repeated := [folder for folder in training if folder not in flat]):
        if 2 * sum(map(shard_counts.__getitem__, flat)) < sum(map(shard_counts.__getitem__, repeated)):
            raise ZipaError(f"{base / flat[0]} is in no subset, and too small to be the filtered set; move it away")
        log.info("training on the filtered shards in %s, not on the subsets that they repeat", base / flat[0])
        folders = [folder for folder in folders if folder not in repeated]
    names = {folder: layout.split_of(folder) for folder in folders}
    dev = [folder for folder in folders if layout.role_of(folder) == "dev"]
    for folder in [folder for folder in dev if layout.subset_of(folder) == "librispeech"] or dev:
        names[folder] = "dev"  # the paper validates on LibriSpeech's
    splits: dict[str, list[tuple[Path, Path]]] = {}
    for folder, split in names.items():
        splits.setdefault(split, []).extend(find_shards(base / folder))
    return splits


def _id_hash(name: str) -> int:
    return int(digest(name)[:16], 16)


@dataclass(frozen=True)
class _Relabeller:
    labelling: Labelling
    label_field: str
    corrections: Path | None
    held_out: np.ndarray
    """The hashed ids of all cuts that must not be trained on."""

    def write(self, split: str, manifest: Path, archive: Path, new_manifest: Path, link: Path) -> Report:
        """A dropped cut keeps its line, marked, because the manifest has to stay in step with the archive."""
        link.symlink_to(archive)
        report = Report()
        cuts, sizes = read_manifest(manifest), (size for _, size in audio_members(archive))

        def relabelled() -> Iterator[dict[str, Any]]:
            while chunk := list(itertools.islice(cuts, _CHUNK)):
                names = [cut["id"] for cut in chunk]
                corrected = look_up(self.corrections, names) if self.corrections and is_training(split) else {}
                leaks = np.isin(np.array(list(map(_id_hash, names)), np.uint64), self.held_out)
                for cut, leak in zip(chunk, leaks.tolist(), strict=True):
                    supervision = (cut.get("supervisions") or [{}])[0]
                    language = supervision["language"] = _language(cut["id"], supervision)
                    try:
                        if not next(sizes, 0):
                            raise LabelError(UNREADABLE, f"{archive} is cut short")
                        if is_training(split) and (leak or "doreco" in cut["id"].lower()):
                            raise LabelError("also in a held-out set")
                        report.keep(language, cut["duration"], self._relabel(cut, supervision, split, corrected))
                    except LabelError as error:
                        report.drop(language, cut["id"], error.reason, error.detail)
                        mark_dropped(cut, error.reason)
                    yield cut

        write_manifest(new_manifest, relabelled())
        return report

    def _relabel(
        self, cut: dict[str, Any], supervision: dict[str, Any], split: str, corrected: dict[str, str | None]
    ) -> dict[str, int]:
        custom = supervision.get("custom") or {}
        ipa = supervision.get("text")
        if cut["id"] in corrected:
            if (ipa := corrected[cut["id"]]) is None:
                raise LabelError("flagged in the corrections")
        elif self.label_field != "text" and split in ("train", "dev"):  # test sets keep the paper's references
            # MLS has `phones` where the others have `original`.
            ipa = custom.get(self.label_field, custom.get("phones") if self.label_field == "original" else None)
            if not isinstance(ipa, str):
                raise LabelError(f"no field {self.label_field}", f"it has {', '.join(custom)}")
        label = self.labelling.label(
            self.labelling.restyled(ipa or "", supervision["language"], split), split, given=True
        )
        if is_training(split) and len((cut.get("recording") or {}).get("channel_ids") or [0]) > 1:
            raise LabelError("not mono")
        self.labelling.check_length(label.text, cut["duration"], split)
        if cut["id"] in corrected and ipa != supervision.get("text"):
            label.changes[_CORRECTED] += 1
        supervision.update(text=label.text, custom=custom | label.custom)
        return label.changes


def _language(name: str, supervision: dict[str, Any]) -> str:
    """DoReCo's ids are paths that hold `/wds/<language>/`."""
    return language_code(name.partition("/wds/")[2].partition("/")[0] or supervision.get("language"))
