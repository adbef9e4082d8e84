"""An experiment folder: its settings, its checkpoints and its final model."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from zipa.console import log
from zipa.errors import ZipaError, some
from zipa.files import write_text
from zipa.models.licences import Sources
from zipa.outputs import Output
from zipa.settings import build
from zipa.training.averaging import final_average
from zipa.training.checkpoints import PROGRESS, Checkpoints
from zipa.training.config import FREE_ON_RESUME, KNOWN_BY_CONTENT, TrainConfig, as_dotted, as_yaml
from zipa.training.finished import FinishedModel, Training
from zipa.training.identity import FORMAT_VERSION, Identity
from zipa.training.progress import Progress, read_progress
from zipa.training.validation import BEST, BestModel

_CONFIG = "config.yaml"
_CHANGED_IN_PLACE = "checkpoints", "log.jsonl", "report.json", "tensorboard"
_DECIDE_THE_END = {"max_steps", "max_hours", "max_minutes", "save_every", "average", "snapshot_every"}


class OtherRun(Exception):
    """The folder holds a run that this one cannot continue."""


class ResumePoint(NamedTuple):
    checkpoint: Path
    progress: Progress


class Experiment:
    def __init__(self, folder: Path, inputs: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._output = Output(folder, "train", inputs)
        self.checkpoints = Checkpoints(folder)
        self.finished = FinishedModel(self._output)
        self.best = BestModel(self._output)

    def check(self) -> None:
        """Refuse a folder in which training would change what it did not make."""
        self._output.check("model", *_CHANGED_IN_PLACE, *self._own_config())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other jobs out, and clear away what a killed one left half written."""
        self.check()
        with self._output.claimed():
            self.checkpoints.remove_half_written()
            yield

    def first_version(self) -> int:
        """The format in which its run began, or would begin."""
        checkpoint = self.checkpoints.to_resume()
        stored = self.finished.training() or (read_progress(checkpoint / PROGRESS) if checkpoint else None)
        return stored.first_version if stored else FORMAT_VERSION

    def has_finished(self, config: TrainConfig, identity: Identity) -> bool:
        """Whether `model/` is what these settings and inputs give."""
        checkpoints = self.checkpoints.by_step()
        training = self.finished.training(checkpoints[max(checkpoints)] / PROGRESS if checkpoints else None)
        if training is None or max(checkpoints, default=0) > training.step:
            return False
        changed = _changes(training.settings, config, training.format_version, FREE_ON_RESUME - _DECIDE_THE_END)
        return not changed and training.data_digest == identity.digest(training.format_version)

    def would_start_over(self, config: TrainConfig, identity: Identity) -> bool:
        """Whether the folder holds a finished model, of a run that this one can neither match nor continue."""
        if not (self.folder / "model").exists() or self.has_finished(config, identity):
            return False
        try:
            self._own_checkpoint(config, identity)
        except OtherRun:
            return True
        return False

    def resume_point(self, config: TrainConfig, identity: Identity, start_over: bool) -> ResumePoint | None:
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
            best = [BEST] if BEST in self._output.made() else []
            names = [*_CHANGED_IN_PLACE, *self._own_config(), *self._decodes(), *best, "model"]
            for name in (name for name in names if (self.folder / name).exists()):
                (aside / name).parent.mkdir(exist_ok=True)
                (self.folder / name).rename(aside / name)
            return None

    def _own_checkpoint(self, config: TrainConfig, identity: Identity) -> ResumePoint | None:
        checkpoint = self.checkpoints.to_resume()
        if checkpoint is None:
            if (self.folder / "model").exists():
                raise OtherRun(f"{self.folder} holds a model but no checkpoint to resume")
            return None
        progress = read_progress(checkpoint / PROGRESS)
        if changed := _changes(progress.settings, config, progress.format_version, FREE_ON_RESUME):
            raise OtherRun(f"{self.folder} has other settings ({some(list(changed.values()), 3)})")
        if progress.data_digest != identity.digest(progress.format_version):
            raise OtherRun(f"{self.folder} was trained on other data, audio or tokens, or from other weights")
        if config.max_steps and config.max_steps < progress.step:
            raise OtherRun(f"{self.folder} is at step {progress.step}, past max_steps")
        self.checkpoints.set_aside_after(progress.step)
        return ResumePoint(checkpoint, progress)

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

    def write_model(self, config: TrainConfig, progress: Progress, sources: Sources) -> None:
        """Average the end of the run into `model/`. An earlier model goes to `earlier/`."""
        average = final_average(self.checkpoints.by_step(), config)
        average.model.sources = sources
        training = Training(
            progress.settings, progress.data_digest, progress.step, FORMAT_VERSION, progress.first_version
        )
        self.finished.publish(average.model, training)
        log.info("wrote %s, %s", self.folder / "model", average.description)


def _changes(settings: dict[str, Any], config: TrainConfig, version: int, free: frozenset[str]) -> dict[str, str]:
    """By setting, in words."""
    # Rebuilt, so that a setting which is newer than the checkpoint has its default.
    before, now = as_dotted(build(TrainConfig, settings)), as_dotted(config)
    names = (before.keys() | now.keys()) - free - (KNOWN_BY_CONTENT if version > 1 else set())
    changed = (name for name in sorted(names) if before.get(name) != now.get(name))
    return {name: f"{name} was {before.get(name)}, now {now.get(name)}" for name in changed}
