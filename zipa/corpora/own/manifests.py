"""Lhotse manifests and Shar, and so the output of any of Lhotse's recipes."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from zipa.corpora.base import Corpus, Deferred, Dropped, Hints, Items, Utterance, required
from zipa.corpora.splitting import with_held_out
from zipa.data.cuts import Cut
from zipa.data.index import CutIndex
from zipa.data.provenance import Source, is_prepared_split, prepared_folder, sources_of
from zipa.data.shar import archive_beside, is_manifest
from zipa.data.splits import is_training, split_named
from zipa.errors import AudioError
from zipa.files import digest, find_files
from zipa.ipa.languages import UNKNOWN

_MANIFEST = r".*(cuts|supervisions).*\.jsonl?(\.gz)?"


def find_manifests(root: Path, ignored: Sequence[Path] = ()) -> list[Path]:
    """Shar folders and files of cuts; or else files of supervisions, which have their recordings beside them."""
    paths = find_files(root, _MANIFEST, ignored)
    cuts = [path for path in paths if "cuts" in path.name]
    if root.is_file():
        return paths
    shars = {path.parent for path in cuts if is_manifest(path) and (path.name.count(".") > 2 or archive_beside(path))}
    found = sorted({path.parent if path.parent in shars else path for path in cuts}) or paths
    # 0.2.0 kept a pool's own manifests among the teachers' hypotheses.
    return [path for path in found if not (path.is_dir() and path.parent.name == "hypotheses")]


def read_manifests(root: Path, hints: Hints) -> Corpus:
    paths = required(find_manifests(root, hints.ignored), "Lhotse cuts or supervisions", root)
    indexes = [CutIndex(path, hints.run_commands) for path in paths]
    names = _Names()
    items = (item for index in indexes for item in _utterances(index, _split_of(index.source, root), hints, names))
    own = [Source(root.resolve().name)]
    sources = [source for path in paths for source in (sources_of(path) if prepared_folder(path) else own)]
    places = [place for index in indexes for place in index.places()]
    return Corpus(list(dict.fromkeys(sources)), with_held_out(items), places)


def _split_of(path: Path, root: Path) -> str:
    """By the names from `path` up to `root`. A manifest that was named directly may go by its folder."""
    if path.is_dir() and is_prepared_split(path):
        return "train" if is_training(path.name) else split_named(path.name) or "test"
    top = root.absolute().parent.parent if root.is_file() else root.absolute().parent
    return next(filter(None, map(split_named, reversed(path.absolute().relative_to(top).parts))), "train")


class _Names:
    """Cuts that differ in their audio get different ids, as when a noisy copy shares its original's supervision."""

    def __init__(self) -> None:
        self._audio: dict[tuple[str, str], str] = {}

    def first_free(self, split: str, wanted: str, cut_id: str, audio: str) -> str:
        names = itertools.chain((wanted, cut_id), (f"{cut_id}-{n}" for n in itertools.count(2)))
        return next(name for name in names if self._audio.setdefault((split, name), audio) == audio)


def _utterances(index: CutIndex, split: str, hints: Hints, names: _Names) -> Items:
    in_shar = bool(index.shards[0].archive)
    for cut in index.with_faulty():
        language = hints.language_or(None if cut.language == UNKNOWN else cut.language, index.source)
        if cut.fault:
            yield Dropped(cut.id, language, cut.fault)
            continue
        # Outside Shar, Lhotse often gives a cut a random id, where its supervision keeps the one that it had.
        wanted, audio = cut.id if in_shar else cut.supervision_id or cut.id, _deferred(cut)
        name = names.first_free(split, wanted, cut.id, audio.key)
        text, ipa = ("", cut.label) if hints.ipa else (cut.label, None)
        yield Utterance(name, split, language, audio, text, ipa, cut.speaker)


def _deferred(cut: Cut) -> Deferred:
    try:
        content = cut.audio.verify()
    except AudioError:
        content = cut.id  # loading will say why
    key = digest(content, cut.audio.start, cut.audio.seconds, cut.audio.channels)
    return Deferred(key, cut.audio.load, tuple(cut.spans()))
