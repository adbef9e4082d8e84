"""Lhotse manifests and Shar, and so the output of any of Lhotse's recipes."""

from collections.abc import Sequence
from pathlib import Path

from zipa.corpora.base import Corpus, Deferred, Dropped, Hints, Items, Utterance, required
from zipa.corpora.splitting import with_held_out
from zipa.data.cuts import Cut
from zipa.data.held_out import split_named
from zipa.data.index import CutIndex
from zipa.data.provenance import Source, prepared_folder, sources_of
from zipa.data.shar import archive_beside, is_manifest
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
    return sorted({path.parent if path.parent in shars else path for path in cuts}) or paths


def read_manifests(root: Path, hints: Hints) -> Corpus:
    paths = required(find_manifests(root, hints.ignored), "Lhotse cuts or supervisions", root)
    indexes = [CutIndex(path, hints.run_commands) for path in paths]
    items = (item for index in indexes for item in _utterances(index, _split_of(index.source, root), hints))
    own = [Source(root.resolve().name)]
    sources = [source for path in paths for source in (sources_of(path) if prepared_folder(path) else own)]
    places = [place for index in indexes for place in index.places()]
    return Corpus(list(dict.fromkeys(sources)), with_held_out(items), places)


def _split_of(path: Path, root: Path) -> str:
    """By the names from `path` up to `root`. A manifest that was named directly may go by its folder."""
    top = root.absolute().parent.parent if root.is_file() else root.absolute().parent
    return next(filter(None, map(split_named, reversed(path.absolute().relative_to(top).parts))), "train")


def _utterances(index: CutIndex, split: str, hints: Hints) -> Items:
    in_shar = bool(index.shards[0].archive)
    for cut in index.with_faulty():
        language = hints.language_or(None if cut.language == UNKNOWN else cut.language, index.source)
        if cut.fault:
            yield Dropped(cut.id, language, cut.fault)
            continue
        # Outside Shar, Lhotse often gives a cut a random id, where its supervision keeps the one that it had.
        name = cut.id if in_shar else cut.supervision_id or cut.id
        text, ipa = ("", cut.label) if hints.ipa else (cut.label, None)
        yield Utterance(name, split, language, _deferred(cut), text, ipa, cut.speaker)


def _deferred(cut: Cut) -> Deferred:
    try:
        content = cut.audio.verify()
    except AudioError:
        content = ""  # loading will say why
    return Deferred(digest(content, cut.audio), cut.audio.load, tuple(cut.spans()))
