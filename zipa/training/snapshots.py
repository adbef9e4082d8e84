"""The running sum of a model's weights between two checkpoints."""

from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from zipa.errors import ZipaError

SNAPSHOTS = "snapshots.safetensors"


@dataclass
class Snapshots:
    since: int
    """The step after which they were taken."""
    count: int = 0
    sums: dict[str, Tensor] = field(default_factory=dict)

    def add(self, model: nn.Module) -> None:
        for name, tensor in model.state_dict().items():
            self.sums[name] = tensor.to("cpu", torch.float32) + self.sums.get(name, 0)
        self.count += 1

    def save(self, checkpoint: Path) -> None:
        if self.count:
            metadata = {"since": str(self.since), "count": str(self.count)}
            (checkpoint / SNAPSHOTS).write_bytes(safetensors.torch.save(self.sums, metadata))


def read_snapshots(checkpoint: Path, with_sums: bool = True) -> Snapshots | None:
    """None if the checkpoint holds none."""
    path = checkpoint / SNAPSHOTS
    if not path.exists():
        return None
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata()
        sums = safetensors.torch.load_file(path) if with_sums else {}
    except safetensors.SafetensorError as error:
        raise ZipaError(f"{path} is damaged: {error}") from None
    return Snapshots(int(metadata["since"]), int(metadata["count"]), sums)
