"""The ways in which a model can be run in training: its fast paths, and the plain model."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from zipa.acceleration.kernels import with_kernels
from zipa.acceleration.twin import twin
from zipa.losses.objective import Objective
from zipa.models.model import PhoneModel
from zipa.models.schedule import Turns
from zipa.training.config import TrainConfig

STEPS_WORTH_COMPILING = 5000
"""Compiling takes minutes, which a shorter run would not win back."""


class Path:
    """A twin of the model, with its objective."""

    def __init__(self, name: str, model: PhoneModel, config: TrainConfig, compiled: bool = False) -> None:
        self.name, self.compiled = name, compiled
        self.objective = Objective(model, config.loss).train()
        self.turns = Turns(model, model.encoder.blocks())
        self._parameters = list(model.parameters())
        for block in model.encoder.blocks() if config.recompute else ():
            block.forward = partial(checkpoint, block.forward, use_reentrant=False)

    def backward(self, loss: Tensor) -> None:
        """Add to each parameter's `grad`. A compiled path that fails has added nothing."""
        if not self.compiled:
            loss.backward()
            return
        # A few launches add all the gradients, where `backward` would make one for each parameter.
        learning = [parameter for parameter in self._parameters if parameter.requires_grad]
        gradients = torch.autograd.grad(loss, learning, materialize_grads=True)
        torch._foreach_add_([x.grad for x in learning], [x.contiguous() for x in gradients])  # type: ignore[misc]


def plain_path(model: PhoneModel, config: TrainConfig) -> Path:
    return Path("the plain model", twin(model), config)


def fast_paths(model: PhoneModel, config: TrainConfig, device: torch.device, run_steps: float) -> Iterator[Path]:
    """Those to try, the fastest first."""
    on_gpu = device.type == "cuda"
    by_default = on_gpu and (config.fast_path or run_steps >= STEPS_WORTH_COMPILING)
    if by_default if config.compile is None else config.compile:
        # Recomputing rewinds the random numbers in the middle of a pass, and is for when memory is short.
        if on_gpu and not config.recompute:
            yield compiled_path(model, config, cuda_graphs=True)
        yield compiled_path(model, config, cuda_graphs=False)
    if device.type == "cpu" and (fused := with_kernels(model)):
        yield Path("fused kernels", fused, config)


def compiled_path(model: PhoneModel, config: TrainConfig, cuda_graphs: bool) -> Path:
    from zipa.acceleration.compiled import with_compiled_blocks  # importing the compiler takes a second

    name = "compiled blocks in CUDA graphs" if cuda_graphs else "compiled blocks"
    return Path(name, with_compiled_blocks(model, cuda_graphs), config, compiled=True)
