"""An experiment's `model/`: what it was made from, and keeping it when another takes its place."""

import itertools
from pathlib import Path
from typing import Any

import msgspec

from zipa.console import log
from zipa.errors import ZipaError
from zipa.files import flush_to_disk, read_versioned, write_json
from zipa.models.licences import Sources
from zipa.models.model import PhoneModel
from zipa.models.store import model_digest, open_model, save_model
from zipa.outputs import Output
from zipa.training.identity import FORMAT_VERSION, LAST_OLD_VERSION

_TRAINING = "training.json"


class Training(msgspec.Struct):
    settings: dict[str, Any]
    data_digest: str
    step: int
    format_version: int
    first_version: int = LAST_OLD_VERSION
    """The format in which the run began."""


class FinishedModel:
    def __init__(self, output: Output) -> None:
        self._output, self._folder = output, output.folder / "model"

    def training(self, last_progress: Path | None = None) -> Training | None:
        """None if there is no whole model. 0.2.0 kept these facts only in the progress of the last checkpoint."""
        if self._opened() is None:
            return None
        if (self._folder / _TRAINING).exists():
            return read_versioned(self._folder / _TRAINING, Training, FORMAT_VERSION)
        if last_progress is None:
            return None
        training = read_versioned(last_progress, Training, FORMAT_VERSION)
        is_at_its_end = training.format_version == 1 and training.step == training.settings.get("max_steps")
        return training if is_at_its_end else None

    def publish(self, model: PhoneModel, training: Training | None) -> None:
        """A model with other weights that was there moves to `earlier/`."""
        with self._output.replacing("model") as draft:
            save_model(model, draft / "model")
            if training:
                write_json(draft / "model" / _TRAINING, msgspec.to_builtins(training))
            flush_to_disk(draft / "model")
            earlier = self._opened()
            if self._folder.exists() and (earlier is None or model_digest(earlier) != model_digest(model)):
                log.info("the earlier model is now in %s", self._folder.rename(self.new_aside() / "model"))

    def add_licences(self, sources: Sources) -> None:
        """Those that have become known since it was trained."""
        model = open_model(self._folder)
        if known := [source for source in sources if source["licence"] != "unknown" and source not in model.sources]:
            model.sources += known
            self.publish(model, self.training())

    def new_aside(self) -> Path:
        """A new folder `earlier/<number>`."""
        folders = (self._output.folder / "earlier" / str(number) for number in itertools.count(1))
        aside = next(folder for folder in folders if not folder.exists())
        aside.mkdir(parents=True)
        return aside

    def _opened(self) -> PhoneModel | None:
        try:
            return open_model(self._folder) if self._folder.exists() else None
        except (ZipaError, OSError):
            return None
