"""What runs a model for the recogniser."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from zipa.acceleration.comparison import disagreement
from zipa.acceleration.gpu import attention_without_planning, keep_caches_on_the_node
from zipa.acceleration.kernels import with_kernels
from zipa.audio import SAMPLE_RATE
from zipa.audio.fbank import Fbank
from zipa.audio.waveform import Waveform
from zipa.console import log
from zipa.errors import ZipaError, first_words
from zipa.ipa.tokens import TokenList
from zipa.models.decoder import Decoder
from zipa.models.device import autocast, choose_device
from zipa.models.encoder import valid_frames
from zipa.models.gpus import warn_of_unused_gpus
from zipa.models.model import PhoneModel
from zipa.models.store import has_own_tokens, model_digest, open_model
from zipa.search.transducer import Joining

_WORK_WORTH_ACCELERATING = {"cpu": 8e9, "cuda": 2e13}
"""In parameters × seconds of audio. A shorter job would not win back the time to load kernels, or to compile."""
_TRIAL_CLIPS, _TRIAL_SAMPLES = 12, 10 * SAMPLE_RATE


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
        if in_int8 and device == "auto":
            warn_of_unused_gpus("int8")
            device = "cpu"
        self.device = choose_device(str(device))
        self._precision = "fp32" if in_int8 else precision
        autocast(self.device, self._precision)  # which checks the precision
        self.reentrant = model.encoder.reentrant and self.device.type == "cpu"
        self.model = self._running = model.to(self.device).eval()
        self._is_accelerated = False
        self.tokens, self.sources, self.features = model.tokens, model.sources, model.features
        self.transducer, self.decoder, self.timing = model.transducer, model.decoder, Timing.of(model)
        heads = {"transducer": model.transducer, "joint": model.decoder, "ctc": model.ctc}
        self.heads = [name for name, head in heads.items() if head]
        self._size, self._seconds = sum(parameter.numel() for parameter in model.parameters()), 0.0
        if in_int8:
            from zipa.acceleration.int8 import quantise

            if self.device.type != "cpu":
                raise ZipaError("int8 is for a CPU; on a GPU, choose the precision bf16")
            quantise(model.encoder)

    def expect(self, seconds: float) -> None:
        self._seconds += seconds
        if self._size * self._seconds > _WORK_WORTH_ACCELERATING[self.device.type]:
            self.accelerate()

    def accelerate(self) -> None:
        """From now on, run the fast path if there is one."""
        if not self._is_accelerated:
            self._is_accelerated = True
            self._running = (self._compiled() if self.device.type == "cuda" else with_kernels(self.model)) or self.model

    def run(self, features: Tensor, lengths: Tensor, head: str) -> tuple[Tensor, Tensor]:
        try:
            return self._run(self._running, self._precision, features, lengths, head)
        except Exception as error:  # a new shape may be compiled when it first comes
            if self._running is self.model or self.device.type == "cpu" or isinstance(error, torch.OutOfMemoryError):
                raise
            log.warning("going on with the plain model, because the compiled one failed: %s", first_words(error))
        self._running = self.model
        return self.run(features, lengths, head)

    def _run(
        self, model: PhoneModel, precision: str, features: Tensor, lengths: Tensor, head: str
    ) -> tuple[Tensor, Tensor]:
        # cuDNN would otherwise round float32 to ten bits.
        exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if features.is_cuda else nullcontext()
        with autocast(self.device, precision), exact, attention_without_planning(self.device):
            return head_output(model, features, lengths, head)

    @torch.inference_mode()
    def _compiled(self) -> PhoneModel | None:
        """The compiled model, provided that it gives the plain one's results."""
        keep_caches_on_the_node()
        from zipa.acceleration.compiled import with_compiled_blocks

        log.info("compiling the model, which takes some minutes")
        noise = torch.randn(_TRIAL_CLIPS, _TRIAL_SAMPLES, generator=torch.Generator().manual_seed(0)) / 10
        samples = torch.linspace(_TRIAL_SAMPLES, _TRIAL_SAMPLES // 2, _TRIAL_CLIPS).long()
        features, feature_lengths = self.features(noise.to(self.device), samples.to(self.device))

        def outputs(model: PhoneModel, precision: str) -> dict[str, Tensor]:
            frames, lengths = self._run(model, precision, features, feature_lengths, self.heads[0])
            frames = frames[valid_frames(lengths, frames.shape[1])]
            return {"the output": frames - frames.mean(-1, keepdim=True)}

        try:
            fast = with_compiled_blocks(self.model)
            found = outputs(fast, self._precision)
            fault = disagreement(found, outputs(self.model, self._precision), outputs(self.model, "fp32"))
        except Exception as error:  # compiling needs much of the machine, and fails in many ways
            fault = first_words(error)
        if fault:
            log.warning("running the plain model, which is slower, and not the compiled one: %s", fault)
        return None if fault else fast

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
