"""Self-supervised encoders to start from."""

from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from zipa.models import foreign, huggingface, released
from zipa.models.licences import Sources, licence_on_card
from zipa.models.model import EncoderConfig

_NON_COMMERCIAL_FAMILIES = {"facebook/mms-": "CC-BY-NC-4.0"}


class Pretrained(NamedTuple):
    config: EncoderConfig
    weights: dict[str, Tensor]
    sources: Sources


def read_encoder(name: str) -> Pretrained:
    """`name` is `espnet/xeus`, a checkpoint file, or a model of Transformers: its folder, or its id on the hub."""
    is_xeus = name == released.XEUS.repository
    if not (is_xeus or Path(name).is_file()):
        known = (licence for family, licence in _NON_COMMERCIAL_FAMILIES.items() if name.startswith(family))
        licence = licence_on_card(Path(name)) or next(known, "see its model card")
        return Pretrained(*huggingface.read_pretrained(name), [{"name": name, "licence": licence}])
    path = released.fetch(released.XEUS) if is_xeus else Path(name)
    checkpoint = foreign.read_checkpoint(path)
    config, weights, _ = checkpoint
    own = {key.removeprefix("encoder."): tensor for key, tensor in weights.items() if key.startswith("encoder.")}
    return Pretrained(config.encoder, own, checkpoint.sources(path))
