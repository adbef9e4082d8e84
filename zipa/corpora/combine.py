"""Several prepared corpora as one. Their audio stays where it is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from zipa.corpora.drafts import Outcome, Task, drafting
from zipa.data.held_out import HeldOut, held_out_sets
from zipa.data.index import CutIndex
from zipa.data.linking import archive_of, write_pointing
from zipa.data.pointers import Excerpt
from zipa.data.provenance import FILE_NAME, Ingredient, Provenance, read_provenance
from zipa.data.shar import Shard
from zipa.data.source import read_cuts, shards_of
from zipa.data.splits import is_training, split_named
from zipa.errors import HELD_OUT, UNREADABLE, ZipaError
from zipa.files import digest, fingerprint
from zipa.outputs import Output
from zipa.report import Report, read_report

HEAVIEST = 1000
_SHARDS_WORTH_WORKERS = 20


class _Part(NamedTuple):
    name: str
    folder: Path
    provenance: Provenance


class _Share(NamedTuple):
    """One shard of a part, and where it goes."""

    shard: Shard
    split: str
    weight: float


def combine(
    folders: Sequence[Path],
    out: Path,
    dev_from: Sequence[str] = (),
    weights: Mapping[str, float] | None = None,
    jobs: int = 1,
    test_from: Sequence[str] = (),
) -> Report:
    """Pool the training splits in `out/train`, and the dev splits (of `dev_from`, if given) in `out/dev`.

    The `test` splits of `test_from` are pooled in `out/test`.
    Every other split becomes `out/<folder's name>-<split>`, or keeps its name if the folder's name is `main`.
    `weights` say, by folder name, how many times an epoch holds each training cut.
    """
    weights = dict(weights or {})
    parts = _parts(folders, out, [*dev_from, *test_from, *weights])
    if not all(0 < weight <= HEAVIEST for weight in weights.values()):
        raise ZipaError(f"a weight must be above 0 and at most {HEAVIEST}")
    shares = [share for part in parts for share in _shares(part, dev_from, test_from, weights.get(part.name, 1.0))]
    output = Output(out, "combine", [*folders, *(path for share in shares for path in share.shard if path)])
    report = Report()
    for part in parts:
        report.merge(read_report(part.folder))

    with drafting(output, jobs if len(shares) >= _SHARDS_WORTH_WORKERS else 1) as drafts:
        held_out = HeldOut()
        for path in (path for part in parts for path in held_out_sets(part.folder)):
            held_out.add(f"{path.parent.resolve().name}/{path.name}", CutIndex(path, run_commands=True))
        linker = _Linker(out.resolve(), held_out)
        common = str(linker.out), held_out.digest()
        written = drafts.write(linker.task(share, common) for share in shares)
        sources = [source for part in parts for source in part.provenance.sources]
        made_from = [ingredient for part in parts for ingredient in _ingredients(part, out)]
        settings = {"combined": [part.name for part in parts], "dev_from": list(dev_from), "weights": weights}
        drafts.publish(written, sources, report, settings, made_from)
    return report


def _parts(folders: Sequence[Path], out: Path, named: Sequence[str]) -> list[_Part]:
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names) or out.resolve() in map(Path.resolve, folders):
        raise ZipaError("the folders to combine need different names, and --out cannot be one of them")
    if strangers := [name for name in named if name not in names]:
        raise ZipaError(f"{strangers[0]} is not the name of one of the folders, which are {', '.join(names)}")
    parts = []
    for name, folder in zip(names, folders, strict=True):
        if (provenance := read_provenance(folder)) is None:
            raise ZipaError(f"{folder} was not written by zipa prepare")
        parts.append(_Part(name, folder, provenance))
    return parts


def _ingredients(part: _Part, out: Path) -> Iterator[Ingredient]:
    """The part, and whatever it was made from in turn."""
    yield Ingredient.of(part.folder / FILE_NAME, out, "zipa combine again")
    for ingredient in part.provenance.made_from:
        if path := ingredient.place.find(part.folder):
            yield Ingredient.of(path, out, f"zipa combine again, once {part.name} has been made again")


def _shares(part: _Part, dev_from: Sequence[str], test_from: Sequence[str], weight: float) -> Iterator[_Share]:
    for split in part.provenance.splits:
        if is_training(split):
            target = "train"
        elif split.startswith("dev") and split_named(split) == "dev" and (not dev_from or part.name in dev_from):
            target = "dev"
        elif split == "test" and part.name in test_from:
            target = "test"
        else:
            target = f"{part.name}-{split}".removeprefix("main-")
            target += "-test" * is_training(target)  # for a part whose own name begins with `train`
        for shard in shards_of(part.folder / split):
            yield _Share(shard, target, weight if target == "train" else 1.0)


@dataclass(frozen=True)
class _Linker:
    out: Path
    held_out: HeldOut

    def task(self, share: _Share, common: object) -> Task:
        files = [path.resolve() for path in share.shard if path]
        key = digest(common, share.weight, files, fingerprint(files))
        return Task(share.split, key, lambda: partial(self.write, share))

    def write(self, share: _Share, manifest: Path, _archive: Path) -> Outcome:
        """Its report holds only what differs from the part's own."""
        report, kept = Report(), []
        for cut in read_cuts([share.shard]):
            if isinstance(cut.audio, Excerpt) and cut.audio.fault:
                report.withdraw(cut.language, cut.id, cut.seconds, UNREADABLE, cut.audio.fault)
            elif share.split == "train" and (split := self.held_out.split_of(cut)):
                report.withdraw(cut.language, cut.id, cut.seconds, HELD_OUT, split)
            else:
                cut.weight *= share.weight
                kept.append(cut)
        write_pointing(manifest, kept, self.out / share.split)
        archive = archive_of(share.shard, kept) if share.weight == 1 else ""
        return Outcome(report, len(kept), archive, archive and str(share.shard.manifest.resolve()))
