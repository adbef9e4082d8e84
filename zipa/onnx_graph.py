"""Building an ONNX graph with Python's operators."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 17
_IR_VERSION = 8


class Port(NamedTuple):
    """The type and shape of an input or output. An axis with a name can vary."""

    dtype: type
    shape: Sequence[int | str]


@dataclass(frozen=True)
class Value:
    """A tensor in a graph."""

    graph: Graph
    name: str

    def op(self, kind: str, *others: Operand, **attributes: Any) -> Value:
        """Apply an ONNX operator, with this value as its first input."""
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Operand) -> Value:
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> Value:
        """Integers are rounded towards zero."""
        return self.op("Div", other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.graph.op("Div", other, self)

    def __matmul__(self, other: Operand) -> Value:
        return self.op("MatMul", other)

    def size(self, axis: int) -> Value:
        """A vector with one entry."""
        return self.op("Shape", start=axis, end=axis + 1)

    def reshape(self, *sizes: int | Value) -> Value:
        """A size of 0 keeps that axis as it is."""
        return self.op("Reshape", self.graph.vector(*sizes))

    def transpose(self, *axes: int) -> Value:
        return self.op("Transpose", perm=axes)

    def unsqueeze(self, *axes: int) -> Value:
        return self.op("Unsqueeze", axes)

    def slice(self, axis: int, start: int | Value, end: int | Value, step: int = 1) -> Value:
        return self.op("Slice", *map(self.graph.vector, (start, end, axis, step)))

    def to_float(self) -> Value:
        return self.op("Cast", to=onnx.TensorProto.FLOAT)


Operand = Value | np.ndarray | float | tuple[int, ...]
"""Python's floats become float32, and its integers int64."""


class Graph:
    """Asking twice for the same operation gives the same value, so callers need not keep track of what they share."""

    def __init__(self) -> None:
        self._model = helper.make_model(
            onnx.GraphProto(name="zipa"), opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION
        )
        self._known: dict[Hashable, tuple[Value, ...]] = {}

    def input(self, name: str, port: Port) -> Value:
        self._model.graph.input.append(_described(name, port))
        return Value(self, name)

    def output(self, name: str, port: Port, value: Value) -> None:
        self._model.graph.node.append(helper.make_node("Identity", [value.name], [name]))
        self._model.graph.output.append(_described(name, port))

    def finished(self) -> onnx.ModelProto:
        return self._model

    def op(self, kind: str, *inputs: Operand, **attributes: Any) -> Value:
        return self.op_with_outputs(1, kind, inputs, attributes)[0]

    def op_with_outputs(
        self, count: int, kind: str, inputs: Sequence[Operand], attributes: Mapping[str, Any]
    ) -> tuple[Value, ...]:
        names = [self._value_of(operand).name for operand in inputs]
        key = kind, *names, *attributes.items()
        if key not in self._known:
            nodes = self._model.graph.node
            outputs = [f"{kind}{len(nodes)}.{number}" for number in range(count)]
            nodes.append(helper.make_node(kind, names, outputs, outputs[0], **attributes))
            self._known[key] = tuple(Value(self, name) for name in outputs)
        return self._known[key]

    def vector(self, *entries: int | Value) -> Operand:
        """Of integers, some of which may be known only when the graph runs."""
        constants = tuple(entry for entry in entries if isinstance(entry, int))
        if len(constants) == len(entries):
            return constants
        parts = [(entry,) if isinstance(entry, int) else entry for entry in entries]
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=0)

    def range(self, start: int | Value, end: Value) -> Value:
        first = start.op("Squeeze") if isinstance(start, Value) else start
        return self.op("Range", first, end.op("Squeeze"), 1)

    def _value_of(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        if isinstance(operand, np.ndarray):
            return self._constant(operand)
        key = repr(operand)  # 1 and 1.0 are equal, but make different constants
        if key not in self._known:
            self._known[key] = (self._constant(np.array(operand, float if isinstance(operand, float) else np.int64)),)
        return self._known[key][0]

    def _constant(self, array: np.ndarray) -> Value:
        constants = self._model.graph.initializer
        name = f"constant{len(constants)}"
        constants.append(numpy_helper.from_array(array.astype(np.float32) if array.dtype == float else array, name))
        return Value(self, name)


def _described(name: str, port: Port) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype)), port.shape)
