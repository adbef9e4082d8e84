"""Universal phone recognition: speech in any language in, IPA out."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from zipa.errors import AudioError, ZipaError

if TYPE_CHECKING:
    from os import PathLike

    from zipa.formats.tiers import Interval
    from zipa.formats.timed import Phone
    from zipa.inference.recogniser import Recogniser
    from zipa.inference.results import Alignment, Transcription

__all__ = ["Alignment", "AudioError", "Interval", "Phone", "Recogniser", "Transcription", "ZipaError", "load"]
_IMPORTED_WHEN_USED = {
    "Alignment": "inference.results",
    "Interval": "formats.tiers",
    "Phone": "formats.timed",
    "Recogniser": "inference.recogniser",
    "Transcription": "inference.results",
}

DEFAULT_MODEL = "zipa-cr-small"


def __getattr__(name: str) -> object:
    if name not in _IMPORTED_WHEN_USED:
        raise AttributeError(f"module 'zipa' has no attribute '{name}'")
    return getattr(importlib.import_module(f"zipa.{_IMPORTED_WHEN_USED[name]}"), name)


def load(
    model: str | PathLike[str] = DEFAULT_MODEL,
    device: str = "auto",
    precision: str = "fp32",
    tokens: str | PathLike[str] | None = None,
) -> Recogniser:
    """Open a model folder, an experiment folder, an export, another project's checkpoint, or a released model.

    Args:
        model: Where the model is.
        device: `cpu`, `cuda`, `cuda:N`, or `auto` for the best there is.
        precision: `fp32`, `bf16`, or on a CPU `int8`.
        tokens: A checkpoint file's token list or SentencePiece model, if no `tokens.txt` lies beside it.
    """
    # Imported here so that `import zipa`, and with it `zipa --help`, does not wait for NumPy.
    from zipa.inference.loading import open_backend
    from zipa.inference.recogniser import Recogniser

    return Recogniser(open_backend(model, device, precision, tokens))
