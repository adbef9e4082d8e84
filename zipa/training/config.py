"""The settings of a training run, from a preset or a file, with overrides."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import yaml

from zipa.data.augment import AugmentConfig
from zipa.data.frames import FramesConfig
from zipa.errors import ZipaError, unknown
from zipa.files import read_text
from zipa.losses.objective import LossConfig
from zipa.models.model import ModelConfig
from zipa.settings import Count, NonNegative, Positive, Settings, Share, Whole, build, flatten
from zipa.training.optim import OptimiserConfig
from zipa.training.scaling import SCALED, for_larger_steps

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
    max_english_cuts: Count | None = None
    max_other_cuts: Count | None = None
    """Before `multilingual_share` is taken of them."""
    min_tokens: Count = 1
    max_tokens: Count | None = None
    max_tokens_per_second: Positive | None = None
    max_pseudo_tokens_per_second: Positive | None = None


class TrainConfig(Settings, frozen=True):
    model: ModelConfig = msgspec.field(default_factory=ModelConfig)
    loss: LossConfig = msgspec.field(default_factory=LossConfig)
    optimiser: OptimiserConfig = msgspec.field(default_factory=OptimiserConfig)
    augment: AugmentConfig = msgspec.field(default_factory=AugmentConfig)
    data: DataConfig = msgspec.field(default_factory=DataConfig)
    frames: FramesConfig = msgspec.field(default_factory=FramesConfig)
    tokens: str = "zipa"
    """`zipa` for ZIPA's 127, or the path of a token list."""
    pretrained: str | None = None
    """An encoder to start from, which decides its own shape: XEUS, Whisper, or a wav2vec2-type model."""
    pretrained_layers: Count | None = None
    """It is cut after this layer. Under a frozen head, by default after the last that the head reads."""
    seed: Whole = 0
    batch_seconds: Positive = 500.0
    """The padded audio in an optimiser step, over all ranks and before any change of speed."""
    schedule_by: Literal["audio", "steps"] = "audio"
    """A batch, in settings that count them, is `batch_seconds` of audio without its padding, or a step."""
    max_duration: Positive = 500.0
    """The most padded seconds in one pass on one device. It only sets the memory that is needed."""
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
    snapshot_every: Count | None = None
    """If it is set, averages are over snapshots this many steps apart, whose sum each checkpoint holds."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    workers: Whole | None = None
    """Loader processes for each rank. By default, none on a CPU and up to 4 beside a GPU."""
    fast_path: bool | None = None
    """By default it is taken if it gives the plain model's losses and gradients. True or false forces either."""
    compile: bool | None = None
    """Whether the fast path is `torch.compile`'s blocks, as by default on a GPU, or our kernels for a CPU."""
    recompute: bool = False
    """Activation checkpointing: run each block again in the backward pass, to save memory."""
    formerly: dict[str, Any] = msgspec.field(default_factory=dict)
    """By dotted name, what the same files gave in earlier releases, where that differs. Their runs keep it."""

    def __post_init__(self) -> None:
        if not (self.max_steps or self.max_hours or self.max_minutes):
            raise ValueError("training would never end: set max_steps, max_hours or max_minutes")


FREE_ON_RESUME = frozenset(
    {"max_steps", "max_hours", "max_minutes", "log_every", "validate_every", "save_every", "keep_last", "average"}
    | {"precision", "workers", "fast_path", "compile", "recompute", "loss.back_end", "tokens"}
    | {"max_duration", "snapshot_every", "frames.budget_gb"}
)
"""Settings that change neither the model nor what it is shown. The tokens are compared by content, not by path."""
KNOWN_BY_CONTENT = frozenset({"pretrained", "augment.noise"})
"""Paths, which may change if what lies there is the same."""


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


class _Dotted(NamedTuple):
    """Settings by dotted name: as they are, and as the same files gave them in 0.3.0."""

    now: dict[str, Any]
    formerly: dict[str, Any]


def load_config(
    name: str, overrides: Sequence[str] = (), on_cpu: bool = False, defaults: Mapping[str, Any] | None = None
) -> TrainConfig:
    """Read a preset or a YAML file, then apply `key=value` overrides. `defaults` count as part of the file."""
    settings = _read(name, Path.cwd(), on_cpu, ())
    for dotted in settings:
        _override(dotted, defaults or {})
    changes = []
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise ZipaError(f"expected key=value, but got '{override}'")
        changes.append(flatten({key: _value(key, text)}))
    _fit_to_step(settings.now, {key: value for change in changes for key, value in change.items()})
    for change in changes:
        _override(settings.now, change)
        _override(settings.formerly, change)
    config = build(TrainConfig, settings.now)
    now, formerly = as_dotted(config), {}
    with suppress(ZipaError):  # no run can have begun with settings that were not valid then
        formerly = as_dotted(build(TrainConfig, settings.formerly))
    differing = {key: value for key, value in formerly.items() if key not in now or now[key] != value}
    return msgspec.structs.replace(config, formerly=differing)


def as_formerly(config: TrainConfig, names: Container[str] | None = None) -> TrainConfig:
    """With the former values of these settings, or of all."""
    names = config.formerly if names is None else names
    settings = as_dotted(config)
    _override(settings, {name: value for name, value in config.formerly.items() if name in names})
    return build(TrainConfig, settings)


def as_dotted(config: TrainConfig) -> dict[str, Any]:
    return flatten(_as_nested(config))


def as_yaml(config: TrainConfig) -> str:
    return yaml.safe_dump(_as_nested(config), sort_keys=False, default_flow_style=None)


def _as_nested(config: TrainConfig) -> dict[str, Any]:
    nested = msgspec.json.decode(msgspec.json.encode(config))
    del nested["formerly"]
    return nested


def config_files(name: str, folder: Path | None = None) -> tuple[Path, ...]:
    """The files of the user's that `load_config` has read for this name."""
    if name in preset_names():
        return ()
    path = (folder or Path.cwd()) / name
    base = (_parse(read_text(path), path) or {}).get("base")
    return path, *(config_files(str(base), path.resolve().parent) if base else ())


def _read(name: str, folder: Path, on_cpu: bool, within: tuple[Path, ...]) -> _Dotted:
    """A file may name a preset or another file as its `base`, and then holds only what differs."""
    is_preset = name in preset_names()
    path = (PRESETS / f"{name}.yaml" if is_preset else folder / name).resolve()
    if not path.is_file():
        raise ZipaError(f"there is no file {path}") if Path(name).suffix else unknown("preset", name, preset_names())
    if path in within:
        raise ZipaError(f"{path} is its own base")
    own = _parse(read_text(path), path) or {}
    if not isinstance(own, dict) or not isinstance(formerly := own.pop("formerly", {}), dict):
        raise ZipaError(f"{path} must hold lines of 'name: value'")
    if "base" in own:
        settings = _read(str(own.pop("base")), path.parent, on_cpu, (*within, path))
        if not is_preset:
            _fit_to_step(settings.now, flatten(own))
    else:
        settings = _Dotted({_KIND: "zipformer"}, {_KIND: "zipformer"})
    _override(settings.now, own)
    _override(settings.formerly, own)
    _override(settings.formerly, formerly)
    for dotted in settings if is_preset and on_cpu else ():  # the presets' passes are sized for a large GPU
        dotted["max_duration"] = min(dotted["max_duration"], CPU_MAX_DURATION)
    return settings


def _fit_to_step(settings: dict[str, Any], changes: Mapping[str, Any]) -> None:
    """If `changes` make steps larger, rescale the settings that they are about to override or inherit."""

    def scalable(dotted: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in dotted.items() if name in SCALED}
        return as_dotted(build(TrainConfig, own | {"max_minutes": 1}))

    if "batch_seconds" in changes:
        before, after = scalable(settings), scalable({**settings, **changes})
        ratio = after["batch_seconds"] / before["batch_seconds"]
        settings.update(for_larger_steps(before, ratio) if ratio > 1 else {})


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
