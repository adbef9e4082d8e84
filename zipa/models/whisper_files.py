"""Reading Whisper's encoder from the files that Transformers writes, without Transformers."""

import re
from pathlib import Path

import msgspec
import safetensors
from torch import Tensor

from zipa.console import log, shows_progress
from zipa.errors import ZipaError
from zipa.hub import cached_snapshot, reaching
from zipa.models.whisper import WhisperConfig

_CONFIG, _WEIGHTS, _SHARDS = "config.json", "model.safetensors", "model-?????-of-?????.safetensors"
_ADVICE = "copy its folder in the hub's cache from a machine with a network, or set HF_ENDPOINT to a mirror"
_NAME = re.compile(r"(?:model\.)?encoder\.(layers\.(\d+)\.)?(.+)\.(weight|bias)")
_PARTS = {
    "conv1": "front_end.first",
    "conv2": "front_end.second",
    "self_attn_layer_norm": "attention_norm",
    "self_attn.q_proj": "query",
    "self_attn.k_proj": "key",
    "self_attn.v_proj": "value",
    "self_attn.out_proj": "attention_output",
    "final_layer_norm": "feed_forward_norm",
    "fc1": "widen",
    "fc2": "narrow",
    "layer_norm": "norm",
}


class _Kind(msgspec.Struct):
    model_type: str = ""


class _Shape(msgspec.Struct):
    encoder_layers: int
    d_model: int
    encoder_attention_heads: int
    encoder_ffn_dim: int
    num_mel_bins: int


def is_whisper(name: str) -> bool:
    """`name` is a folder, or an id on the hub."""
    return _described(_folder_with(name, _CONFIG), _Kind).model_type == "whisper"


def read_whisper(name: str, layers: int | None = None) -> tuple[WhisperConfig, dict[str, Tensor]]:
    """The architecture and weights of its encoder, up to `layers`."""
    shape = _described(_folder_with(name, _CONFIG), _Shape)
    layers = layers or shape.encoder_layers
    if layers > shape.encoder_layers:
        raise ZipaError(f"{name} has only {shape.encoder_layers} layers, not {layers}")
    folder, weights = _folder_with(name, _WEIGHTS, _SHARDS), {}
    for path in (*folder.glob(_WEIGHTS), *folder.glob(_SHARDS)):
        try:
            with safetensors.safe_open(path, "pt") as file:
                for found in filter(None, map(_NAME.fullmatch, file.keys())):
                    layer, number, part, kind = found.groups(default="")
                    if part in _PARTS and int(number or 0) < layers:
                        weights[f"{layer}{_PARTS[part]}.{kind}"] = file.get_tensor(found[0]).float()
        except safetensors.SafetensorError as error:
            raise ZipaError(f"{path} is damaged: {error}") from None
    sizes = shape.d_model, shape.encoder_attention_heads, shape.encoder_ffn_dim, shape.num_mel_bins
    return WhisperConfig(layers, *sizes), dict(sorted(weights.items()))


def _described[T](folder: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode((folder / _CONFIG).read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise ZipaError(f"{folder / _CONFIG} does not describe a model: {error}") from None


def _folder_with(name: str, *patterns: str) -> Path:
    """A folder with a file that fits one of the patterns. Once the hub's cache has one, the network is not used."""

    def has_one(folder: Path) -> bool:
        return any(any(folder.glob(pattern)) for pattern in patterns)

    folder = Path(name) if Path(name).is_dir() else cached_snapshot(name)
    if not (Path(name).is_dir() or (folder and has_one(folder))):
        folder = _download(name, patterns)
    if not (folder and has_one(folder)):
        raise ZipaError(f"{name} has no {patterns[0]}")
    return folder


def _download(name: str, patterns: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import enable_progress_bars

    with reaching(name, _ADVICE):
        if _WEIGHTS in patterns:
            log.info("downloading the encoder %s", name)
            if shows_progress():
                enable_progress_bars()
        return Path(snapshot_download(name, allow_patterns=list(patterns)))
