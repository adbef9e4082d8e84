"""What runs a model for the recogniser."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from zipa.audio import SAMPLE_RATE
from zipa.audio.fbank import Fbank
from zipa.audio.waveform import Waveform
from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList
from zipa.kernels.choice import load_kernels, use_kernels
from zipa.models.decoder import Decoder
from zipa.models.device import autocast, choose_device
from zipa.models.model import PhoneModel
from zipa.models.store import has_own_tokens, model_digest, open_model
from zipa.search.transducer import Joining

_WORK_WORTH_KERNELS = {"cpu": 8e9, "cuda": 2e11}
"""In parameters × seconds of audio. The kernels take a moment to load, which a short job would not win back."""


class Timing(NamedTuple):
    """How a model's frames lie in its audio. `Encoder` explains the first three."""

    frame_samples: int
    first_frame_seconds: float
    period_samples: int
    least_samples: int
    """Less audio than this gives no frame."""

    @classmethod
    def of(cls, model: PhoneModel) -> "Timing":
        encoder, too_short = model.encoder, model.output_lengths(torch.arange(SAMPLE_RATE // 2)) == 0
        return cls(encoder.frame_samples, encoder.first_frame_seconds, encoder.period_samples, int(too_short.sum()))


class Engine(ABC):
    device: torch.device
    tokens: TokenList
    sources: list[dict[str, str]]
    features: Fbank | Waveform
    timing: Timing
    heads: list[str]
    """The best first."""
    batch_share = 1.0
    """How much of a full batch fits in the device's memory."""
    reentrant = False
    """Whether several threads can run it at once."""
    transducer: Joining | None = None
    decoder: Decoder | None = None

    @abstractmethod
    def run(self, features: Tensor, lengths: Tensor, head: str) -> tuple[Tensor, Tensor]:
        """What the head's search needs of each frame, (batch, time, width), and the number of frames."""

    @abstractmethod
    def digest(self) -> str:
        """A name for the weights and tokens."""

    def expect(self, seconds: float) -> None:  # noqa: B027
        """Told of each further amount of audio before it is run."""


class TorchEngine(Engine):
    def __init__(self, model: PhoneModel, device: str | torch.device = "auto", precision: str = "fp32") -> None:
        """The model is moved to the device, and for `int8` its encoder is changed for good."""
        in_int8 = precision == "int8"
        self.device = choose_device("cpu" if in_int8 and device == "auto" else str(device))
        self._autocast = partial(autocast, self.device, "fp32" if in_int8 else precision)
        self._autocast()  # which checks the precision
        self.reentrant = model.encoder.reentrant and self.device.type == "cpu"
        self.model = model.to(self.device).eval()
        self.tokens, self.sources, self.features = model.tokens, model.sources, model.features
        self.transducer, self.decoder, self.timing = model.transducer, model.decoder, Timing.of(model)
        heads = {"transducer": model.transducer, "joint": model.decoder, "ctc": model.ctc}
        self.heads = [name for name, head in heads.items() if head]
        self._size, self._seconds = sum(parameter.numel() for parameter in model.parameters()), 0.0
        if in_int8:
            from zipa.kernels.int8 import quantise

            if self.device.type != "cpu":
                raise ZipaError("int8 is for a CPU; on a GPU, choose the precision bf16")
            quantise(model.encoder)

    def expect(self, seconds: float) -> None:
        self._seconds += seconds
        if self._size * self._seconds > _WORK_WORTH_KERNELS[self.device.type]:
            use_kernels()
            load_kernels(self.device)

    def run(self, features: Tensor, lengths: Tensor, head: str) -> tuple[Tensor, Tensor]:
        # cuDNN would otherwise round float32 to ten bits.
        exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if features.is_cuda else nullcontext()
        with self._autocast(), exact:
            return head_output(self.model, features, lengths, head)

    def digest(self) -> str:
        return model_digest(self.model)


def head_output(model: PhoneModel, features: Tensor, lengths: Tensor, head: str) -> tuple[Tensor, Tensor]:
    frames, lengths, _ = model.encode(features, lengths)
    if model.transducer and head == "transducer":
        return model.transducer.from_encoder(frames).float(), lengths
    log_probs = model.ctc_log_probs(frames)
    return torch.cat([log_probs, frames], dim=-1) if head == "joint" else log_probs, lengths


def is_export(path: Path, precision: str) -> bool:
    """A folder that holds the original as well means the original, unless it has the int8 files that are wanted."""
    if path.suffix == ".onnx" or (precision == "int8" and any(path.glob("*.int8.onnx"))):
        return True
    originals = "model.safetensors", "model/model.safetensors", "*.pth"
    return any(path.glob("*.onnx")) and not any(any(path.glob(pattern)) for pattern in originals)


def tokens_for_each(models: Sequence[str], given: Sequence[Path]) -> list[Path | None]:
    """Token lists go to the models that have none of their own: one to all of them, or one to each in order."""
    if len(models) == 1 == len(given):
        return [given[0]]
    lacking = [not has_own_tokens(model) for model in models]
    if given and len(given) != sum(lacking) and not (len(given) == 1 and any(lacking)):
        raise ZipaError(
            f"{sum(lacking)} of the models have no token list of their own, but --tokens names {len(given)}"
        )
    lists = itertools.cycle(given)
    return [next(lists, None) if lacks else None for lacks in lacking]


def open_engine(
    where: str | PathLike[str], device: str = "auto", precision: str = "fp32", tokens: str | PathLike[str] | None = None
) -> Engine:
    if is_export(Path(where), precision):
        from zipa.inference.onnx_engine import OnnxEngine

        return OnnxEngine(Path(where), device, precision, Path(tokens) if tokens else None)
    return TorchEngine(open_model(where, tokens), device, precision)
