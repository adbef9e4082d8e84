"""Universal phone recognition: speech in any language in, IPA out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from zipa.errors import ZipaError

if TYPE_CHECKING:
    from os import PathLike

    from zipa.inference.recogniser import Recogniser

__all__ = ["ZipaError", "load"]


def load(
    model: str | PathLike[str],
    device: str = "auto",
    precision: str = "fp32",
    tokens: str | PathLike[str] | None = None,
) -> Recogniser:
    """Open a model folder, an experiment folder, a ZIPA or icefall checkpoint file, or a released model by name.

    Args:
        model: Where the model is.
        device: `cpu`, `cuda`, `cuda:N`, or `auto` for the best there is.
        precision: `fp32` or `bf16`.
        tokens: A checkpoint file's token list or SentencePiece model, if no `tokens.txt` lies beside it.
    """
    # Imported here so that `import zipa`, and with it `zipa --help`, does not wait for torch.
    from zipa.inference.recogniser import Recogniser
    from zipa.models.store import open_model

    return Recogniser(open_model(model, tokens), device, precision)
