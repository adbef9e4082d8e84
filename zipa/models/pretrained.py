"""Encoders to start from."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from msgspec.structs import replace
from torch import Tensor

from zipa.errors import ZipaError
from zipa.models import foreign, huggingface, released, whisper_files
from zipa.models.bases import BaseConfig, base_encoder
from zipa.models.frozen import FrozenConfig
from zipa.models.huggingface import HuggingFaceConfig
from zipa.models.licences import Sources, licence_on_card
from zipa.models.zipformer.config import ZipformerConfig

_LICENCES_OF_FAMILIES = {"facebook/mms-": "CC-BY-NC-4.0", "openai/whisper-": "MIT"}


class Pretrained(NamedTuple):
    config: BaseConfig
    weights: dict[str, Tensor]
    sources: Sources


def read_encoder(name: str, layers: int | None = None) -> Pretrained:
    """`name` is `espnet/xeus`, a checkpoint file, or a model of Transformers: its folder, or its id on the hub.

    The encoder is cut after `layers`, if that is given.
    """
    is_xeus = name == released.XEUS.repository
    if not (is_xeus or Path(name).is_file()):
        known = (licence for family, licence in _LICENCES_OF_FAMILIES.items() if name.startswith(family))
        sources = [{"name": name, "licence": licence_on_card(Path(name)) or next(known, "see its model card")}]
        if whisper_files.is_whisper(name):
            return Pretrained(*whisper_files.read_whisper(name, layers), sources)
        return _cut(Pretrained(*huggingface.read_pretrained(name), sources), layers, name)
    path = released.fetch(released.XEUS) if is_xeus else Path(name)
    checkpoint = foreign.read_checkpoint(path)
    config, weights, _ = checkpoint
    assert not isinstance(config.encoder, FrozenConfig)
    return _cut(Pretrained(config.encoder, _under("encoder.", weights), checkpoint.sources(path)), layers, name)


def _under(prefix: str, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in weights.items() if key.startswith(prefix)}


def _cut(whole: Pretrained, layers: int | None, name: str) -> Pretrained:
    """A Zipformer stays whole, because its output is put together from all its stacks."""
    config = whole.config
    if layers is None or isinstance(config, ZipformerConfig):
        return whole
    if isinstance(config, HuggingFaceConfig):
        settings = json.loads(config.settings)
        had = settings["num_hidden_layers"]
        config = replace(config, settings=json.dumps(settings | {"num_hidden_layers": layers}, sort_keys=True))
    else:
        had, config = config.layers, replace(config, layers=layers)
    if layers > had:
        raise ZipaError(f"{name} has only {had} layers, not {layers}")
    with torch.device("meta"):
        kept = base_encoder(config).state_dict()
    return Pretrained(config, {key: tensor for key, tensor in whole.weights.items() if key in kept}, whole.sources)
