"""The settings that fit a larger optimiser step."""

import math
from collections.abc import Mapping
from typing import Any

_STEPS = "max_steps", "validate_every", "save_every", "snapshot_every"
_BATCHES = "optimiser.batches_done", "optimiser.hold", "optimiser.decay", "optimiser.freeze_encoder", "augment.start"
_WARM_UPS = "optimiser.warm_up", "loss.warm_up"
SCALED = frozenset({"batch_seconds", "optimiser.schedule", "optimiser.lr", *_STEPS, *_BATCHES, *_WARM_UPS})
"""All that the rule reads or changes."""

_ENOUGH_WARM_UP_STEPS, _ENOUGH_WARM_UP_SHARE = 500.0, 0.1
_MOST_RATE_FACTOR = 4.0


def for_larger_steps(settings: Mapping[str, Any], ratio: float) -> dict[str, Any]:
    """The changes to dotted `settings` with which steps `ratio` times as large cover the same audio."""
    changes: dict[str, Any] = {name: max(round(settings[name] / ratio), 1) for name in _STEPS if settings[name]}
    changes |= {name: settings[name] / ratio for name in _BATCHES}
    # A warm-up needs steps, however large they are.
    enough = min(_ENOUGH_WARM_UP_STEPS, _ENOUGH_WARM_UP_SHARE * changes.get("max_steps", math.inf))
    changes |= {name: max(settings[name] / ratio, min(settings[name], enough)) for name in _WARM_UPS}
    # Adam's rate should go as the root of the batch. Eden, left in steps, comes to that without a higher peak.
    if settings["optimiser.schedule"] == "linear":
        changes["optimiser.lr"] = settings["optimiser.lr"] * min(math.sqrt(ratio), _MOST_RATE_FACTOR)
    return changes
