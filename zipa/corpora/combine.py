"""Several prepared corpora as one, by links to their shards."""

import os
from collections.abc import Sequence
from pathlib import Path

from zipa.corpora.labelling import is_training
from zipa.data.provenance import Source, publish_splits, read_provenance
from zipa.data.shar import find_shards
from zipa.errors import ZipaError
from zipa.files import exclusive
from zipa.report import Report, read_report


def combine(folders: Sequence[Path], out: Path, dev_from: Sequence[str] = ()) -> Report:
    """Pool the training splits in `out/train`, and the dev splits (of `dev_from`, if given) in `out/dev`.

    Every other split becomes `out/<folder's name>-<split>`, or keeps its name if the folder's name is `main`.
    """
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names) or out.resolve() in map(Path.resolve, folders):
        raise ZipaError("the folders to combine need different names, and --out cannot be one of them")
    if strangers := set(dev_from) - set(names):
        raise ZipaError(f"--dev-from {strangers.pop()} is not the name of one of the folders")
    report = Report()
    sources: dict[Source, None] = {}
    splits: dict[str, list[tuple[Path, Path]]] = {}
    for folder, name in zip(folders, names, strict=True):
        if (provenance := read_provenance(folder)) is None:
            raise ZipaError(f"{folder} was not written by zipa prepare")
        sources.update(dict.fromkeys(provenance.sources))
        report.merge(read_report(folder))
        for split in provenance.splits:
            validates = split.startswith("dev") and name in (dev_from or names)
            target = "train" if is_training(split) else "dev" if validates else f"{name}-{split}".removeprefix("main-")
            splits.setdefault(target, []).extend(find_shards(folder / split))

    with exclusive(out):
        publish_splits(out, list(sources), splits, _link)
        report.write(out, combined=names)
    return report


def _link(old: Path, new: Path) -> None:
    """Relative, so that a tree which holds both can be moved."""
    new.symlink_to(os.path.relpath(old.parent.resolve() / old.name, new.parent.resolve()))
