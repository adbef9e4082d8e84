"""The `zipformer` package, by Zipformer's authors, set up to do the same work as one of our presets."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock

import torch
from torch import Tensor

from zipa.models.device import autocast
from zipa.models.zipformer.config import ZipformerConfig
from zipa.training.config import TrainConfig


def peer_module(name: str) -> Any:
    """Import one module, without the package's `__init__` or the dependencies that a training step does not use."""
    if "zipformer" not in sys.modules:
        spec = importlib.util.find_spec("zipformer")
        if spec is None:
            sys.exit("the peer is missing: pip install --no-deps zipformer==0.1.3")
        sys.modules.update(
            zipformer=importlib.util.module_from_spec(spec), atdataset=MagicMock(), kaldialign=MagicMock()
        )
    return importlib.import_module(f"zipformer.{name}")


def peer_model(shape: ZipformerConfig, token_count: int) -> Any:
    """A CTC model at 50 Hz."""
    sizes = {
        "num_encoder_layers": shape.layers,
        "encoder_dim": shape.dims,
        "downsampling_factor": shape.downsampling,
        "feedforward_dim": shape.feedforward_dims,
        "encoder_unmasked_dim": shape.unmasked_dims,
        "num_heads": shape.heads,
        "cnn_module_kernel": shape.kernels,
        "query_head_dim": [shape.query_dim],
        "value_head_dim": [shape.value_dim],
        "chunk_size": [-1],
        "left_context_frames": [-1],
        "pos_head_dim": [shape.position_head_dim],
    }
    model = peer_module("modules.model").AsrModel(
        **{name: ",".join(map(str, values)) for name, values in sizes.items()},
        pos_dim=shape.position_dim,
        vocab_size=token_count,
        use_ctc=True,
        use_transducer=False,
    )
    model.encoder.downsample_output = torch.nn.Identity()
    model.encoder.register_forward_hook(lambda _, inputs, outputs: (outputs[0], inputs[1]))  # nor halve the lengths
    return model


def peer_learner(
    config: TrainConfig, token_count: int, device: torch.device, batch_count: float
) -> Callable[[Tensor, Tensor, list[list[int]]], None]:
    """A function that makes one CR-CTC step on features, their lengths and their labels."""
    assert isinstance(config.model.encoder, ZipformerConfig)
    model = peer_model(config.model.encoder, token_count).to(device)
    for module in model.modules():
        if hasattr(module, "batch_count"):
            module.batch_count = batch_count
    groups = peer_module("utils.utils").get_parameter_groups_with_lrs(model, lr=1e-3, include_names=True)
    optimiser = peer_module("modules.optim").ScaledAdam(groups, clipping_scale=config.optimiser.clipping)

    def step(features: Tensor, lengths: Tensor, labels: list[list[int]]) -> None:
        with autocast(device, config.precision):
            _, _, ctc, _, consistency = model(features, lengths, list(labels), use_cr_ctc=True)
        (ctc + config.loss.consistency * consistency).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step
