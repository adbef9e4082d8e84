"""Taking held-out audio out of the training shards of a corpus that is being prepared."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from zipa.console import log
from zipa.corpora.drafts import Draft, Drafts, Outcome, Task
from zipa.data.held_out import HeldOut, held_out_sets, read_held_out
from zipa.data.index import CutIndex
from zipa.data.manifests import Supervision
from zipa.data.shar import ShardWriter
from zipa.data.source import read_cuts
from zipa.data.splits import is_training
from zipa.errors import HELD_OUT, ZipaError
from zipa.files import digest


def without_held_out(written: list[Draft], drafts: Drafts, folder: Path) -> list[Draft]:
    """Audio is known only once it has been decoded, so the few shards that have any of it are written again."""
    kept = [folder / split for split in drafts.kept_splits]
    earlier = [path for path in held_out_sets(folder) if path in kept or path.parent != folder]
    held_out = read_held_out(earlier)
    held_drafts = [draft for draft in written if not is_training(draft.split)]
    for draft in held_drafts:
        held_out.add(draft.split, read_cuts([draft.shard]))
    if held_drafts:
        _name_leaks([path for path in kept if is_training(path.name)], held_out)

    tasks = {}
    for number, draft in enumerate(written if held_out else ()):
        cuts = read_cuts([draft.shard]) if is_training(draft.split) else ()
        if leaks := {cut.id: split for cut in cuts if (split := held_out.split_of(cut))}:
            tasks[number] = _task(draft, leaks)
    rewritten = dict(zip(tasks, drafts.write(tasks.values()), strict=True))
    return [rewritten.get(number, draft) for number, draft in enumerate(written)]


def _task(draft: Draft, leaks: dict[str, str]) -> Task:
    return Task(draft.split, digest(draft.key, leaks), lambda: partial(_write_without, draft, leaks))


def _name_leaks(training: Sequence[Path], held_out: HeldOut) -> None:
    for split in training:
        try:
            count = sum(bool(held_out.split_of(cut)) for cut in CutIndex(split))
        except ZipaError as error:
            log.warning("%s", error)
            continue
        if count:
            log.warning("%d cuts of %s are %s; zipa train leaves them out", count, split, HELD_OUT)


def _write_without(draft: Draft, leaks: dict[str, str], manifest: Path, archive: Path) -> Outcome:
    report = draft.outcome.report
    with ShardWriter(manifest, archive) as writer:
        for cut in read_cuts([draft.shard]):
            if cut.id in leaks:
                report.withdraw(cut.language, cut.id, cut.seconds, HELD_OUT, leaks[cut.id])
                continue
            labels = Supervision(cut.id, text=cut.label, language=cut.language, speaker=cut.speaker, custom=cut.custom)
            writer.add(labels, cut.audio.load(), cut.origins)
    return Outcome(report, draft.outcome.cuts - len(leaks))
