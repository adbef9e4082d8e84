"""Counting the kernels that a GPU would launch, on a machine that has none."""

import ast
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, patch

import torch
from torch import Tensor
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime.hints import DeviceProperties
from torch._inductor.scheduler import ForeachKernelSchedulerNode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from zipa.losses.transducer import lattice, lattice_gpu
from zipa.training.optim import _SLAB_ROWS

H100 = DeviceProperties("cuda", 0, 132, 90, 9, 65536, 2048, 1024, 32)
_NO_KERNEL = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "lift_fresh", "_unsafe_view"}
_NO_KERNEL |= {"_local_scalar_dense", "scalar_tensor", "set_", "resize_", "is_same_size", "reshape"}
_TENSORS_A_LAUNCH, _ELEMENTS_A_LAUNCH = 64, 320 * 65536
"""What one launch of a CUDA `foreach` operation can take."""


def kernels_of(name: str, arguments: tuple[Any, ...]) -> int:
    """For one of PyTorch's own operations."""
    if name == "convolution_backward":
        return sum(arguments[-1])
    if name.startswith("_foreach"):
        elements = sum(tensor.numel() for tensor in arguments[0])
        return math.ceil(len(arguments[0]) / _TENSORS_A_LAUNCH + elements / _ELEMENTS_A_LAUNCH)
    return int(name not in _NO_KERNEL)


def kernels_in(source: str) -> Counter[str]:
    """For the Python module that Inductor writes for a graph."""
    found: Counter[str] = Counter()
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func)
        if name.startswith("triton_") and name.endswith(".run"):
            found["generated"] += 1
        elif name.startswith("extern_kernels."):
            found[name.split(".")[1]] += 1
        elif name.startswith(("torch.ops.aten.", "aten.")):
            operation = name.removeprefix("torch.ops.").split(".")[1]
            arguments = (ast.literal_eval(call.args[-1]),) if operation == "convolution_backward" else ()
            found[operation] += kernels_of(operation, arguments)
        elif name.endswith(("copy_", "zero_")):
            found["copy_"] += 1
    return found


class Launches(TorchDispatchMode):
    """Counts the operations that run one by one."""

    def __init__(self, counts: Counter[str]) -> None:
        super().__init__()
        self._counts = counts

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operation: Any, _types: Any, arguments: Any = (), named: Any = None) -> Any:
        if operation.namespace == "aten" and not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            name = operation.overloadpacket.__name__
            self._counts[name] += kernels_of(name, arguments)
            if name.startswith("convolution") and arguments[0].dtype == torch.bfloat16:
                # The CPU's bf16 kernel for a wide depthwise convolution can loop for ever.
                results = operation(*tree_map_only(Tensor, Tensor.float, arguments))
                return tree_map_only(Tensor, Tensor.bfloat16, results)
        return operation(*arguments, **named or {})


@contextmanager
def as_on_an_h100(counts: Counter[str], sources: list[str]) -> Iterator[None]:
    """`torch.compile` writes Triton for an H100, into `sources`. A call adds its kernels to `counts`.

    The kernels cannot run here, so the graph from which they were written runs in their place.
    """

    def stand_in(graph: GraphLowering) -> Any:
        sources.append(graph.codegen()[0].value)
        kernels = kernels_in(sources[-1])

        def call(inputs: list[Any]) -> Any:
            counts.update(kernels)
            with _disable_current_modes():
                return graph.orig_gm(*inputs)

        return SimpleNamespace(call=call, key="", __file__="")

    def sweep(*inputs: Tensor) -> Any:
        counts["generated"] += 1
        lattice_gpu.sweep_on_gpu(*inputs)  # for the operations around its kernel
        with _disable_current_modes():
            return sweep_on_cpu(*inputs)

    def group_as_on_a_gpu(scheduler: Any) -> Any:
        """Inductor would leave out the nodes that are on a CPU."""
        with ExitStack() as stack:
            for node in scheduler.nodes:
                stack.enter_context(patch.object(node, "get_device", lambda: torch.device("cuda")))
            return group(scheduler)

    group = ForeachKernelSchedulerNode.group_algorithm_for_combo_kernels
    sweep_on_cpu = lattice._sweep_on_cpu
    settings = {"cpu_backend": "triton", "fx_graph_cache": False}
    changes: list[Any] = [
        torch._inductor.config.patch(settings),
        torch._functorch.config.patch(enable_autograd_cache=False),
        patch.object(GraphLowering, "compile_to_module", stand_in),
        patch.object(ForeachKernelSchedulerNode, "group_algorithm_for_combo_kernels", group_as_on_a_gpu),
        patch.object(DeviceProperties, "create", lambda _: H100),
        patch("torch.utils._triton.triton_hash_with_backend", lambda: ""),
        patch.object(lattice, "_sweep_on_cpu", sweep),
        patch.object(lattice_gpu, "_sweep", MagicMock()),
        patch.dict(_SLAB_ROWS, cpu=_SLAB_ROWS["cuda"]),
        patch("zipa.audio.torch_features._FRAMES_AT_ONCE", 1 << 30),
    ]
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(change)
        yield
