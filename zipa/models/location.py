"""Finding a model's files, without opening them."""

import itertools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from zipa.errors import ZipaError
from zipa.models import released

TOKEN_FILES = "tokens.txt", "ipa_vocab.json"


class Location(NamedTuple):
    weights: Path
    is_ours: bool
    """It is the `model.safetensors` of a model folder. Otherwise it is another project's checkpoint."""
    release: released.Release | None = None


def locate(where: str | PathLike[str]) -> Location:
    """A model folder, an experiment folder, a foreign checkpoint file, or a model on the hub, which is fetched."""
    path = Path(where)
    if not path.exists():
        release = released.release_named(str(where))
        fetched = released.fetch(release)
        return Location(fetched / "model.safetensors" if fetched.is_dir() else fetched, fetched.is_dir(), release)
    if path.is_file():
        has_own_files = path.with_name("tokens.txt").exists() and path.with_name("config.json").exists()
        return Location(path, is_ours=path.name == "model.safetensors" and has_own_files)
    for folder in (path / "model", path):
        if (folder / "model.safetensors").exists():
            is_foreign = (folder / "ipa_vocab.json").exists() and not (folder / "tokens.txt").exists()
            return Location(folder / "model.safetensors", is_ours=not is_foreign)
    if (path / "checkpoints").exists():
        raise ZipaError(f"{path} has not finished training; pass one of the folders in {path / 'checkpoints'}")
    if len(checkpoints := [*path.glob("*.pth"), *path.glob("*.pt")]) == 1:
        return Location(checkpoints[0], is_ours=False)
    if any(path.glob("*.onnx")):
        raise ZipaError(f"{path} is an ONNX export, which can only be run; pass the model that it was made from")
    raise ZipaError(f"{path} holds no model.safetensors, nor just one .pth or .pt file; pass the file itself")


def weights_file(where: str | PathLike[str]) -> Path | None:
    """The file that holds the weights of a model on the disk."""
    path = Path(where)
    patterns = "model/model.safetensors", "model.safetensors", "*.pth", "*.pt", "*.onnx"
    found = (file for pattern in patterns for file in sorted(path.glob(pattern)))
    return path if path.is_file() else next(found, None)


def model_places(where: str | PathLike[str]) -> list[Path]:
    """What a command that reads this model must not change."""
    weights = weights_file(where)
    return [weights, *(weights.with_name(name) for name in (*TOKEN_FILES, "config.json"))] if weights else []


def has_own_tokens(where: str | PathLike[str]) -> bool:
    weights = weights_file(where)
    return weights is None or any(weights.with_name(name).exists() for name in TOKEN_FILES)


def tokens_for_each(models: Sequence[str], given: Sequence[Path]) -> list[Path | None]:
    """Token lists go to the models that have none of their own: one to all of them, or one to each in order."""
    if len(models) == 1 == len(given):
        return [given[0]]
    lacking = [not has_own_tokens(model) for model in models]
    if given and len(given) != sum(lacking) and not (len(given) == 1 and any(lacking)):
        raise ZipaError(
            f"{sum(lacking)} of the models have no token list of their own, but --tokens names {len(given)}"
        )
    lists = itertools.cycle(given)
    return [next(lists, None) if lacks else None for lacks in lacking]
