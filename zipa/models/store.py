"""Models on disk: a folder of `config.json`, `model.safetensors` and `tokens.txt`."""

import hashlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from zipa.audio import SAMPLE_RATE
from zipa.audio.fbank import MEL_BINS
from zipa.errors import ZipaError, some
from zipa.files import digest, read_versioned, write_json, write_text
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models import foreign, released
from zipa.models.model import ModelConfig, PhoneModel

FORMAT_VERSION = 1


class _Description(msgspec.Struct):
    format_version: int
    architecture: ModelConfig
    features: dict[str, Any]
    sources: list[dict[str, str]]


def save_model(model: PhoneModel, folder: Path) -> None:
    """Write a model's files into `folder`, which is made if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    features = {"kind": model.features.kind, "sample_rate": SAMPLE_RATE}
    features |= {"mel_bins": MEL_BINS} if model.features.kind == "fbank" else {}
    description = _Description(FORMAT_VERSION, model.config, features, model.sources)
    write_json(folder / "config.json", msgspec.to_builtins(description))
    write_licences(model, folder)
    model.tokens.save(folder / "tokens.txt")
    weights = {name: tensor.detach().to("cpu", copy=True) for name, tensor in model.state_dict().items()}
    # Written by Python so that the file gets the user's usual permissions, and a full disk is an OSError.
    (folder / "model.safetensors").write_bytes(safetensors.torch.save(weights))


def write_licences(model: PhoneModel, folder: Path, ending: str = "") -> None:
    sources = model.sources
    restricted = any(released.is_non_commercial(source["licence"]) for source in sources)
    lines = ["This model has learnt from these sources, directly or through its teachers:"]
    lines += [f"- {source['name']} (licence: {source['licence']})" for source in sources]
    lines += ["NON-COMMERCIAL: at least one of them allows only non-commercial use."] * restricted
    write_text(folder / "LICENCES.txt", "\n".join(lines) + "\n" + ending)


def model_digest(model: PhoneModel) -> str:
    """A name for a model's weights and tokens."""
    weights = hashlib.sha256()
    for tensor in model.state_dict().values():
        weights.update(tensor.cpu().numpy().tobytes())
    return digest(weights.hexdigest(), model.tokens.symbols)


def open_model(where: str | PathLike[str], tokens: str | PathLike[str] | None = None) -> PhoneModel:
    """Open a model folder, an experiment folder, a foreign checkpoint file, or a model on the hub."""
    path = Path(where)
    token_list = TokenList.read(Path(tokens)) if tokens else None
    if not path.exists():
        return _open_released(released.release_named(str(where)), token_list)
    if path.is_file():
        return _open_foreign(path, token_list)
    for folder in (path / "model", path):
        if (folder / "model.safetensors").exists():
            foreign_vocabulary = (folder / "ipa_vocab.json").exists() and not (folder / "tokens.txt").exists()
            return (
                _open_foreign(folder / "model.safetensors", token_list)
                if foreign_vocabulary
                else _open_folder(folder, token_list)
            )
    if (path / "checkpoints").exists():
        raise ZipaError(f"{path} has not finished training; pass one of the folders in {path / 'checkpoints'}")
    if len(checkpoints := sorted([*path.glob("*.pth"), *path.glob("*.pt")])) == 1:
        return _open_foreign(checkpoints[0], token_list)
    if any(path.glob("*.onnx")):
        raise ZipaError(f"{path} is an ONNX export, which can only be run; pass the model that it was made from")
    raise ZipaError(f"{path} holds no model.safetensors, nor just one .pth or .pt file; pass the file itself")


def average_models(folders: Sequence[Path]) -> PhoneModel:
    """The mean of models of one architecture."""
    model = open_model(folders[-1])
    totals = {name: tensor.double() for name, tensor in model.state_dict().items()}
    for folder in folders[:-1]:
        for name, tensor in read_weights(folder).items():
            totals[name] += tensor
    model.load_state_dict({name: total / len(folders) for name, total in totals.items()})
    return model


def read_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(folder / "model.safetensors")
    except safetensors.SafetensorError as error:
        raise ZipaError(f"{folder / 'model.safetensors'} is damaged: {error}") from None


def _open_folder(folder: Path, tokens: TokenList | None) -> PhoneModel:
    description = read_versioned(folder / "config.json", _Description, FORMAT_VERSION)
    tokens = tokens or TokenList.read(folder / "tokens.txt")
    model = assemble(description.architecture, tokens, read_weights(folder), folder)
    model.sources = description.sources
    return model


def _tokens_beside(path: Path) -> TokenList | None:
    files = (path.with_name(name) for name in ("tokens.txt", "ipa_vocab.json"))
    return next((TokenList.read(file) for file in files if file.exists()), None)


def _open_foreign(path: Path, tokens: TokenList | None) -> PhoneModel:
    config, weights = foreign.read_checkpoint(path)
    if not weights.keys() & {"ctc.bias", "transducer.output.bias"}:
        raise ZipaError(f"{path} is only an encoder; train a recogniser from it with pretrained={path}")
    if not (tokens := tokens or _tokens_beside(path)):
        raise ZipaError(f"there is no tokens.txt or ipa_vocab.json beside {path}; name the token list with --tokens")
    model = assemble(config, tokens, weights, path)
    model.sources = [{"name": path.name, "licence": "unknown"}]
    return model


def _open_released(release: released.Release, tokens: TokenList | None) -> PhoneModel:
    path = released.fetch(release)
    if path.is_dir():
        return _open_folder(path, tokens)
    if release.repository.startswith("anyspeech/"):
        tokens = tokens or _tokens_beside(path) or zipa_tokens()
    model = _open_foreign(path, tokens)
    model.sources = [{"name": release.repository, "licence": release.licence}]
    return model


def assemble(config: ModelConfig, tokens: TokenList, weights: Mapping[str, Tensor], origin: object) -> PhoneModel:
    """Make a model from weights, all of which must be used and of the right shape."""
    outputs = weights.get("ctc.bias", weights.get("transducer.output.bias"))
    if outputs is not None and len(outputs) != len(tokens):
        raise ZipaError(f"{origin} has {len(outputs)} outputs, but its token list has {len(tokens)} tokens")
    with torch.device("meta"):  # random starting values would take longer than loading does
        model = PhoneModel(config, tokens)
    expected = model.state_dict()
    faults = {
        "lacks": [name for name in expected if name not in weights],
        "has unknown": [name for name in weights if name not in expected],
        "has misshapen": [name for name in weights if name in expected and weights[name].shape != expected[name].shape],
    }
    for fault, names in faults.items():
        if names:
            raise ZipaError(f"{origin} {fault} tensors: {some(names, 3)}")
    copies = {name: tensor.to(torch.float32, copy=True).contiguous() for name, tensor in weights.items()}
    model.load_state_dict(copies, assign=True)
    return model.eval()
