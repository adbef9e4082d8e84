"""A folder of recordings, each with a TextGrid or an ELAN file of the same name."""

import itertools
import math
import statistics
from collections.abc import Sequence
from pathlib import Path

from zipa.audio.read import AUDIO_FILES
from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, dropping, required
from zipa.corpora.splitting import with_held_out
from zipa.data.provenance import Source
from zipa.data.splits import split_named
from zipa.errors import LabelError, ZipaError, some
from zipa.files import find_files
from zipa.formats.tiers import Interval, read_tiers, stretches
from zipa.ipa.notes import marker_in

_PAUSES = {"sil", "sp", "pau", "<sil>", "<eps>", "<p:>", "#", "_"}
_SHORTEST_SENTENCE_SECONDS, _PAUSE_SECONDS, _MARGIN_SECONDS = 0.5, 0.2, 0.08


def find_annotations(root: Path) -> list[Path]:
    return find_files(root, r".*\.(textgrid|eaf)")


def read_annotated(root: Path, hints: Hints) -> Corpus:
    annotations = required(find_annotations(root), "*.TextGrid or *.eaf", root)
    folder = root if root.is_dir() else root.parent
    return Corpus([Source(root.resolve().name)], with_held_out(_items(folder, annotations, hints)))


def _items(root: Path, annotations: list[Path], hints: Hints) -> Items:
    language = hints.language_or(None, root)
    wav_last = sorted(find_files(root, AUDIO_FILES), key=lambda path: path.suffix.lower() == ".wav")
    recordings = {path.with_suffix(""): path for path in wav_last}
    wanted = {tier.lower() for tier in hints.tiers}
    seen: dict[str, None] = {}
    for path in annotations:
        name = path.relative_to(root).with_suffix("").as_posix()
        audio = recordings.get(path.with_suffix(""))
        if audio is None:
            yield Dropped(name, language, "no audio")
            continue
        split = split_named(path.parent.relative_to(root).as_posix()) or "train"
        with dropping(name, language) as items:
            tiers = read_tiers(path)
            seen.update(dict.fromkeys(tiers))
            if not wanted and sum(map(bool, tiers.values())) > 1:
                raise ZipaError(f"{path} has several tiers; choose with --tier from: {some(list(tiers), 30)}")
            # ELAN's tiers are often named <type>@<speaker>.
            chosen = [t for t in tiers if tiers[t] and (not wanted or wanted & {t.lower(), t.lower().split("@")[0]})]
            if not chosen:
                raise LabelError("tier missing or empty", some(list(tiers)))
            for tier in chosen:
                for start, end, label in _sentences(tiers[tier], has_markers=hints.notation.markers != "speech"):
                    text, ipa = ("", label) if hints.ipa else (label, None)
                    identifier, speaker = f"{name}-{tier}-{round(start * 1000):08d}", tier.partition("@")[2] or None
                    items.append(Utterance(identifier, split, language, audio, text, ipa, speaker, (start, end)))
        yield from items
    known = {name for tier in seen for name in (tier.lower(), tier.lower().split("@")[0])}
    if seen and (absent := [tier for tier in hints.tiers if tier.lower() not in known]):
        raise ZipaError(f"no file in {root} has a tier '{absent[0]}'; their tiers are: {some(list(seen), 30)}")


def _sentences(intervals: Sequence[Interval], has_markers: bool) -> Sequence[Interval]:
    """A tier of phones or words is too fine to learn from, so its intervals are joined up from pause to pause.

    Noise and unknown speech stay apart, to be reported.
    """
    intervals = [interval for interval in intervals if not (has_markers and interval.label.lower() in _PAUSES)]
    if not intervals or statistics.median(end - start for start, end, _ in intervals) >= _SHORTEST_SENTENCE_SECONDS:
        return intervals
    alike = itertools.groupby(intervals, lambda interval: has_markers and bool(marker_in(interval.label)))
    runs = [run for _, same in alike for run in stretches(list(same), _PAUSE_SECONDS)]
    # Each takes a little of the pauses around it: a model hears nothing in the outermost frames.
    limits = [0.0, *((before[-1].end + after[0].start) / 2 for before, after in itertools.pairwise(runs)), math.inf]
    return [
        Interval(
            max(run[0].start - _MARGIN_SECONDS, low),
            min(run[-1].end + _MARGIN_SECONDS, high),
            " ".join(x.label for x in run),
        )
        for run, (low, high) in zip(runs, itertools.pairwise(limits), strict=True)
    ]
