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
from zipa.audio.features import MEL_BINS
from zipa.errors import ZipaError, some
from zipa.files import digest, read_versioned, write_json
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models import foreign, released
from zipa.models.branchformer import BranchformerConfig
from zipa.models.frozen import Base, Frozen, FrozenConfig
from zipa.models.licences import write_licences
from zipa.models.location import TOKEN_FILES, locate, weights_file
from zipa.models.model import ModelConfig, PhoneModel
from zipa.models.pretrained import read_encoder
from zipa.models.whisper import WhisperConfig
from zipa.outputs import Output

FORMAT_VERSION = 3
_VERSIONS: dict[type, int] = {BranchformerConfig: 2, WhisperConfig: 3, FrozenConfig: 3}
"""A model is written in the oldest version that can describe its encoder."""
MODEL_FILES = "config.json", "model.safetensors", "tokens.txt", "LICENCES.txt"
_TIE = "tokens_digest"
"""In the metadata of the weights. Those of 0.2.0 have none."""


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
    version = _VERSIONS.get(type(model.config.encoder), 1)
    description = _Description(version, model.config, features, model.sources)
    write_json(folder / "config.json", msgspec.to_builtins(description))
    write_licences(model.sources, folder)
    model.tokens.save(folder / "tokens.txt")
    weights = {name: tensor.detach().to("cpu", copy=True) for name, tensor in model.state_dict().items()}
    # Written by Python so that the file gets the user's usual permissions, and a full disk is an OSError.
    (folder / "model.safetensors").write_bytes(safetensors.torch.save(weights, {_TIE: model.tokens.digest()}))


def export_folder(model: PhoneModel, out: Path, inputs: Sequence[Path] = ()) -> list[str]:
    """Write a model folder for the user, and return the names of its files. No other model is replaced."""
    output = Output(out, "export", inputs)
    output.check(*MODEL_FILES)
    there = weights_file(out)
    if there and (there != out / "model.safetensors" or model_digest(open_model(out)) != model_digest(model)):
        raise ZipaError(f"{out} holds another model, or another form of this one; choose a new folder")
    with output.replacing(*MODEL_FILES) as draft:
        save_model(model, draft)
    return sorted(MODEL_FILES)


def model_digest(model: PhoneModel) -> str:
    """A name for a model's weights and tokens."""
    shape = model.config.encoder
    frozen = (shape.stages, shape.digest) if isinstance(shape, FrozenConfig) else ()
    return digest(weights_digest(model.state_dict()), model.tokens.symbols, *frozen)


def weights_digest(weights: Mapping[str, Tensor]) -> str:
    content = hashlib.sha256()
    for tensor in weights.values():
        content.update(tensor.cpu().numpy().tobytes())
    return content.hexdigest()


def open_model(where: str | PathLike[str], tokens: str | PathLike[str] | None = None) -> PhoneModel:
    """Open a model folder, an experiment folder, a foreign checkpoint file, or a model on the hub."""
    token_list = TokenList.read(Path(tokens)) if tokens else None
    weights, is_ours, release = locate(where)
    if is_ours:
        return _open_folder(weights.parent, token_list)
    return _open_released(weights, release, token_list) if release else _open_foreign(weights, token_list)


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
    weights = read_weights(folder)
    with safetensors.safe_open(folder / "model.safetensors", "pt") as file:
        tie = (file.metadata() or {}).get(_TIE)
    tokens = tokens or TokenList.read(folder / "tokens.txt")
    model = assemble(description.architecture, tokens, weights, folder)
    tokens.check_is(tie or (_tokens_beside(folder / "model.safetensors") or tokens).digest(), folder)
    model.sources = description.sources
    return model


def _tokens_beside(path: Path) -> TokenList | None:
    files = (path.with_name(name) for name in TOKEN_FILES)
    return next((TokenList.read(file) for file in files if file.exists()), None)


def _open_foreign(path: Path, tokens: TokenList | None) -> PhoneModel:
    checkpoint = foreign.read_checkpoint(path)
    config, weights, notes = checkpoint
    if not weights.keys() & {"ctc.bias", "transducer.output.bias"}:
        raise ZipaError(f"{path} is only an encoder; train a recogniser from it with pretrained={path}")
    if not (tokens := tokens or _tokens_beside(path)):
        raise ZipaError(f"there is no tokens.txt or ipa_vocab.json beside {path}; name the token list with --tokens")
    model = assemble(config, tokens, weights, path)
    tokens.check_is(notes.tokens_digest, path)
    model.sources = checkpoint.sources(path)
    return model


def _open_released(path: Path, release: released.Release, tokens: TokenList | None) -> PhoneModel:
    own = _tokens_beside(path) or (zipa_tokens() if release.repository.startswith("anyspeech/") else None)
    if own and tokens and tokens.spellings != own.spellings:
        tokens.check_is(own.digest(), release.repository)
    model = _open_foreign(path, own or tokens)
    if release.licence != "unknown" or model.sources[0]["licence"] == "unknown":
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
    if isinstance(model.encoder, Frozen) and model.encoder.base.config.origin:
        _fetch_base(model.encoder.base, origin)
    model.load_state_dict(copies, assign=True)
    return model.eval()


def base_digest(weights: Mapping[str, Tensor]) -> str:
    return weights_digest({name: weights[name].float() for name in sorted(weights)})


def _fetch_base(base: Base, owner: object) -> None:
    name = base.config.origin
    weights = read_encoder(name, layers=len(base.encoder.stage_dims)).weights
    if base_digest(weights) != base.config.digest:
        raise ZipaError(f"{owner} was trained on other weights than {name} has now; delete that from the hub's cache")
    base.encoder.load_state_dict({key: tensor.float() for key, tensor in weights.items()}, assign=True)
