"""An encoder's stream in an ONNX graph: a matrix (batch × time, channels), so that a linear layer is one operator."""

from collections.abc import Callable
from typing import NamedTuple

from zipa.onnx_graph import Value

Tap = Callable[[int, Value], Value]
"""Called with a stage's number, from 1, and its output. Returns the new stream."""


class Extent(NamedTuple):
    """How the rows of a stream divide into utterances."""

    batch: Value
    frames: Value
    lengths: Value

    def unfold(self, x: Value, *sizes: int) -> Value:
        """(batch, time, *sizes)."""
        return x.reshape(self.batch, self.frames, *sizes)

    def valid(self) -> Value:
        """(batch, time), with 0 for padding."""
        return self.frames.graph.range(0, self.frames).op("Less", self.lengths.unsqueeze(1)).to_float()


class Stream(NamedTuple):
    rows: Value
    extent: Extent
