"""The fast path on a GPU: each block of the encoder compiled once, for all shapes."""

from collections.abc import Callable
from typing import Any

import torch
import torch._functorch.config as autograd_config
import torch._inductor
import torch.fx.experimental._config as shapes_config
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.acceleration.rounding import round_up
from zipa.acceleration.twin import twin
from zipa.audio.features import HOP
from zipa.models.model import Encoded, PhoneModel
from zipa.models.zipformer.encoder import Stack

_OPTIONS = {
    # The masks are then the plain model's, so the two can be compared, and a run is the same on either.
    "fallback_random": True,
    # Small kernels that do not depend on each other, such as the casts of the weights, go in one launch.
    "combo_kernels": True,
    "combo_kernel_max_num_nodes": 48,
    "combo_kernel_allow_mixed_sizes": 2,
    "combo_kernel_peak_memory_pct_threshold": None,
    "triton.persistent_reductions": False,  # which such a launch cannot hold when their length varies
    "triton.mix_order_reduction": False,  # which would compile a block apart for large and for small batches
    # Our channels already come last, and this pass fails on shapes that vary.
    "layout_optimization": False,
    "shape_padding": False,  # which would add launches to the narrow products of attention
    "triton.cudagraph_dynamic_shape_warn_limit": None,
}
_MOST_VARIANTS = 64
"""Of one kind of block: each width, with and without its constraints, frozen or not."""
_COLUMNS = 8
"""Tensor cores want a width to be a multiple of this."""
_LEAST_ROWS, _LEAST_HOPS = 2, 64
"""Less would make some dimension 1, which is compiled apart."""


def with_compiled_blocks(model: PhoneModel, cuda_graphs: bool = False) -> PhoneModel:
    """Compiling happens in the first pass. A CUDA graph is recorded for each shape, so shapes are rounded up."""
    fast = twin(model, {PhoneModel: RoundedShapes})
    for block in fast.encoder.blocks():
        for module in block.modules():
            if type(module) is nn.Linear:
                module.__class__ = BiasInProduct
        block.forward = compiled(block.forward, cuda_graphs)
    for stack in (module for module in fast.modules() if isinstance(module, Stack)):
        stack.enter = compiled(stack.enter, cuda_graphs)  # type: ignore[method-assign]
        stack.leave = compiled(stack.leave, cuda_graphs)  # type: ignore[method-assign]
    return fast


def compiled(function: Callable[..., Any], cuda_graphs: bool = False) -> Callable[..., Any]:
    known = torch._inductor.list_options()  # an older PyTorch lacks some, and would refuse them
    options: dict[str, Any] = {name: value for name, value in _OPTIONS.items() if name in known}
    options["triton.cudagraphs"] = cuda_graphs
    graph = torch.compile(function, fullgraph=True, dynamic=True, options=options)

    def call(x: Tensor, *others: Any, **named: Any) -> Any:
        if x.ndim == 3:
            torch._dynamo.mark_static(x, 2)  # the channels
        # Without duck shapes, sizes that happen to be equal in the first batch are not taken to be always equal.
        with (
            torch._dynamo.config.patch(cache_size_limit=_MOST_VARIANTS, specialize_float=True),
            shapes_config.patch(use_duck_shape=False),  # type: ignore[attr-defined]
            # Otherwise each start traces the backward pass of every block with a constraint again.
            autograd_config.patch(autograd_cache_allow_custom_autograd_functions=True),
        ):
            return graph(x, *others, **named)

    return call


class BiasInProduct(nn.Linear):
    """In training the bias is one more column of the weights, and meets a column of ones in the input.

    Its gradient then comes out of the weights' matrix product, where a sum over all frames would take two kernels.
    """

    def forward(self, x: Tensor) -> Tensor:
        if self.bias is None or not self.training:
            return super().forward(x)
        weight = F.pad(self.weight, (0, _COLUMNS)) + F.pad(self.bias[:, None], (self.in_features, _COLUMNS - 1))
        return F.linear(F.pad(x, (0, _COLUMNS), value=1.0), weight)


class RoundedShapes(PhoneModel):
    """Fills a batch up to one of few shapes, by repeating its first utterances and its last frame."""

    def encode(self, features: Tensor, lengths: Tensor) -> Encoded:
        torch.compiler.cudagraph_mark_step_begin()  # the graphs may now overwrite the last pass's results
        count, width = features.shape[:2]
        hop = HOP if features.ndim == 2 else 1
        hops = rounded_up(max(-(-width // hop), _LEAST_HOPS))
        rows = torch.arange(rounded_up(max(count, _LEAST_ROWS)), device=features.device) % count
        times = torch.arange(hops * hop, device=features.device).clamp(max=width - 1)
        frames, frame_lengths, inner = super().encode(features[rows[:, None], times], lengths[rows])
        return Encoded(frames[:count], frame_lengths[:count], [x[:count] for x in inner])


def rounded_up(size: int) -> int:
    """To one of eight sizes in each doubling, which adds 4% on average."""
    return round_up(size, significant_bits=4)
