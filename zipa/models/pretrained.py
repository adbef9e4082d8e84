"""Self-supervised encoders to start from."""

from pathlib import Path

from torch import Tensor

from zipa.data.provenance import Source
from zipa.models import foreign, huggingface, released
from zipa.models.model import EncoderConfig


def read_encoder(name: str) -> tuple[EncoderConfig, dict[str, Tensor], Source]:
    """`name` is `espnet/xeus`, a checkpoint file, or a model of Transformers: its folder, or its id on the hub."""
    is_xeus = name == released.XEUS.repository
    if not (is_xeus or Path(name).is_file()):
        return *huggingface.read_pretrained(name), Source(name, "see its model card")
    config, weights = foreign.read_checkpoint(released.fetch(released.XEUS) if is_xeus else Path(name))
    own = {key.removeprefix("encoder."): tensor for key, tensor in weights.items() if key.startswith("encoder.")}
    return config.encoder, own, Source(name, released.XEUS.licence) if is_xeus else Source(Path(name).name)
