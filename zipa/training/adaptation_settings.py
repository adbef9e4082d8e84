"""The settings with which a model is adapted: what learns, how fast, and for how long."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from zipa.errors import ZipaError
from zipa.models.frozen import Frozen, FrozenConfig
from zipa.models.model import PhoneModel
from zipa.training.checkpoints import PROGRESS, Checkpoints
from zipa.training.config import TrainConfig, load_config
from zipa.training.progress import read_progress

_EPOCHS, _HEAD_EPOCHS = 30, 12
_FEWEST_STEPS, _MOST_STEPS = 200, 20_000
_MOST_PARAMETERS_TUNED_ON_A_CPU = 10_000_000
_STORED_SECONDS, _MOST_VIEWS = 1800, 8
"""A corpus that is shorter than this is stored in several augmented views."""


def tunes_a_head(model: PhoneModel, tune: str, on_cpu: bool, folder: Path) -> bool:
    """Left to itself, a run that has begun in `folder` goes on as it began."""
    if isinstance(model.encoder, Frozen):
        if tune == "all":
            raise ZipaError("this model's encoder is frozen, so only its head can learn; leave out --tune")
        return True
    if tune != "auto":
        return tune == "head"
    if checkpoint := Checkpoints(folder).to_resume():
        return read_progress(checkpoint / PROGRESS).settings["model.encoder.kind"] == "frozen"
    return on_cpu and _parameter_count(model) > _MOST_PARAMETERS_TUNED_ON_A_CPU


def whole_config(model: PhoneModel, seconds: float, overrides: Sequence[str], on_cpu: bool) -> TrainConfig:
    # The rate is about the one at which each of our presets ends its own training.
    rate = 0.02 * (_parameter_count(model) / 1e6) ** -0.4
    defaults = {"optimiser.lr": round(min(rate, 0.02), 5), "max_steps": _steps(_EPOCHS * seconds)}
    return replace(load_config("finetune", overrides, on_cpu, defaults), model=model.config)


def head_config(model: PhoneModel, seconds: float, overrides: Sequence[str], on_cpu: bool) -> TrainConfig:
    """A model that has no head gets one that reads the middle of its encoder, as well as the output."""
    views = min(max(round(_STORED_SECONDS / seconds), 1), _MOST_VIEWS)
    defaults = {"frames.views": views, "max_steps": _steps(_HEAD_EPOCHS * seconds)}
    config = load_config("finetune-head", overrides, on_cpu, defaults)
    if isinstance(model.encoder, Frozen):
        return replace(config, model=model.config)
    head = FrozenConfig(stages=((len(model.encoder.stage_dims) + 1) // 2,))
    return replace(config, model=replace(model.config, encoder=head, intermediate=None))


def _steps(seconds: float) -> int:
    return min(max(round(seconds / load_config("finetune").batch_seconds), _FEWEST_STEPS), _MOST_STEPS)


def _parameter_count(model: PhoneModel) -> int:
    return sum(parameter.numel() for parameter in model.parameters())
