"""What every encoder offers to heads, objectives, the trainer and the recogniser."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from zipa.audio.chunks import WHOLE_UP_TO_SECONDS
from zipa.audio.torch_features import Features

Tap = Callable[[int, Tensor, Tensor], Tensor]
"""Called with a stage's number (from 1), its output (batch, time, width) and the lengths. Returns the new stream."""


class Encoder(nn.Module, ABC):
    """Maps padded features to padded frames. An utterance's frames never depend on the rest of its batch."""

    features: Features
    """Makes its input from waveforms."""
    front_end: nn.Module
    output_dim: int
    stage_dims: tuple[int, ...]
    """The width of the stream after each stage."""
    frame_samples: int
    """Samples from one output frame to the next."""
    first_frame_seconds: float
    """Where the first output frame begins."""
    period_samples: int
    """Shifting the audio by a multiple of this only shifts the output."""
    whole_seconds: float = WHOLE_UP_TO_SECONDS
    """A longer recording is cut into chunks."""

    @abstractmethod
    def forward(self, features: Tensor, lengths: Tensor, tap: Tap | None = None) -> tuple[Tensor, Tensor]:
        """Return (batch, time, `output_dim`) and its lengths."""

    @abstractmethod
    def output_lengths(self, lengths: Tensor) -> Tensor:
        """The lengths that `forward` would return. An input that gives 0 is too short to be passed to it."""

    def stage_lengths(self, lengths: Tensor) -> Tensor:
        """The lengths that a `Tap` would be given."""
        return self.output_lengths(lengths)

    @abstractmethod
    def blocks(self) -> list[nn.Module]:
        """The parts that can be compiled, or recomputed in the backward pass, one by one."""


def valid_frames(lengths: Tensor, frames: int) -> Tensor:
    """(batch, frames): true where a frame is not padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def convolved_lengths(lengths: Tensor, shapes: Iterable[tuple[int, int]]) -> Tensor:
    """After unpadded convolutions with these kernels and strides."""
    for kernel, stride in shapes:
        lengths = (lengths - kernel) // stride + 1
    return lengths.clamp(min=0)
