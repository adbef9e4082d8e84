"""Other projects' checkpoint files."""

import pathlib
import pickle
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from zipa.errors import ZipaError
from zipa.models import icefall, xeus
from zipa.models.model import ModelConfig


def read_checkpoint(path: Path) -> tuple[ModelConfig, dict[str, Tensor]]:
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
        return xeus.convert(state) if xeus.is_xeus(state) else icefall.convert(state, stored if wrapper else {})
    except KeyError as error:
        raise ZipaError(f"{path} is not a checkpoint of XEUS or of a non-causal Zipformer: it has no {error}") from None
    except ValueError as error:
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
