"""What every back end offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from zipa.audio.chunks import WHOLE_UP_TO_SECONDS
from zipa.audio.features import features_of
from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList
from zipa.search.options import Head
from zipa.search.rescoring import AttentionDecoder
from zipa.search.transducer import TransducerHead


class Timing(NamedTuple):
    """How a model's frames lie in its audio. `Encoder` explains the first three."""

    frame_samples: int
    first_frame_seconds: float
    period_samples: int
    least_samples: int
    """Less audio than this gives no frame."""


class Batching(NamedTuple):
    """The batches that suit a back end."""

    seconds: float
    """Of a full batch, with its padding."""
    most_padding: float
    """As a share of a full batch."""
    lanes: int
    """How many batches are worth working on at once, each in its own thread."""


class Batch:
    """Waveforms that are run together. Several models share the features that are computed from them."""

    def __init__(self, waveforms: list[np.ndarray], has_all_cores: bool = True) -> None:
        self.waveforms = waveforms
        self.has_all_cores = has_all_cores
        """Otherwise other batches are being run beside it, and it gets one."""
        self._computed: dict[Hashable, Any] = {}

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._computed:
            self._computed[key] = compute()
        return self._computed[key]

    def features(self, kind: str) -> list[np.ndarray]:
        return self.once(kind, lambda: [features_of(waveform, kind) for waveform in self.waveforms])


class Backend(ABC):
    device: str
    tokens: TokenList
    sources: list[dict[str, str]]
    timing: Timing
    batching: Batching
    heads: list[Head]
    """The best first."""
    default_method: str = "greedy"
    whole_seconds: float = WHOLE_UP_TO_SECONDS
    transducer: TransducerHead | None = None
    decoder: AttentionDecoder | None = None

    @abstractmethod
    def encode(self, batch: Batch, head: Head) -> list[np.ndarray]:
        """For each waveform, what the head's search needs: (time, width). Several threads may call this at once."""

    @abstractmethod
    def digest(self) -> str:
        """A name for the weights and tokens."""

    def choose_head(self, wanted: Head | None) -> Head:
        if wanted and wanted not in self.heads:
            raise ZipaError(f"this needs a model with a {wanted} head, and this one has none")
        return wanted or self.heads[0]
