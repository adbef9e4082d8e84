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


class Pacer:
    """Sets all of a model's schedules with a few tensor operations. Make it once the model is on its device."""

    def __init__(self, model: nn.Module, blocks: Sequence[nn.Module]) -> None:
        schedules = [module for module in model.modules() if isinstance(module, Schedule)]
        corners = [curve for schedule in schedules for curve in schedule.corners]
        device = next(model.parameters()).device
        self._x, self._y = torch.tensor(corners, device=device).reshape(len(corners), _CORNERS, 2).unbind(-1)
        self._values = self._y[:, 0].clone()
        for schedule, values in zip(
            schedules, self._values.split([len(s.corners) for s in schedules] or [0]), strict=False
        ):
            schedule.values = values
        # Blocks take turns, which keeps the time and memory of all steps alike.
        turns = {module: turn for turn, block in enumerate(blocks) for module in block.modules()}
        self._periodic = [(m, turns.get(m, 0)) for m in model.modules() if isinstance(m, Periodic)]

    def advance(self, step: int, batch_count: float) -> None:
        covered = ((batch_count - self._x[:, :-1]) / self._x.diff()).clamp(0, 1)
        torch.add(self._y[:, 0], (covered * self._y.diff()).sum(1), out=self._values)
        for module, turn in self._periodic:
            module.due = (step + turn) % Periodic.PERIOD == 0
