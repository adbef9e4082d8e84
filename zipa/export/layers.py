"""Linear layers, convolutions and activations in an ONNX graph.

ONNX Runtime makes a pass over a tensor for each operator. So constant scales and shifts are folded into the weights on
either side of an activation, and Swoosh avoids `Log` and `Softplus`, which take 10 and 70 times as long as `Exp`.
"""

from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from zipa.models.zipformer.swoosh import Swoosh
from zipa.onnx_graph import Value

_LARGEST_WEIGHT = 63
"""Without VNNI, pairs of 8-bit products are summed in 16 bits, which only 7-bit weights cannot overflow."""


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


class Weights(NamedTuple):
    """Of a linear layer or a convolution."""

    weight: np.ndarray
    """Its first axis is the outputs."""
    bias: np.ndarray

    @classmethod
    def of(cls, layer: nn.Linear | nn.Conv1d | nn.Conv2d) -> "Weights":
        weight = array(layer.weight)
        return cls(weight, np.zeros(len(weight), weight.dtype) if layer.bias is None else array(layer.bias))

    def split(self, *widths: int) -> list["Weights"]:
        """Layers that each give a run of this one's outputs."""
        cuts = np.cumsum(widths)[:-1]
        return list(map(Weights, np.split(self.weight, cuts), np.split(self.bias, cuts)))


class Scaled(NamedTuple):
    """Stands for `value × scale + shift`, which the next layer works into its weights."""

    value: Value
    scale: float = 1.0
    shift: float = 0.0

    def applied(self) -> Value:
        return self.value * self.scale + self.shift

    def folded_into(self, layer: Weights) -> Weights:
        sums = layer.weight.reshape(len(layer.weight), -1).sum(1, dtype=float)
        return Weights(layer.weight * self.scale, layer.bias + self.shift * sums)


class Tail(NamedTuple):
    """Softplus less ReLU, as `height / (e + first + correction / (e + second))`, where `e = exp(rate × |x|)`."""

    rate: float
    height: float
    first: float
    correction: float = 0.0
    second: float = 0.0


_EXACT_TAIL = Tail(0.999876199, 0.999520213, 0.497336903, -0.0761096989, 0.375517184)
"""A minimax fit, within 1.2e-6."""
_ROUGH_TAIL = Tail(0.984332278, 0.956745855, 0.381091928)
"""Within 4.1e-4, which is far less than rounding to 8 bits loses."""


class Layers:
    """Makes layers in one precision."""

    def __init__(self, in_int8: bool) -> None:
        self._in_int8 = in_int8
        self._tail = _ROUGH_TAIL if in_int8 else _EXACT_TAIL

    def linear(self, x: Value | Scaled, layer: Weights) -> Value:
        """Over (rows, channels)."""
        x = x if isinstance(x, Scaled) else Scaled(x)
        if not self._in_int8:
            layer = x.folded_into(layer)
            return x.value.op("Gemm", layer.weight, layer.bias, transB=1)
        whole, steps = _rounded(layer.weight)
        bias = layer.bias + x.shift * steps * whole.sum(1)
        # ONNX Runtime fuses these five operators into one.
        rounded, step, zero = x.value.graph.op_with_outputs(3, "DynamicQuantizeLinear", [x.value], {})
        return rounded.op("MatMulInteger", whole.T, zero).to_float() * (step * (steps * x.scale)) + bias

    def linear_by_row(self, x: Value, layer: Weights) -> Value:
        """In int8 each row has its own scale. With one for all, a few huge frames would round the others to nothing."""
        if not self._in_int8:
            return self.linear(x, layer)
        whole, steps = _rounded(layer.weight)
        row_steps = x.op("Abs").op("ReduceMax", axes=(1,)).op("Max", 1e-20) / 127.0
        zero = np.array(128, np.uint8)
        rounded = (x / row_steps).op("QuantizeLinear", 1.0, zero)
        return rounded.op("MatMulInteger", whole.T, zero).to_float() * steps * row_steps + layer.bias

    def before_swoosh(self, layer: Weights, activation: Swoosh) -> Weights:
        """The layer, changed to give what `swoosh` takes."""
        return Weights(layer.weight * self._tail.rate, (layer.bias - activation.shift) * self._tail.rate)

    def swoosh(self, x: Value, activation: Swoosh) -> Scaled:
        """`x` comes from a layer that has been through `before_swoosh`."""
        tail, slope = self._tail, activation.slope
        scale = (1 - slope) / tail.rate
        denominator = x.op("Abs").op("Exp") + (tail.second or tail.first)
        if tail.correction:
            denominator = denominator + tail.correction / denominator + (tail.first - tail.second)
        lines = x.op("LeakyRelu", alpha=-slope / (1 - slope))
        return Scaled(lines + tail.height / scale / denominator, scale, -activation.offset - slope * activation.shift)

    def activated(self, x: Value | Scaled, layer: Weights, activation: Swoosh) -> Scaled:
        """A linear layer, then Swoosh."""
        return self.swoosh(self.linear(x, self.before_swoosh(layer, activation)), activation)


def _rounded(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and each output's step."""
    steps = np.maximum(abs(weight).max(1), 1e-20) / _LARGEST_WEIGHT
    return np.rint(weight / steps[:, None]).astype(np.int8), steps


def layer_norm(x: Value, module: nn.LayerNorm) -> Value:
    return x.op("LayerNormalization", array(module.weight), array(module.bias), epsilon=module.eps)


def gelu(x: Value) -> Value:
    """In the form that ONNX Runtime fuses into one operator."""
    return x * ((x / 2**0.5).op("Erf") + 1.0) * 0.5


def convolve(x: Value, layer: Weights, **attributes: object) -> Value:
    """Over (batch, height, width, channels). ONNX Runtime makes the transposes part of its own change of layout."""
    return x.transpose(0, 3, 1, 2).op("Conv", layer.weight, layer.bias, **attributes).transpose(0, 2, 3, 1)
