"""Relabelling the released shards. Each gets a new manifest that points at its audio, which is never copied."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from zipa.console import log
from zipa.corpora.base import required
from zipa.corpora.drafts import Outcome, Task, drafting
from zipa.corpora.ipapack import layout
from zipa.corpora.ipapack.corrections import index_corrections, look_up
from zipa.corpora.labelling import Labelling
from zipa.data.cuts import Cut
from zipa.data.held_out import HeldOut
from zipa.data.linking import archive_of, write_pointing
from zipa.data.pointers import Excerpt
from zipa.data.provenance import Source
from zipa.data.shar import Shard, find_shards
from zipa.data.source import read_cuts
from zipa.data.splits import is_training, split_named
from zipa.errors import HELD_OUT, UNREADABLE, LabelError, ZipaError
from zipa.files import digest, find_files, fingerprint
from zipa.ipa.languages import language_code
from zipa.outputs import Output
from zipa.report import Report

RELEASES = {
    "ipapack": Source("IPAPack++", "those of its sources: CC0-1.0, CC-BY, CC-BY-SA, Apache-2.0"),
    "ipapack-pseudo": Source("ZIPA's pseudo-labels for VoxLingua107 and MMS ulab v2", "CC-BY-NC-SA-4.0"),
}
_CORRECTED = "corrected label"
_MALAY = "msa", "zsm", "zlm"
"""By their author's account, its corrections are worse than the original labels."""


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
    files = [path for shards in splits.values() for shard in shards for path in shard if path]
    report = Report()
    with drafting(Output(out, "prepare", files), jobs) as drafts:
        held_out = HeldOut()
        for split in filter(lambda split: not is_training(split), splits):
            held_out.add(split, read_cuts(splits[split]))
        database = index_corrections(corrections) if corrections else None
        relabeller = _Relabeller(out.resolve(), labelling, label_field, database, held_out)
        common = relabeller.out, labelling, label_field, database, held_out.digest()
        written = drafts.write(relabeller.task(split, shard, common) for split in splits for shard in splits[split])
        settings = {"label_field": label_field, "corrections": corrections and corrections.resolve().name}
        drafts.publish(written, [source], report, settings | {"labelling": labelling.described()})
    if corrections:
        log.info("%d training labels were corrected", report.total().rewritten.get(_CORRECTED, 0))
    return report


def _shards_by_split(root: Path, subsets: Sequence[str]) -> dict[str, list[Shard]]:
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
    splits: dict[str, list[Shard]] = {}
    for folder, split in names.items():
        splits.setdefault(split, []).extend(find_shards(base / folder))
    return splits


@dataclass(frozen=True)
class _Relabeller:
    out: Path
    labelling: Labelling
    label_field: str
    corrections: Path | None
    held_out: HeldOut

    def task(self, split: str, shard: Shard, common: object) -> Task:
        key = digest(common, shard, fingerprint(filter(None, shard)))
        return Task(split, key, lambda: partial(self.write, split, shard))

    def write(self, split: str, shard: Shard, manifest: Path, _archive: Path) -> Outcome:
        cuts, report, kept = list(read_cuts([shard])), Report(), []
        names = [cut.id for cut in cuts]
        corrected = look_up(self.corrections, names) if self.corrections and is_training(split) else {}
        for cut in cuts:
            cut.language = _language(cut)
            try:
                self._check(cut, split)
                report.keep(cut.language, cut.seconds, self._relabel(cut, split, corrected))
                kept.append(cut)
            except LabelError as error:
                report.drop(cut.language, cut.id, error.reason, error.detail)
        write_pointing(manifest, kept, self.out / split)
        return Outcome(report, len(kept), archive_of(shard, kept))

    def _check(self, cut: Cut, split: str) -> None:
        if not isinstance(cut.audio, Excerpt):
            raise LabelError(UNREADABLE, "its shard has no recording.*.tar")
        if cut.fault:
            raise LabelError(cut.fault)
        if cut.audio.fault:
            raise LabelError(UNREADABLE, cut.audio.fault)
        if not is_training(split):
            return
        if self.held_out.has_id(cut.id) or "doreco" in cut.id.lower() or self.held_out.split_of(cut):
            raise LabelError(HELD_OUT)
        if len(cut.audio.layout.channels) > 1:
            raise LabelError("not mono")

    def _relabel(self, cut: Cut, split: str, corrected: dict[str, str | None]) -> dict[str, int]:
        custom = cut.custom or {}
        ipa: str | None = cut.label
        if corrected.get(cut.id, "") is None:
            raise LabelError("flagged in the corrections")
        # Most rows only repeat the label as it was before it was simplified.
        repeated = custom.get("original"), custom.get("phones"), cut.label
        is_corrected = cut.id in corrected and corrected[cut.id] not in repeated and cut.language not in _MALAY
        if is_corrected:
            ipa = corrected[cut.id]
        elif self.label_field != "text" and split in ("train", "dev"):  # test sets keep the paper's references
            # MLS has `phones` where the others have `original`.
            ipa = custom.get(self.label_field, custom.get("phones") if self.label_field == "original" else None)
            if not isinstance(ipa, str):
                raise LabelError(f"no field {self.label_field}", f"it has {', '.join(custom)}")
        label = self.labelling.label(self.labelling.restyled(ipa or "", cut.language, split), split, given=True)
        self.labelling.check_length(label.text, cut.seconds, split)
        if is_corrected:
            label.changes[_CORRECTED] += 1
        cut.label, cut.custom = label.text, custom | label.custom
        return label.changes


def _language(cut: Cut) -> str:
    """DoReCo's ids are paths that hold `/wds/<language>/`."""
    return language_code(cut.id.partition("/wds/")[2].partition("/")[0] or cut.language)
