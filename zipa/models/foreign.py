"""Other projects' checkpoint files."""

import pathlib
import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from zipa.errors import ZipaError
from zipa.models import icefall, xeus
from zipa.models.branchformer import BranchformerConfig
from zipa.models.licences import Sources, sources_of_file
from zipa.models.model import ModelConfig

_NOTES_KEY = "zipa"


class Notes(msgspec.Struct):
    """What a state dict that zipa exported says of itself."""

    tokens_digest: str = ""
    sources: list[dict[str, str]] = []


class Checkpoint(NamedTuple):
    config: ModelConfig
    weights: dict[str, Tensor]
    notes: Notes

    def sources(self, path: Path) -> Sources:
        """What it has learnt from: by its own account, or else by what can be told of its file."""
        return self.notes.sources or sources_of_file(path, isinstance(self.config.encoder, BranchformerConfig))


def write_state_dict(state: Mapping[str, Tensor], notes: Notes, path: Path) -> None:
    """The notes go where PyTorch keeps its modules' versions, so other programs load the file as they would any."""
    noted = OrderedDict(state)
    noted._metadata = {_NOTES_KEY: msgspec.to_builtins(notes)}  # type: ignore[attr-defined]
    torch.save(noted, path)


def read_checkpoint(path: Path) -> Checkpoint:
    """The architecture and weights in a bare state dict, or in a checkpoint of icefall's or Lightning's trainer."""
    stored = _load(path)
    if not isinstance(stored, Mapping):
        raise ZipaError(f"{path} holds no state dict")
    wrapper = next((key for key in ("model", "state_dict") if isinstance(stored.get(key), Mapping)), None)
    state = {
        re.sub(r"^((module|net|model)\.)+", "", str(key)): x
        for key, x in (stored[wrapper] if wrapper else stored).items()
    }
    try:
        notes = msgspec.convert(getattr(stored, "_metadata", {}).get(_NOTES_KEY, {}), Notes)
        converted = xeus.convert(state) if xeus.is_xeus(state) else icefall.convert(state, stored if wrapper else {})
        return Checkpoint(*converted, notes)
    except KeyError as error:
        raise ZipaError(f"{path} is not a checkpoint of XEUS or of a non-causal Zipformer: it has no {error}") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise ZipaError(f"{path} is not a checkpoint that zipa can run: {error}") from None


def _load(path: Path) -> object:
    # Trainers pickle paths among their settings, under names that depend on the version of Python that wrote them.
    paths: list[Any] = [
        (pathlib.PurePosixPath, f"{module}.{name}")
        for module in ("pathlib", "pathlib._local")
        for name in ("PosixPath", "PurePosixPath", "WindowsPath")
    ]
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(paths):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except (pickle.UnpicklingError, safetensors.SafetensorError, RuntimeError, EOFError, LookupError, ValueError):
        raise ZipaError(f"{path} is not a checkpoint, is damaged, or holds objects that are unsafe to load") from None
