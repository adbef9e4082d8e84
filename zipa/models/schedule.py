"""Values inside a model that change as training goes on.

They are tensors, set from outside before each step. The model therefore has no Python state to branch on, and one
compiled graph serves the whole run.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

Curve = float | Sequence[tuple[float, float]]
"""A constant, or the (batch count, value) corners of a line that is level before the first and after the last."""

REFERENCE_BATCH_SECONDS = 600.0
"""Curves count batches of this much audio."""
_CORNERS = 3
_ALIGNMENT = 4
"""Compiled code copies any input that does not begin at a multiple of this many floats."""


class Schedule(nn.Module):
    """The current values of some curves, as one vector."""

    values: Tensor

    def __init__(self, *curves: Curve) -> None:
        super().__init__()
        self.corners = [_corners(curve) for curve in curves]
        self.register_buffer("values", torch.tensor([c[0][1] for c in self.corners], device="cpu"), persistent=False)


def _corners(curve: Curve) -> list[tuple[float, float]]:
    corners = [(float(x), float(y)) for x, y in (curve if isinstance(curve, Sequence) else [(0, curve)])]
    while len(corners) < _CORNERS:
        corners.append((corners[-1][0] + 1, corners[-1][1]))
    return corners


class Periodic(nn.Module):
    """A regulariser that is too costly for every step. It acts on one step in `PERIOD`."""

    PERIOD = 4
    due = False

    @property
    def acts(self) -> bool:
        return self.due and self.training


class Scheduler:
    """Sets all of a model's schedules with a few tensor operations. Make it once the model is on its device."""

    def __init__(self, model: nn.Module) -> None:
        schedules = [module for module in model.modules() if isinstance(module, Schedule)]
        corners: list[list[tuple[float, float]]] = []
        starts = []
        for schedule in schedules:
            starts.append(len(corners))
            corners += [*schedule.corners, *[_corners(0.0)] * (-len(schedule.corners) % _ALIGNMENT)]
        device = next(model.parameters()).device
        self._x, self._y = torch.tensor(corners, device=device).reshape(len(corners), _CORNERS, 2).unbind(-1)
        self._values = self._y[:, 0].clone()
        for schedule, start in zip(schedules, starts, strict=True):
            schedule.values = self._values[start : start + len(schedule.corners)]

    def advance(self, batch_count: float) -> None:
        covered = ((batch_count - self._x[:, :-1]) / self._x.diff()).clamp(0, 1)
        torch.add(self._y[:, 0], (covered * self._y.diff()).sum(1), out=self._values)


class Turns:
    """Says which of a model's periodic regularisers act. Blocks take turns, which keeps all steps alike in cost."""

    def __init__(self, model: nn.Module, blocks: Sequence[nn.Module]) -> None:
        turns = {module: turn for turn, block in enumerate(blocks) for module in block.modules()}
        self.periodic = {module: turns.get(module, 0) for module in model.modules() if isinstance(module, Periodic)}

    def advance(self, step: int) -> None:
        for module, turn in self.periodic.items():
            module.due = (step + turn) % Periodic.PERIOD == 0

    def set_all(self, due: bool) -> None:
        for module in self.periodic:
            module.due = due
