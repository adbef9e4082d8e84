"""A frozen encoder's frames on the disk, and batches of them."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from zipa.data.batches import Batches, Input
from zipa.data.cuts import Cut
from zipa.errors import AudioError
from zipa.files import digest, staged
from zipa.settings import Count, NonNegative, Settings

STORED_TYPE = np.float16


class FramesConfig(Settings, frozen=True):
    """For a model whose encoder is frozen."""

    views: Count = 1
    """How many augmented copies of each cut are stored."""
    budget_gb: NonNegative = 20.0
    """If the frames need more, none are stored, and the encoder runs in every step."""


class FrameStore:
    """A folder of files that each hold some cuts' frames by key. Several processes may add to it at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[str, Any] = {}
        for path in sorted(folder.glob("*.safetensors")):
            with suppress(OSError, safetensors.SafetensorError):  # a damaged file counts as absent
                file = safetensors.safe_open(path, "numpy")
                self._files.update(dict.fromkeys(file.keys(), file))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameStore, (self.folder,)  # a worker maps the files again

    def __contains__(self, key: str) -> bool:
        return key in self._files

    def __getitem__(self, key: str) -> np.ndarray:
        return self._files[key].get_tensor(key)

    def add(self, frames: Mapping[str, np.ndarray]) -> None:
        """They are found by a store that is opened afterwards."""
        with staged(self.folder / f"{uuid.uuid4().hex}.safetensors") as draft:
            draft.write_bytes(safetensors.numpy.save(dict(frames)))


def frame_key(audio_name: str, view: int) -> str:
    return digest(audio_name, view)


@dataclass(frozen=True)
class StoredBatches(Batches):
    """In these batches, `waveforms` holds frames and `samples` counts them."""

    store: FrameStore = field(kw_only=True)
    audio_names: Mapping[int, str] = field(kw_only=True)
    """By row, a name for the content of its audio."""
    views: int = field(kw_only=True)

    def _input(self, row: int, cut: Cut, random: np.random.Generator) -> Input:
        key = frame_key(self.audio_names.get(row, ""), int(random.integers(self.views)))
        if key not in self.store:
            cut.audio.load()  # which says what is wrong with it
            raise AudioError("the audio gave no frames when they were stored")
        return Input(self.store[key], cut.audio.seconds)
