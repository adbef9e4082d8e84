"""Means of an experiment's checkpoints, or of the snapshots that they hold."""

from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from zipa.errors import ZipaError, some
from zipa.models.model import PhoneModel
from zipa.models.store import average_models, open_model
from zipa.training.checkpoints import Checkpoints
from zipa.training.config import TrainConfig
from zipa.training.snapshots import SNAPSHOTS, read_snapshots


class Average(NamedTuple):
    model: PhoneModel
    files: list[Path]
    """The weights that it was made from."""
    description: str


def open_average(experiment: Path, step: int | None = None, count: int = 1) -> Average:
    """Over the `count` checkpoints that end at `step`, or at the last. A count of 1 gives that one's own weights."""
    checkpoints = Checkpoints(experiment).by_step()
    if not checkpoints:
        raise ZipaError(f"{experiment} is not an experiment folder with checkpoints")
    last = step or max(checkpoints)
    candidates = _without_repeats({step: path for step, path in checkpoints.items() if step <= last})
    if last not in candidates or len(candidates) < count:
        kept = some([str(step) for step in _without_repeats(checkpoints)], 30)
        raise ZipaError(f"cannot average {count} checkpoints up to step {last}: {experiment} has steps {kept}")
    chosen = dict(list(candidates.items())[-count:])
    return (count > 1 and _mean_of_snapshots(chosen, earliest=0)) or _mean_of_checkpoints(chosen)


def final_average(checkpoints: dict[int, Path], config: TrainConfig) -> Average:
    """Checkpoints saved at an interruption are left out, so that the result does not depend on interruptions.

    So is all from the first two thirds of the run, which would make a short run's model worse.
    """
    last = max(checkpoints)
    earliest = 2 * last / 3
    steps = [step for step in checkpoints if step == last or (step % config.save_every == 0 and step >= earliest)]
    chosen = {step: checkpoints[step] for step in steps[-config.average :]}
    uses_snapshots = config.average > 1 and config.snapshot_every and config.snapshot_every <= config.save_every
    return (uses_snapshots and _mean_of_snapshots(_without_repeats(chosen), earliest)) or _mean_of_checkpoints(chosen)


def _without_repeats(checkpoints: dict[int, Path]) -> dict[int, Path]:
    """One that was saved at an interruption holds snapshots that the next one holds too."""
    last_by_start = {}
    for step, path in checkpoints.items():
        snapshots = read_snapshots(path, with_sums=False)
        last_by_start[snapshots.since if snapshots else path] = step
    return {step: checkpoints[step] for step in sorted(last_by_start.values())}


def _mean_of_checkpoints(checkpoints: dict[int, Path]) -> Average:
    folders = list(checkpoints.values())
    files = [folder / "model.safetensors" for folder in folders]
    return Average(average_models(folders), files, f"the mean of steps {', '.join(map(str, checkpoints))}")


def _mean_of_snapshots(checkpoints: dict[int, Path], earliest: float) -> Average | None:
    """None if they hold no snapshots that all come after the step `earliest`."""
    totals: dict[str, Tensor] = {}
    files, starts, count = [], [], 0
    for folder in checkpoints.values():
        snapshots = read_snapshots(folder)
        if snapshots and snapshots.since >= earliest:
            for name, tensor in snapshots.sums.items():
                totals[name] = tensor.double() + totals.get(name, 0)
            files.append(folder / SNAPSHOTS)
            starts.append(snapshots.since)
            count += snapshots.count
    if not count:
        return None
    last = max(checkpoints)
    model = open_model(checkpoints[last])
    model.load_state_dict({name: total / count for name, total in totals.items()})
    return Average(model, files, f"the mean of {count} snapshots from after step {min(starts)} up to step {last}")
