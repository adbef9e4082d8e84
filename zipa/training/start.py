"""The model with which a new run begins."""

from pathlib import Path

import torch
from msgspec.structs import asdict, replace

from zipa.console import log
from zipa.data.provenance import Source, read_provenance
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models.model import PhoneModel
from zipa.models.store import open_model
from zipa.training.config import TrainConfig


def first_model(config: TrainConfig, data: Path, init: str | None) -> tuple[PhoneModel, TrainConfig]:
    """A fresh model, or one that takes its encoder, its tokens and any heads it can from `init`.

    Returns it with the settings that describe it.
    """
    torch.manual_seed(config.seed)
    if init is None:
        model = PhoneModel(
            config.model, zipa_tokens() if config.tokens == "zipa" else TokenList.read(Path(config.tokens))
        )
    else:
        origin = open_model(init, None if config.tokens == "zipa" else config.tokens)
        wanted = config.model
        encoder = replace(origin.config.encoder, dropout=wanted.encoder.dropout, constraints=wanted.encoder.constraints)
        transducer = wanted.transducer and (origin.config.transducer or wanted.transducer)
        config = replace(config, model=replace(wanted, encoder=encoder, transducer=transducer))
        model = PhoneModel(config.model, origin.tokens)
        model.sources = origin.sources
        fresh = {name.split(".")[0] for name in model.load_state_dict(origin.state_dict(), strict=False).missing_keys}
        log.info("starting from %s%s", init, "".join(f", with a new {head} head" for head in fresh))
    provenance = read_provenance(data)
    for source in provenance.sources if provenance else [Source(data.resolve().name)]:
        if asdict(source) not in model.sources:
            model.sources.append(asdict(source))
    return model, config
