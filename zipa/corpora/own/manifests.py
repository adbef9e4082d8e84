"""Lhotse manifests and Shar, and so the output of any of Lhotse's recipes."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from zipa.corpora.base import (
    Corpus,
    Deferred,
    Hints,
    Items,
    Utterance,
    required,
    split_named,
    with_held_out,
)
from zipa.data.index import CutIndex, load_unarchived
from zipa.data.provenance import Source
from zipa.errors import ZipaError
from zipa.files import find_files

_MANIFEST = r".*(cuts|supervisions).*\.jsonl?(\.gz)?"


def find_manifests(root: Path) -> list[Path]:
    """Shar folders and files of cuts; or else files of supervisions, which have their recordings beside them."""
    paths = find_files(root, _MANIFEST)
    cuts = [path for path in paths if "cuts" in path.name]
    shars = {folder for folder in {path.parent for path in cuts} if any(folder.glob("recording.*.tar"))}
    return sorted({path.parent if path.parent in shars else path for path in cuts}) or paths


def read_manifests(root: Path, hints: Hints) -> Corpus:
    paths = required(find_manifests(root), "Lhotse cuts or supervisions", root)
    items = (
        item
        for path in paths
        for item in (_from_shar if path.is_dir() else _from_manifest)(path, _split_of(path, root), hints)
    )
    return Corpus([Source(root.resolve().name)], with_held_out(items))


def _split_of(path: Path, root: Path) -> str:
    """By the names from `path` up to `root`. A manifest that was named directly may go by its folder."""
    top = root.absolute().parent.parent if root.is_file() else root.absolute().parent
    return next(filter(None, map(split_named, reversed(path.absolute().relative_to(top).parts))), "train")


def _texts(text: str, hints: Hints) -> tuple[str, str | None]:
    return ("", text) if hints.ipa else (text, None)


def _from_shar(folder: Path, split: str, hints: Hints) -> Items:
    index = CutIndex(folder)
    for row in range(len(index)):
        language = hints.language_or(None if index.language(row) == "und" else index.language(row), folder)
        audio = Deferred(f"{index.content_digest}:{row}", partial(index.audio, row))
        yield Utterance(index.id(row), split, language, audio, *_texts(index.label(row), hints))


def _from_manifest(path: Path, split: str, hints: Hints) -> Items:
    for cut, supervision in _supervised_cuts(path):
        fields = cut.to_dict()
        place = str([fields.get(name) for name in ("recording", "start", "duration", "channel", "tracks")])
        audio = Deferred(place, partial(load_unarchived, json.dumps(fields)))
        language = hints.language_or(supervision.language, path)
        yield Utterance(
            supervision.id, split, language, audio, *_texts(supervision.text or "", hints), supervision.speaker
        )


def _supervised_cuts(path: Path) -> Iterator[tuple[Any, Any]]:
    """A cut for each supervision."""
    from lhotse import CutSet, load_manifest

    try:
        if "cuts" in path.name:
            cuts = CutSet.from_file(path)
        else:
            recordings = load_manifest(path.with_name(path.name.replace("supervisions", "recordings")))
            cuts = CutSet.from_manifests(recordings, load_manifest(path))
        for whole in cuts:
            for cut in whole.trim_to_supervisions(keep_overlapping=False):
                yield cut, cut.supervisions[0]
    except OSError:
        raise
    except Exception as error:  # Lhotse checks its input with assertions of many kinds
        raise ZipaError(f"Lhotse cannot read {path}: {' '.join(str(error).split())[:200]}") from None
