"""An ONNX graph of any module, by tracing it."""

import logging
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from zipa.onnx_graph import OPSET
from zipa.onnx_runtime import runtime


class _Function(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.owner, self._function = owner, function

    def forward(self, *inputs: Tensor) -> object:
        return self._function(*inputs)


def traced(
    owner: nn.Module,
    function: Callable[..., object],
    examples: tuple[Tensor, ...],
    axes: dict[str, str],
    in_int8: bool = False,
) -> onnx.ModelProto:
    """
    Args:
        owner: Has the weights that `function` uses.
        function: Gives a tensor or a tuple of them.
        examples: One for each input.
        axes: For each input and then each output, a letter for each of its leading axes that can vary.
        in_int8: Whether to quantise the matrix products.
    """
    names, count = list(axes), len(examples)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"), torch.no_grad():
        path = Path(scratch) / "traced.onnx"
        torch.onnx.export(
            _Function(owner, function).eval(),
            examples,
            str(path),
            input_names=names[:count],
            output_names=names[count:],
            dynamic_axes={name: dict(enumerate(letters)) for name, letters in axes.items()},
            opset_version=OPSET,
            dynamo=False,
        )
        return onnx.load(_quantised(path) if in_int8 else path)


def _quantised(path: Path) -> Path:
    runtime()
    from onnxruntime.quantization import quantize_dynamic

    target = path.with_name("quantised.onnx")
    logging.disable(logging.WARNING)  # it advises on every tensor, through the root logger
    try:
        # Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow.
        quantize_dynamic(path, target, ["MatMul"], per_channel=True, reduce_range=True, use_external_data_format=True)
    finally:
        logging.disable(logging.NOTSET)
    return target
