"""The model with which a new run begins."""

from pathlib import Path
from typing import NamedTuple

import torch
from msgspec.structs import asdict, replace

from zipa.console import log
from zipa.data.provenance import sources_of
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models.model import PhoneModel
from zipa.models.store import model_digest, open_model
from zipa.training.config import TrainConfig

_TRAINED_BATCHES = 100_000.0


class Inputs(NamedTuple):
    """What a run learns from."""

    data: Path
    pseudo: Path | None = None
    init: str | None = None


def first_model(config: TrainConfig, inputs: Inputs) -> tuple[PhoneModel, TrainConfig, str | None]:
    """A fresh model, or one that takes its encoder, its tokens and any heads it can from `inputs.init`.

    Returns it with the settings that describe it, and the digest of the model that it starts from.
    """
    torch.manual_seed(config.seed)
    tokens = None if config.tokens == "zipa" else config.tokens
    origin = open_model(inputs.init, tokens) if inputs.init else None
    if origin is None:
        model = PhoneModel(config.model, TokenList.read(Path(tokens)) if tokens else zipa_tokens())
    else:
        wanted = config.model
        encoder = replace(origin.config.encoder, dropout=wanted.encoder.dropout, constraints=wanted.encoder.constraints)
        transducer = wanted.transducer and (origin.config.transducer or wanted.transducer)
        wanted = replace(wanted, encoder=encoder, transducer=transducer)
        config = replace(config, model=wanted, head_start=config.head_start or _TRAINED_BATCHES)
        model = PhoneModel(config.model, origin.tokens)
        model.sources = origin.sources
        fresh = {name.split(".")[0] for name in model.load_state_dict(origin.state_dict(), strict=False).missing_keys}
        log.info("starting from %s%s", inputs.init, "".join(f", with a new {head} head" for head in fresh))
    for source in [*sources_of(inputs.data), *(sources_of(inputs.pseudo) if inputs.pseudo else ())]:
        if asdict(source) not in model.sources:
            model.sources.append(asdict(source))
    return model, config, model_digest(origin) if origin else None
