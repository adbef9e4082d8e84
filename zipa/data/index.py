"""Random access to any number of cuts, through memory-mapped arrays that are built once and cached."""

from __future__ import annotations

import hashlib
import io
import itertools
import json
import re
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import soundfile
from filelock import FileLock

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import as_waveform
from zipa.data.pointers import Pointer
from zipa.data.shar import audio_members, manifest_lines, missing_archive, numbered_manifests
from zipa.errors import AudioError, ZipaError
from zipa.files import cache_folder, digest, fingerprint, staged, write_json

_LAYOUT = 2
_NUMBERS = {"samples": "q", "language": "i", "shard": "i", "offset": "q", "size": "q"}
_TEXTS = ("id", "label", "reference", "orthography", "manifest")


class _Custom(msgspec.Struct):
    reference: Any = None
    orthographic: Any = None
    dropped: Any = None


class _Supervision(msgspec.Struct):
    start: float = 0.0
    text: str | None = None
    language: str | None = None
    custom: _Custom | None = None


class _Cut(msgspec.Struct):
    """The few fields of a Lhotse cut that the index keeps."""

    id: str
    duration: float | None = None
    supervisions: list[_Supervision] = []
    custom: _Custom | None = None


class CutIndex:
    """The cuts of a Shar folder or of a Lhotse manifest, by row number."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self._shards = shards_of(source.resolve())
        files = [path for shard in self._shards for path in shard if path]
        state = digest(_LAYOUT, fingerprint(files))
        self._folder = folder = cache_folder() / "index" / digest(str(source.resolve()))
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / state).exists():
                with staged(folder) as draft:
                    draft.mkdir()
                    _build(self._shards, draft)
                    (draft / state).touch()
            self._open()

    def _open(self) -> None:
        facts = json.loads((self._folder / "index.json").read_bytes())
        self.languages: list[str] = facts["languages"]
        self.content_digest: str = facts["digest"]
        """Depends on the ids, lengths and labels, but not on where the files lie."""
        self._columns = {path.stem: np.load(path, mmap_mode="r") for path in self._folder.glob("*.npy")}
        self._texts = {name: np.memmap(self._folder / f"{name}.bin", np.uint8, "r") for name in _TEXTS}
        self.samples: np.ndarray = self._columns["samples"]
        self.language_ids: np.ndarray = self._columns["language"]

    def __reduce__(self) -> tuple[Any, ...]:
        return CutIndex, (self.source,)  # a worker maps the files again, and is not sent their contents

    def __len__(self) -> int:
        return len(self.samples)

    def id(self, row: int) -> str:
        return self._text("id", row)

    def label(self, row: int) -> str:
        return self._text("label", row)

    def reference(self, row: int) -> str:
        """What to score against: the transcript as it was published, before it was normalised."""
        return self._text("reference", row) or self.label(row)

    def orthography(self, row: int) -> str:
        return self._text("orthography", row)

    def language(self, row: int) -> str:
        return self.languages[self.language_ids[row]]

    def audio(self, row: int) -> np.ndarray:
        """The cut's waveform. Raises `AudioError` if it cannot be read."""
        shard, offset, size = (int(self._columns[name][row]) for name in ("shard", "offset", "size"))
        archive = self._shards[shard][1]
        return load_member(archive, offset, size) if archive else load_unarchived(self._text("manifest", row))

    def _text(self, name: str, row: int) -> str:
        start, end = self._columns[name][row : row + 2]
        return self._texts[name].data[start:end].tobytes().decode()


def shards_of(source: Path) -> list[tuple[Path, Path | None]]:
    if source.is_file():
        return [(source, None)]
    if not source.exists():
        raise ZipaError(f"{source} does not exist")
    if shards := numbered_manifests(source):
        for manifest, archive in shards:  # pseudo-labels for audio that lies elsewhere need no archive
            if not archive.exists() and re.search(rb'"type": ?"shar"', next(manifest_lines(manifest), b"")):
                raise missing_archive(manifest)
        return [(manifest, archive if archive.exists() else None) for manifest, archive in shards]
    if (source / "cuts.jsonl.gz").exists():
        return [(source / "cuts.jsonl.gz", None)]
    splits = sorted({path.parent.name for path in source.glob("*/cuts.*jsonl.gz")})
    raise ZipaError(f"{source} holds no Lhotse cuts" + (f"; its splits are {', '.join(splits)}" if splits else ""))


def _lhotse_cut(manifest: str | bytes) -> Any:
    from lhotse.cut.set import deserialize_cut

    return deserialize_cut(json.loads(manifest))


def load_member(archive: Path, offset: int, size: int) -> np.ndarray:
    if not size:
        raise AudioError(f"{archive} has no audio for this cut")
    try:
        with archive.open("rb", buffering=0) as file:
            file.seek(offset)
            samples, rate = soundfile.read(io.BytesIO(file.read(size)), dtype="float32")
    except (soundfile.SoundFileError, OSError, ValueError) as error:
        reason = getattr(error, "error_string", error)
        raise AudioError(f"cannot decode {archive} at byte {offset}: {reason}") from None
    return as_waveform(samples if samples.ndim == 1 else samples.mean(axis=1), rate, archive)


def load_unarchived(manifest: str) -> np.ndarray:
    """The audio of a cut that says where its audio is."""
    fields = json.loads(manifest)
    if pointer := (fields.get("custom") or {}).get("pointer"):
        return Pointer(**pointer).load((fields["start"], fields["start"] + fields["duration"]))
    try:
        cut = _lhotse_cut(manifest)
        samples = cut.load_audio().mean(axis=0)
    except Exception as error:  # each of Lhotse's audio back ends raises its own kinds
        raise AudioError(f"Lhotse cannot load the audio: {' '.join(str(error).split())[:200]}") from None
    return as_waveform(samples, cut.sampling_rate, cut.id)


def _read_cuts(path: Path) -> Iterator[tuple[_Cut, bytes]]:
    decode = msgspec.json.Decoder(_Cut).decode
    try:
        for line in manifest_lines(path):
            cut = decode(line)
            if cut.duration is None:  # a mixed cut: these facts follow from its tracks
                mixed = _lhotse_cut(line)
                supervisions = [_Supervision(s.start, s.text, s.language) for s in mixed.supervisions]
                cut = _Cut(cut.id, mixed.duration, supervisions)
            yield cut, line
    except (msgspec.DecodeError, KeyError, ValueError) as error:
        raise ZipaError(f"{path} is not a readable Lhotse cut manifest: {error}") from None


def _build(shards: list[tuple[Path, Path | None]], folder: Path) -> None:
    numbers = {name: array(code) for name, code in _NUMBERS.items()}
    ends = {name: array("q", [0]) for name in _TEXTS}
    languages: dict[str, int] = {}
    content = hashlib.blake2b(digest_size=12)
    with ExitStack() as stack:
        texts = {name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in _TEXTS}
        for shard, (manifest, archive) in enumerate(shards):
            members = itertools.chain(audio_members(archive) if archive else (), itertools.repeat((0, 0)))
            for (cut, line), (offset, size) in zip(_read_cuts(manifest), members, strict=False):
                if cut.custom and cut.custom.dropped:
                    continue
                spoken = sorted(cut.supervisions, key=lambda supervision: supervision.start)
                name, label = cut.id.encode(), " ".join(s.text for s in spoken if s.text).encode()
                language = languages.setdefault((spoken[0].language if spoken else None) or "und", len(languages))
                samples = round((cut.duration or 0) * SAMPLE_RATE)
                for column, number in zip(numbers.values(), (samples, language, shard, offset, size), strict=True):
                    column.append(number)
                published = spoken[0].custom.reference if len(spoken) == 1 and spoken[0].custom else None
                reference = published.encode() if isinstance(published, str) else b""
                written = " ".join(str(s.custom.orthographic or "") for s in spoken if s.custom).encode()
                for key, text in zip(_TEXTS, (name, label, reference, written, b"" if archive else line), strict=True):
                    ends[key].append(ends[key][-1] + texts[key].write(text))
                content.update(b"%b\0%b\0%d\0" % (name, label, samples))
        for file in texts.values():
            file.write(b"\n")  # an empty file cannot be mapped
    if not languages:
        raise ZipaError(f"{shards[0][0]} holds no cuts")
    for key, column in (numbers | ends).items():
        np.save(folder / f"{key}.npy", np.asarray(column))
    write_json(folder / "index.json", {"languages": list(languages), "digest": content.hexdigest()})


def training_cuts(data: Path) -> CutIndex:
    """A prepared corpus's training split, or else `data` itself."""
    return CutIndex(data / "train" if (data / "train").exists() else data)
