"""The model with which a new run begins."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from msgspec.structs import asdict, replace
from torch import Tensor

from zipa.console import log
from zipa.data.provenance import sources_of
from zipa.errors import ZipaError, some
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models.model import EncoderConfig, PhoneModel
from zipa.models.pretrained import read_encoder
from zipa.models.store import model_digest, open_model, weights_digest
from zipa.training.config import TrainConfig

_TRAINED_BATCHES = 100_000.0
_REGULARISERS = {"dropout", "attention_dropout", "constraints"}


class Inputs(NamedTuple):
    """What a run learns from."""

    data: Path
    pseudo: Path | None = None
    init: str | None = None
    run_commands: bool = False
    config_files: tuple[Path, ...] = ()


class Start(NamedTuple):
    model: PhoneModel
    config: TrainConfig
    """With the model's own shape."""
    init_digest: str | None
    pretrained_digest: str | None


def first_model(config: TrainConfig, inputs: Inputs) -> Start:
    """A fresh model, or one that takes its encoder, its tokens and any heads it can from `inputs.init`."""
    torch.manual_seed(config.seed)
    tokens = None if config.tokens == "zipa" else config.tokens
    origin = open_model(inputs.init, tokens) if inputs.init else None
    weights = None
    if origin:
        model, config = _continuing(origin, config)
        fresh = _load_what_fits(model, origin.state_dict())
        log.info("starting from %s%s", inputs.init, "".join(f", with a new {head} head" for head in fresh))
    else:
        sources: list[dict[str, str]] = []
        if config.pretrained:
            encoder, weights, sources = read_encoder(config.pretrained)
            config = replace(config, model=replace(config.model, encoder=_like(encoder, config)))
        model = PhoneModel(config.model, TokenList.read(Path(tokens)) if tokens else zipa_tokens())
        model.sources = sources
        if weights:
            _start_quietly(model)
        if weights and (misfits := model.encoder.load_state_dict(weights, strict=False).missing_keys):
            raise ZipaError(f"{config.pretrained} lacks tensors: {some(misfits, 3)}")
    for source in (source for data in (inputs.data, inputs.pseudo) if data for source in sources_of(data)):
        if asdict(source) not in model.sources:
            model.sources.append(asdict(source))
    pretrained = weights_digest({name: tensor.float() for name, tensor in weights.items()}) if weights else None
    return Start(model, config, model_digest(origin) if origin else None, pretrained)


def _like(encoder: EncoderConfig, config: TrainConfig) -> EncoderConfig:
    """`encoder`'s shape, with this run's regularisers if they are for its kind."""
    wanted = config.model.encoder
    names = _REGULARISERS & set(encoder.__struct_fields__) if type(wanted) is type(encoder) else ()
    return replace(encoder, **{name: getattr(wanted, name) for name in names})


def _continuing(origin: PhoneModel, config: TrainConfig) -> tuple[PhoneModel, TrainConfig]:
    had, wanted = origin.config, config.model
    heads = {
        name: getattr(wanted, name) and (getattr(had, name) or getattr(wanted, name))
        for name in ("transducer", "decoder")
    }
    # Layers that have learnt to rely on conditioning cannot do without it.
    intermediate = had.intermediate if origin.conditioning else wanted.intermediate
    shape = replace(
        wanted,
        encoder=_like(had.encoder, config),
        ctc=wanted.ctc or bool(intermediate),
        intermediate=intermediate,
        **heads,
    )
    model = PhoneModel(shape, origin.tokens)
    model.sources = origin.sources
    _start_quietly(model)
    return model, replace(config, model=shape, head_start=config.head_start or _TRAINED_BATCHES)


def _start_quietly(model: PhoneModel) -> None:
    """New conditioning must not upset a stream that has already been learnt."""
    for parameter in model.conditioning.parameters() if model.conditioning else ():
        parameter.data.mul_(0.01)


def _load_what_fits(model: PhoneModel, weights: Mapping[str, Tensor]) -> list[str]:
    """Returns the heads that are left as they were."""
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    fitting = {name: tensor for name, tensor in weights.items() if shapes.get(name) == tensor.shape}
    return sorted({name.split(".")[0] for name in model.load_state_dict(fitting, strict=False).missing_keys})
