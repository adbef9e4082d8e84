"""The model with which a new run begins."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import asdict, replace

from zipa.audio import SAMPLE_RATE
from zipa.audio.level import at_ordinary_level
from zipa.console import log
from zipa.data.index import CutIndex, training_cuts
from zipa.data.provenance import sources_of
from zipa.errors import AudioError, ZipaError, some
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models.frozen import Frozen, FrozenConfig
from zipa.models.model import EncoderConfig, PhoneModel
from zipa.models.pretrained import read_encoder
from zipa.models.store import base_digest, model_digest, open_model, weights_digest
from zipa.training.config import TrainConfig

_TRAINED_BATCHES = 100_000.0
_SAMPLED_CUTS, _SAMPLED_SAMPLES = 48, 2 * SAMPLE_RATE
_REGULARISERS = {"dropout", "attention_dropout", "channel_dropout", "frame_dropout", "constraints"}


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
    pretrained_digest = None
    if origin:
        start, wanted = origin, config.model.encoder
        if isinstance(wanted, FrozenConfig) and not isinstance(origin.encoder, Frozen):
            start = with_head(origin, wanted)
        model, config = _continuing(start, config)
        fresh = _load_what_fits(model, start)
        log.info("starting from %s%s", inputs.init, "".join(f", with a new {head} head" for head in fresh))
    else:
        token_list = TokenList.read(Path(tokens)) if tokens else zipa_tokens()
        if config.pretrained:
            model, pretrained_digest = _on_pretrained(config.pretrained, config, token_list)
            config = replace(config, model=model.config)
        elif isinstance(config.model.encoder, FrozenConfig):
            raise ZipaError("a frozen encoder needs weights: set pretrained, or pass --init")
        else:
            model = PhoneModel(config.model, token_list)
    if isinstance(model.encoder, Frozen) and not (origin and isinstance(origin.encoder, Frozen)):
        model.encoder.standardise(_some_speech(training_cuts(inputs.data, inputs.run_commands)))
    for source in (source for data in (inputs.data, inputs.pseudo) if data for source in sources_of(data)):
        if asdict(source) not in model.sources:
            model.sources.append(asdict(source))
    return Start(model, config, model_digest(origin) if origin else None, pretrained_digest)


def _some_speech(index: CutIndex) -> Iterator[np.ndarray]:
    """The starts of evenly spaced cuts."""
    for row in range(0, len(index), -(-len(index) // _SAMPLED_CUTS)):
        with suppress(AudioError):
            yield at_ordinary_level(index.audio(row)[:_SAMPLED_SAMPLES])


def _on_pretrained(name: str, config: TrainConfig, tokens: TokenList) -> tuple[PhoneModel, str]:
    """The model, and the digest of the encoder's weights."""
    head = config.model.encoder if isinstance(config.model.encoder, FrozenConfig) else None
    base, weights, sources = read_encoder(name, config.pretrained_layers or (max(head.stages) if head else None))
    if head:
        origin = "" if Path(name).exists() else name
        shape: EncoderConfig = replace(head, base=base, origin=origin, digest=base_digest(weights))
    else:
        shape = _like(base, config)
    model = PhoneModel(replace(config.model, encoder=shape), tokens)
    model.sources = sources
    _start_quietly(model)
    encoder = model.encoder.base.encoder if isinstance(model.encoder, Frozen) else model.encoder
    if misfits := encoder.load_state_dict(weights, strict=False).missing_keys:
        raise ZipaError(f"{name} lacks tensors: {some(misfits, 3)}")
    return model, weights_digest({key: tensor.float() for key, tensor in weights.items()})


def with_head(model: PhoneModel, head: FrozenConfig) -> PhoneModel:
    """A model with the same outputs, whose encoder is frozen under a new head."""
    shape, inner = model.config.encoder, model.inner_ctc
    assert not isinstance(shape, FrozenConfig)
    head = replace(head, base=shape, residual=True)
    if inner and inner.conditioning:
        head = replace(head, conditioned_after=inner.after, conditioning_units=inner.predictor.out_features)
    headed = PhoneModel(replace(model.config, encoder=head, intermediate=None), model.tokens)
    headed.sources = model.sources
    headed.load_state_dict(model.state_dict(), strict=False)
    assert isinstance(headed.encoder, Frozen)
    base = headed.encoder.base
    base.encoder.load_state_dict(model.encoder.state_dict())
    if inner and inner.conditioning and base.predictor and base.conditioning:
        base.predictor.load_state_dict(inner.predictor.state_dict())
        base.conditioning.load_state_dict(inner.conditioning.state_dict())
    return headed.eval()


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


def _load_what_fits(model: PhoneModel, origin: PhoneModel) -> list[str]:
    """Returns the heads that are left as they were."""
    if isinstance(model.encoder, Frozen) and isinstance(origin.encoder, Frozen):
        model.encoder.base = origin.encoder.base  # whose weights may be no part of the model's own
    weights = origin.state_dict()
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    fitting = {name: tensor for name, tensor in weights.items() if shapes.get(name) == tensor.shape}
    return sorted({name.split(".")[0] for name in model.load_state_dict(fitting, strict=False).missing_keys})
