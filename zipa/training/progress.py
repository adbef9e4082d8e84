"""How far a run has come."""

import math
from pathlib import Path
from typing import Any

import msgspec

from zipa.data.sampler import Cursor, OldPlace
from zipa.errors import ZipaError
from zipa.files import read_versioned
from zipa.report import Report
from zipa.settings import build
from zipa.training.config import TrainConfig
from zipa.training.identity import FORMAT_VERSION, LAST_OLD_VERSION
from zipa.training.loader import pass_samples


class Progress(msgspec.Struct):
    settings: dict[str, Any]
    data_digest: str
    cursors: list[Cursor]
    """In the labelled data, and in any pseudo-labelled data."""
    report: Report
    step: int = 0
    audio_seconds: float = 0.0
    """Of labelled data."""
    pseudo_seconds: float = 0.0
    elapsed: float = 0.0
    skipped_steps: int = 0
    format_version: int = FORMAT_VERSION
    first_version: int = FORMAT_VERSION
    """The format in which the run began."""

    @property
    def all_seconds(self) -> float:
        return self.audio_seconds + self.pseudo_seconds

    def share_done(self, config: TrainConfig) -> float:
        """By whichever limit is nearest."""
        amounts = self.step, self.audio_seconds / 3600, self.elapsed / 60
        limits = config.max_steps, config.max_hours, config.max_minutes
        return max(amount / limit for amount, limit in zip(amounts, limits, strict=True) if limit)

    def steps_left(self, config: TrainConfig) -> float:
        """An estimate. It is infinite if time is the only limit, and no step has been timed."""
        estimates = [math.inf]
        if config.max_steps:
            estimates.append(config.max_steps - self.step)
        if config.max_hours:
            estimates.append((config.max_hours * 3600 - self.audio_seconds) / config.batch_seconds)
        if config.max_minutes and self.elapsed:
            estimates.append((config.max_minutes * 60 - self.elapsed) * self.step / self.elapsed)
        return min(estimates)


def read_progress(path: Path) -> Progress:
    stored = read_versioned(path, dict, FORMAT_VERSION)
    try:
        if stored["format_version"] <= LAST_OLD_VERSION:
            stored |= {"cursors": _old_cursors(stored), "first_version": stored["format_version"]}
        return msgspec.convert(stored, Progress)
    except (KeyError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise ZipaError(f"{path} is damaged: {error}") from None


def _old_cursors(stored: dict[str, Any]) -> list[Cursor]:
    """They counted passes, in a plan that depended on `max_duration` and on the world size."""
    samples = pass_samples(build(TrainConfig, stored["settings"]))
    return [
        Cursor(epoch, 0, OldPlace(samples, world_size, passes_done) if passes_done else None)
        for epoch, passes_done, world_size in stored["cursors"]
    ]
