"""The checkpoints of an experiment: writing them, keeping those that are needed, and passing over damaged ones."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
import safetensors.torch
from torch import Tensor

from zipa.console import log
from zipa.errors import ZipaError
from zipa.files import flush_to_disk, remove, staged, write_json
from zipa.models.model import PhoneModel
from zipa.models.store import MODEL_FILES, save_model
from zipa.training.config import TrainConfig
from zipa.training.progress import Progress
from zipa.training.snapshots import SNAPSHOTS, Snapshots

PROGRESS, _OPTIMISER = "progress.json", "optimiser.safetensors"
_FILES = {PROGRESS, _OPTIMISER, SNAPSHOTS, *MODEL_FILES}


class Checkpoints:
    def __init__(self, experiment: Path) -> None:
        self._folder = experiment / "checkpoints"

    def by_step(self) -> dict[int, Path]:
        """Oldest first. Each is a model folder."""
        names = (re.fullmatch(r"step-(\d+)", path.name) for path in self._folder.glob("step-*"))
        return dict(sorted((int(name[1]), self._folder / name[0]) for name in names if name))

    def to_resume(self) -> Path | None:
        """The last that is whole. If none is, the last, so that its fault is reported."""
        newest_first = list(reversed(self.by_step().values()))
        return next(filter(_is_whole, newest_first), next(iter(newest_first), None))

    def set_aside_after(self, step: int) -> None:
        checkpoints = self.by_step()
        for damaged in (path for later, path in checkpoints.items() if later > step):
            names = (damaged.with_name(f"damaged-{number}-{damaged.name}") for number in itertools.count(1))
            aside = damaged.rename(next(name for name in names if not name.exists()))
            log.warning("%s is damaged, and is now %s; going back to %s", damaged, aside.name, checkpoints[step].name)

    def remove_half_written(self) -> None:
        for leftover in self._folder.glob(".step-[0-9]*"):
            remove(leftover)

    def save(
        self, model: PhoneModel, optimiser: Mapping[str, Tensor], snapshots: Snapshots, progress: Progress
    ) -> None:
        target = self._folder / f"step-{progress.step:07d}"
        try:
            with staged(target) as draft:
                save_model(model, draft)
                safetensors.torch.save_file({name: x.cpu() for name, x in optimiser.items()}, draft / _OPTIMISER)
                snapshots.save(draft)
                write_json(draft / PROGRESS, msgspec.to_builtins(progress))
                (draft / _OPTIMISER).chmod((draft / PROGRESS).stat().st_mode)
                flush_to_disk(draft)
        except (OSError, safetensors.SafetensorError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ZipaError(f"cannot save {target}: {cause}; earlier checkpoints are intact") from None

    def remove_unneeded(self, config: TrainConfig) -> None:
        checkpoints = self.by_step()
        for_averaging = [step for step in checkpoints if step % config.save_every == 0][-config.average :]
        for step, folder in list(checkpoints.items())[: -config.keep_last]:
            has_other_files = any(path.name not in _FILES for path in folder.iterdir())
            if step in for_averaging or has_other_files:
                remove(folder / _OPTIMISER)
            else:  # renamed first, so that a crash cannot leave part of a checkpoint under its name
                remove(folder.rename(folder.with_name(f".{folder.name}.old")))


def _is_whole(checkpoint: Path) -> bool:
    """One of a later format counts, so that it is refused and not passed over."""
    try:
        for name in (PROGRESS, "config.json"):
            msgspec.json.decode((checkpoint / name).read_bytes())
        for path in (checkpoint / _OPTIMISER, checkpoint / "model.safetensors", *checkpoint.glob(SNAPSHOTS)):
            with safetensors.safe_open(path, "pt"):  # which compares the file's size with its header
                pass
    except (OSError, msgspec.DecodeError, safetensors.SafetensorError):
        return False
    return True


def read_optimiser_state(checkpoint: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(checkpoint / _OPTIMISER)
    except (safetensors.SafetensorError, FileNotFoundError) as error:
        raise ZipaError(f"cannot resume from {checkpoint}: {error}") from None
