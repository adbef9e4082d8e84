"""The settings of a training run, from a preset or a file, with overrides."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import yaml

from zipa.data.augment import AugmentConfig
from zipa.errors import ZipaError, unknown
from zipa.files import read_text
from zipa.losses.objective import LossConfig
from zipa.models.model import ModelConfig
from zipa.settings import Count, NonNegative, Positive, Settings, Share, Whole, build, flatten
from zipa.training.optim import OptimiserConfig

PRESETS = Path(__file__).parent / "presets"
CPU_MAX_DURATION = 40.0
_KIND = "model.encoder.kind"
_PATHS = "tokens", "pretrained", "augment.noise"


class DataConfig(Settings, frozen=True):
    min_seconds: NonNegative = 1.0
    max_seconds: Positive = 24.0
    temperature: Annotated[float, msgspec.Meta(ge=1)] = 1.0
    """A language's share of each epoch goes as its hours to the power of 1 / `temperature`."""
    multilingual_share: Share = 1.0
    """The share of the cuts that are not English to train on."""


class TrainConfig(Settings, frozen=True):
    model: ModelConfig = msgspec.field(default_factory=ModelConfig)
    loss: LossConfig = msgspec.field(default_factory=LossConfig)
    optimiser: OptimiserConfig = msgspec.field(default_factory=OptimiserConfig)
    augment: AugmentConfig = msgspec.field(default_factory=AugmentConfig)
    data: DataConfig = msgspec.field(default_factory=DataConfig)
    tokens: str = "zipa"
    """`zipa` for ZIPA's 127, or the path of a token list."""
    pretrained: str | None = None
    """An encoder to start from, which decides its own shape: XEUS, or a wav2vec2-type model of Hugging Face."""
    seed: Whole = 0
    batch_seconds: Positive = 500.0
    """The audio in an optimiser step. Settings that count batches mean this much audio, whatever a step holds."""
    max_duration: Positive = 500.0
    """The most padded seconds in one pass on one device. Passes are accumulated to reach `batch_seconds`."""
    pseudo_weight: Positive = 0.5
    """With pseudo-labels, each step has as much audio again from them, at this weight."""
    head_start: NonNegative = 0.0
    """The batches that the encoder's regularisers count as done. A trained model starts past their warm-up."""

    max_steps: Count | None = None
    max_hours: Positive | None = None
    """Of audio seen."""
    max_minutes: Positive | None = None
    """Of training time, over all resumptions."""
    log_every: Count = 100
    validate_every: Count = 4000
    save_every: Count = 4000
    keep_last: Count = 3
    """Checkpoints to resume from. Older ones stay only if averaging needs them, and then without optimiser state."""
    average: Count = 10
    """The most checkpoints in the final model."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    workers: Whole | None = None
    """Loader processes for each rank. By default, none on a CPU and up to 4 beside a GPU."""
    fast_path: bool | None = None
    """By default it is taken if it gives the plain model's losses and gradients. True or false forces either."""
    compile: bool | None = None
    """Whether the fast path is `torch.compile`'s blocks, as by default on a GPU, or our kernels for a CPU."""
    recompute: bool = False
    """Activation checkpointing: run each block again in the backward pass, to save memory."""

    def __post_init__(self) -> None:
        if not (self.max_steps or self.max_hours or self.max_minutes):
            raise ValueError("training would never end: set max_steps, max_hours or max_minutes")

    def passes(self, world_size: int) -> int:
        """How many each rank makes in a step."""
        return max(1, math.ceil(self.batch_seconds / (world_size * self.max_duration) - 1e-9))


FREE_ON_RESUME = frozenset(
    {"max_steps", "max_hours", "max_minutes", "log_every", "validate_every", "save_every", "keep_last", "average"}
    | {"precision", "workers", "fast_path", "compile", "recompute", "loss.back_end", "tokens"}
)
"""Settings that change neither the model nor what it is shown. The tokens are compared by content, not by path."""
KNOWN_BY_CONTENT = frozenset({"pretrained", "augment.noise"})
"""Paths, which may change if what lies there is the same."""


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_config(name: str, overrides: Sequence[str] = (), on_cpu: bool = False) -> TrainConfig:
    """Read a preset or a YAML file, then apply `key=value` overrides."""
    settings = _read(name, Path.cwd(), on_cpu, ())
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise ZipaError(f"expected key=value, but got '{override}'")
        _override(settings, {key: _value(key, text)})
    return build(TrainConfig, settings)


def as_dotted(config: TrainConfig) -> dict[str, Any]:
    return flatten(msgspec.json.decode(msgspec.json.encode(config)))


def as_yaml(config: TrainConfig) -> str:
    return yaml.safe_dump(msgspec.json.decode(msgspec.json.encode(config)), sort_keys=False, default_flow_style=None)


def config_files(name: str, folder: Path | None = None) -> tuple[Path, ...]:
    """The files of the user's that `load_config` has read for this name."""
    if name in preset_names():
        return ()
    path = (folder or Path.cwd()) / name
    base = (_parse(read_text(path), path) or {}).get("base")
    return path, *(config_files(str(base), path.resolve().parent) if base else ())


def _read(name: str, folder: Path, on_cpu: bool, within: tuple[Path, ...]) -> dict[str, Any]:
    """A file may name a preset or another file as its `base`, and then holds only what differs."""
    is_preset = name in preset_names()
    path = (PRESETS / f"{name}.yaml" if is_preset else folder / name).resolve()
    if not path.is_file():
        raise ZipaError(f"there is no file {path}") if Path(name).suffix else unknown("preset", name, preset_names())
    if path in within:
        raise ZipaError(f"{path} is its own base")
    own = _parse(read_text(path), path) or {}
    if not isinstance(own, dict):
        raise ZipaError(f"{path} must hold lines of 'name: value'")
    settings: dict[str, Any] = (
        _read(str(own.pop("base")), path.parent, on_cpu, (*within, path)) if "base" in own else {_KIND: "zipformer"}
    )
    _override(settings, own)
    if is_preset and on_cpu:  # the presets' passes are sized for a large GPU
        settings["max_duration"] = min(settings["max_duration"], CPU_MAX_DURATION)
    return settings


def _override(settings: dict[str, Any], changes: Mapping[str, Any]) -> None:
    flat = flatten(changes)
    if flat.get(_KIND, settings[_KIND]) != settings[_KIND]:  # one encoder's sizes mean nothing to another
        for key in [key for key in settings if key.startswith("model.encoder.")]:
            del settings[key]
    for key, value in flat.items():
        settings.pop(key, None)  # so that it moves to the end, where it wins over any setting inside it
        settings[key] = value


def _value(key: str, text: str) -> Any:
    """YAML, in which a list needs no brackets. A path is taken as it is typed, commas and all."""
    is_marked = text.startswith(("[", "{", '"', "'"))
    if key in _PATHS and not is_marked and text not in ("", "null", "~"):
        return text
    return _parse(f"[{text}]" if "," in text and not is_marked else text, f"{key}={text}")


def _parse(text: str, origin: object) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ZipaError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None
