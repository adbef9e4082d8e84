"""An experiment folder: its settings, its checkpoints and its final model."""

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import yaml
from torch import Tensor

from zipa.console import log
from zipa.data.plan import Cursor
from zipa.errors import ZipaError, some
from zipa.files import exclusive, flush_to_disk, read_versioned, remove, staged, write_json, write_text
from zipa.models.model import PhoneModel
from zipa.models.store import average_models, save_model
from zipa.report import Report
from zipa.settings import build
from zipa.training.config import FREE_ON_RESUME, TrainConfig, as_dotted

FORMAT_VERSION = 1
_PROGRESS, _OPTIMISER = "progress.json", "optimiser.safetensors"
_CONTENTS = ("checkpoints", "config.yaml", "log.jsonl", "report.json", "tensorboard", "decode", "model")


class OtherRun(Exception):
    """The folder holds a run that this one cannot continue."""


class Progress(msgspec.Struct):
    """How far a run has come, and on what."""

    settings: dict[str, Any]
    data_digest: str
    cursors: list[Cursor]
    """In the labelled data, and in any pseudo-labelled data."""
    report: Report
    step: int = 0
    audio_seconds: float = 0.0
    """Of labelled data. Schedules follow this."""
    pseudo_seconds: float = 0.0
    elapsed: float = 0.0
    skipped_steps: int = 0
    format_version: int = FORMAT_VERSION

    @property
    def all_seconds(self) -> float:
        return self.audio_seconds + self.pseudo_seconds


class Experiment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other jobs out, and clear away what a killed one left half written."""
        with exclusive(self.folder):
            for leftover in self.folder.glob("checkpoints/.step-*"):
                remove(leftover)
            yield

    def checkpoints(self) -> dict[int, Path]:
        """By step, oldest first. Each is a model folder."""
        names = (re.fullmatch(r"step-(\d+)", path.name) for path in self.folder.glob("checkpoints/step-*"))
        return dict(sorted((int(name[1]), self.folder / "checkpoints" / name[0]) for name in names if name))

    def resume_point(self, config: TrainConfig, data_digest: str, start_over: bool) -> tuple[Path, Progress] | None:
        """The last checkpoint, provided that it belongs to this run.

        With `start_over`, another run that has finished here is moved to `earlier/<number>/`.
        """
        try:
            return self._own_checkpoint(config, data_digest)
        except OtherRun as reason:
            if not (start_over and (self.folder / "model").exists()):
                raise ZipaError(f"{reason}; choose another --exp-dir") from None
            aside = next(path for n in itertools.count(1) if not (path := self.folder / "earlier" / str(n)).exists())
            log.info("%s; moving that run to %s", reason, aside)
            aside.mkdir(parents=True)
            for name in _CONTENTS:
                if (self.folder / name).exists():
                    (self.folder / name).rename(aside / name)
            return None

    def _own_checkpoint(self, config: TrainConfig, data_digest: str) -> tuple[Path, Progress] | None:
        checkpoint = next(reversed(self.checkpoints().values()), None)
        if checkpoint is None:
            if (self.folder / "model").exists():
                raise OtherRun(f"{self.folder} holds a model but no checkpoint to resume")
            return None
        progress = read_versioned(checkpoint / _PROGRESS, Progress, FORMAT_VERSION)
        # Rebuilt, so that a setting which is newer than the checkpoint has its default.
        before, now = as_dotted(build(TrainConfig, progress.settings)), as_dotted(config)
        names = sorted((before.keys() | now.keys()) - FREE_ON_RESUME)
        if changed := [f"{n} was {before.get(n)}, now {now.get(n)}" for n in names if before.get(n) != now.get(n)]:
            raise OtherRun(f"{self.folder} has other settings ({some(changed, 3)})")
        if progress.data_digest != data_digest:
            raise OtherRun(f"{self.folder} was trained on other data or tokens, or from another --init")
        if config.max_steps and config.max_steps < progress.step:
            raise OtherRun(f"{self.folder} is at step {progress.step}, past max_steps")
        return checkpoint, progress

    def write_config(self, config: TrainConfig) -> None:
        nested = msgspec.json.decode(msgspec.json.encode(config))
        write_text(self.folder / "config.yaml", yaml.safe_dump(nested, sort_keys=False, default_flow_style=None))

    def save(self, model: PhoneModel, optimiser: Mapping[str, Tensor], progress: Progress, config: TrainConfig) -> None:
        """Write a checkpoint, and only then remove those that are no longer needed."""
        target = self.folder / "checkpoints" / f"step-{progress.step:07d}"
        try:
            with staged(target) as draft:
                save_model(model, draft)
                safetensors.torch.save_file({name: x.cpu() for name, x in optimiser.items()}, draft / _OPTIMISER)
                write_json(draft / _PROGRESS, msgspec.to_builtins(progress))
                (draft / _OPTIMISER).chmod((draft / _PROGRESS).stat().st_mode)
                flush_to_disk(draft)
        except (OSError, safetensors.SafetensorError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ZipaError(f"cannot save {target}: {cause}; earlier checkpoints are intact") from None
        checkpoints = self.checkpoints()
        for_averaging = [step for step in checkpoints if step % config.save_every == 0][-config.average :]
        for step in list(checkpoints)[: -config.keep_last]:
            if step in for_averaging:
                remove(checkpoints[step] / _OPTIMISER)
            else:  # renamed first, so that a crash cannot leave part of a checkpoint under its name
                remove(checkpoints[step].rename(checkpoints[step].with_name(f".{checkpoints[step].name}.old")))

    def write_model(self, config: TrainConfig) -> list[int]:
        """Average the last checkpoints into `model/`, and return their steps.

        Checkpoints saved at an interruption are left out, so that the result does not depend on interruptions. So
        are those from the first two thirds of the run, which would make a short run's model worse.
        """
        checkpoints = self.checkpoints()
        last = max(checkpoints)
        steps = [s for s in checkpoints if s == last or (s % config.save_every == 0 and 3 * s >= 2 * last)]
        steps = steps[-config.average :]
        with staged(self.folder / "model") as draft:
            save_model(average_models([checkpoints[step] for step in steps]), draft)
            flush_to_disk(draft)
        return steps

    def average(self, step: int | None, count: int) -> PhoneModel:
        """The mean of the `count` checkpoints that end at `step`, or at the last one."""
        checkpoints = self.checkpoints()
        if not checkpoints:
            raise ZipaError(f"{self.folder} is not an experiment folder with checkpoints")
        last = step or max(checkpoints)
        steps = [s for s in checkpoints if s <= last][-count:]
        if last not in checkpoints or len(steps) < count:
            kept = some([str(s) for s in checkpoints], 30)
            raise ZipaError(f"cannot average {count} checkpoints up to step {last}: {self.folder} has steps {kept}")
        return average_models([checkpoints[s] for s in steps])


def read_optimiser_state(checkpoint: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(checkpoint / _OPTIMISER)
    except (safetensors.SafetensorError, FileNotFoundError) as error:
        raise ZipaError(f"cannot resume from {checkpoint}: {error}") from None
