"""An experiment folder: its settings, its checkpoints and its final model."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
from torch import Tensor

from zipa.console import log
from zipa.data.sampler import Cursor
from zipa.errors import ZipaError, some
from zipa.files import flush_to_disk, read_versioned, remove, staged, write_json, write_text
from zipa.models.licences import Sources
from zipa.models.model import PhoneModel
from zipa.models.store import average_models, save_model
from zipa.outputs import Output
from zipa.report import Report
from zipa.settings import build
from zipa.training.config import CPU_MAX_DURATION, FREE_ON_RESUME, KNOWN_BY_CONTENT, TrainConfig, as_dotted, as_yaml
from zipa.training.finished import FinishedModel, Training
from zipa.training.identity import FORMAT_VERSION, Identity

_PROGRESS, _OPTIMISER = "progress.json", "optimiser.safetensors"
_CONFIG = "config.yaml"
_CHECKPOINT_FILES = {_PROGRESS, _OPTIMISER, "config.json", "model.safetensors", "tokens.txt", "LICENCES.txt"}
_CHANGED_IN_PLACE = "checkpoints", "log.jsonl", "report.json", "tensorboard"
_DECIDE_THE_END = {"max_steps", "max_hours", "max_minutes", "save_every", "average"}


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
    def __init__(self, folder: Path, inputs: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._output = Output(folder, "train", inputs)
        self.finished = FinishedModel(self._output)

    def check(self) -> None:
        """Refuse a folder in which training would change what it did not make."""
        self._output.check("model", *_CHANGED_IN_PLACE, *self._own_config())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other jobs out, and clear away what a killed one left half written."""
        self.check()
        with self._output.claimed():
            for leftover in self.folder.glob("checkpoints/.step-[0-9]*"):
                remove(leftover)
            yield

    def checkpoints(self) -> dict[int, Path]:
        """By step, oldest first. Each is a model folder."""
        names = (re.fullmatch(r"step-(\d+)", path.name) for path in self.folder.glob("checkpoints/step-*"))
        return dict(sorted((int(name[1]), self.folder / "checkpoints" / name[0]) for name in names if name))

    def has_finished(self, config: TrainConfig, identity: Identity) -> bool:
        """Whether `model/` is what these settings and inputs give."""
        checkpoints = self.checkpoints()
        training = self.finished.training(checkpoints[max(checkpoints)] / _PROGRESS if checkpoints else None)
        if training is None or max(checkpoints, default=0) > training.step:
            return False
        changed = _changes(training.settings, config, training.format_version, FREE_ON_RESUME - _DECIDE_THE_END)
        # A preset's passes are shorter on a CPU, and a finished model does not go stale when the hardware changes.
        if CPU_MAX_DURATION in (training.settings.get("max_duration"), config.max_duration):
            changed.pop("max_duration", None)
        return not changed and training.data_digest == identity.digest(training.format_version)

    def resume_point(self, config: TrainConfig, identity: Identity, start_over: bool) -> tuple[Path, Progress] | None:
        """The last checkpoint, provided that it belongs to this run.

        With `start_over`, another run that has finished here is moved to `earlier/<number>/`.
        """
        try:
            return self._own_checkpoint(config, identity)
        except OtherRun as reason:
            if not (start_over and (self.folder / "model").exists()):
                raise ZipaError(f"{reason}; choose another --exp-dir") from None
            aside = self.finished.new_aside()
            log.info("%s; moving that run to %s", reason, aside)
            # The model goes last, so that the move is taken up again if it is interrupted.
            names = [*_CHANGED_IN_PLACE, *self._own_config(), *self._decodes(), "model"]
            for name in (name for name in names if (self.folder / name).exists()):
                (aside / name).parent.mkdir(exist_ok=True)
                (self.folder / name).rename(aside / name)
            return None

    def _own_checkpoint(self, config: TrainConfig, identity: Identity) -> tuple[Path, Progress] | None:
        newest_first = list(reversed(self.checkpoints().values()))
        checkpoint = next(filter(_can_resume, newest_first), next(iter(newest_first), None))
        if checkpoint is None:
            if (self.folder / "model").exists():
                raise OtherRun(f"{self.folder} holds a model but no checkpoint to resume")
            return None
        progress = read_versioned(checkpoint / _PROGRESS, Progress, FORMAT_VERSION)
        if changed := _changes(progress.settings, config, progress.format_version, FREE_ON_RESUME):
            raise OtherRun(f"{self.folder} has other settings ({some(list(changed.values()), 3)})")
        if progress.data_digest != identity.digest(progress.format_version):
            raise OtherRun(f"{self.folder} was trained on other data, audio or tokens, or from other weights")
        if config.max_steps and config.max_steps < progress.step:
            raise OtherRun(f"{self.folder} is at step {progress.step}, past max_steps")
        for damaged in newest_first[: newest_first.index(checkpoint)]:
            names = (damaged.with_name(f"damaged-{number}-{damaged.name}") for number in itertools.count(1))
            aside = damaged.rename(next(name for name in names if not name.exists()))
            log.warning("%s is damaged, and is now %s; going back to %s", damaged, aside.name, checkpoint.name)
        return checkpoint, progress

    def _own_config(self) -> list[str]:
        """A `config.yaml` that the run was given as its settings is left as it is."""
        return [] if self._output.holds_input(_CONFIG) else [_CONFIG]

    def _decodes(self) -> list[str]:
        decodes = (path for path in sorted(self.folder.glob("decode/*")) if Output(path, "decode").made())
        return [f"decode/{path.name}" for path in decodes]

    def begin(self, config: TrainConfig) -> None:
        self._output.reserve(*_CHANGED_IN_PLACE)
        for name in self._own_config():
            with self._output.replacing(name) as draft:
                write_text(draft / name, as_yaml(config))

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
            has_other_files = any(path.name not in _CHECKPOINT_FILES for path in checkpoints[step].iterdir())
            if step in for_averaging or has_other_files:
                remove(checkpoints[step] / _OPTIMISER)
            else:  # renamed first, so that a crash cannot leave part of a checkpoint under its name
                remove(checkpoints[step].rename(checkpoints[step].with_name(f".{checkpoints[step].name}.old")))

    def write_model(self, config: TrainConfig, progress: Progress, sources: Sources) -> list[int]:
        """Average the last checkpoints into `model/`, and return their steps. An earlier model goes to `earlier/`.

        Checkpoints saved at an interruption are left out, so that the result does not depend on interruptions. So
        are those from the first two thirds of the run, which would make a short run's model worse.
        """
        checkpoints = self.checkpoints()
        last = max(checkpoints)
        steps = [s for s in checkpoints if s == last or (s % config.save_every == 0 and 3 * s >= 2 * last)]
        steps = steps[-config.average :]
        model = average_models([checkpoints[step] for step in steps])
        model.sources = sources
        self.finished.publish(model, Training(progress.settings, progress.data_digest, progress.step, FORMAT_VERSION))
        return steps

    def checkpoints_up_to(self, step: int | None, count: int) -> list[Path]:
        """The `count` checkpoints that end at `step`, or at the last one."""
        checkpoints = self.checkpoints()
        if not checkpoints:
            raise ZipaError(f"{self.folder} is not an experiment folder with checkpoints")
        last = step or max(checkpoints)
        steps = [s for s in checkpoints if s <= last][-count:]
        if last not in checkpoints or len(steps) < count:
            kept = some([str(s) for s in checkpoints], 30)
            raise ZipaError(f"cannot average {count} checkpoints up to step {last}: {self.folder} has steps {kept}")
        return [checkpoints[s] for s in steps]


def _can_resume(checkpoint: Path) -> bool:
    """One of a later format counts, so that it is refused and not passed over."""
    try:
        for name in (_PROGRESS, "config.json"):
            msgspec.json.decode((checkpoint / name).read_bytes())
        for name in (_OPTIMISER, "model.safetensors"):
            with safetensors.safe_open(checkpoint / name, "pt"):  # which compares the file's size with its header
                pass
    except (OSError, msgspec.DecodeError, safetensors.SafetensorError):
        return False
    return True


def _changes(settings: dict[str, Any], config: TrainConfig, version: int, free: frozenset[str]) -> dict[str, str]:
    """By setting, in words."""
    # Rebuilt, so that a setting which is newer than the checkpoint has its default.
    before, now = as_dotted(build(TrainConfig, settings)), as_dotted(config)
    names = (before.keys() | now.keys()) - free - (KNOWN_BY_CONTENT if version > 1 else set())
    changed = (name for name in sorted(names) if before.get(name) != now.get(name))
    return {name: f"{name} was {before.get(name)}, now {now.get(name)}" for name in changed}


def read_optimiser_state(checkpoint: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(checkpoint / _OPTIMISER)
    except (safetensors.SafetensorError, FileNotFoundError) as error:
        raise ZipaError(f"cannot resume from {checkpoint}: {error}") from None
