"""Running a model in PyTorch, on any device."""

import threading
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zipa.acceleration.comparison import disagreement
from zipa.acceleration.gpu import attention_without_planning, keep_caches_on_the_node
from zipa.acceleration.kernels import with_kernels
from zipa.audio import SAMPLE_RATE
from zipa.audio.torch_features import pad_waveforms
from zipa.backends.base import Backend, Batch, Batching, Timing
from zipa.console import log
from zipa.errors import ZipaError, first_words
from zipa.ipa.tokens import BLANK
from zipa.models.decoder import Decoder
from zipa.models.device import autocast, choose_device
from zipa.models.encoder import valid_frames
from zipa.models.gpus import warn_of_unused_gpus
from zipa.models.model import PhoneModel
from zipa.models.store import model_digest
from zipa.models.transducer import Transducer
from zipa.search.options import HEADS, Head
from zipa.threads import allowed_threads

_WORK_WORTH_ACCELERATING = {"cpu": 8e9, "cuda": 2e13}
"""In parameters × seconds of audio. A shorter job would not win back the time to load kernels, or to compile."""
_TRIAL_CLIPS, _TRIAL_SAMPLES = 12, 10 * SAMPLE_RATE
_ON_CPU = Batching(seconds=24, most_padding=0.1, lanes=1)
_ON_GPU = Batching(seconds=1000, most_padding=1.0, lanes=8)
"""One lane at a time gives the GPU work. The others pad and search meanwhile."""
_FORWARD = threading.Lock()
"""A forward pass changes settings that belong to the whole process, and puts them back."""


class Padded(NamedTuple):
    values: Tensor
    lengths: Tensor


def timing_of(model: PhoneModel) -> Timing:
    encoder, too_short = model.encoder, model.output_lengths(torch.arange(SAMPLE_RATE // 2)) == 0
    return Timing(encoder.frame_samples, encoder.first_frame_seconds, encoder.period_samples, int(too_short.sum()))


def head_output(model: PhoneModel, features: Tensor, lengths: Tensor, head: Head) -> Padded:
    frames, lengths, _ = model.encode(features, lengths)
    if model.transducer and head == "transducer":
        return Padded(model.transducer.from_encoder(frames).float(), lengths)
    log_probs = model.ctc_log_probs(frames)
    return Padded(torch.cat([log_probs, frames], dim=-1) if head == "joint" else log_probs, lengths)


class TorchBackend(Backend):
    def __init__(self, model: PhoneModel, device: str | torch.device = "auto", precision: str = "fp32") -> None:
        """The model is moved to the device, and for `int8` its encoder is changed for good."""
        in_int8 = precision == "int8"
        if in_int8 and device == "auto":
            warn_of_unused_gpus("int8")
            device = "cpu"
        self._device = choose_device(str(device))
        self._on_gpu = self._device.type == "cuda"
        self._precision = "fp32" if in_int8 else precision
        autocast(self._device, self._precision)  # which checks the precision
        self.model = self._running = model.to(self._device).eval()
        self._is_accelerated = False
        self._parameter_count = sum(parameter.numel() for parameter in model.parameters())
        self._seconds_run = 0.0

        self.device, self.tokens, self.sources = str(self._device), model.tokens, model.sources
        self.timing, self.default_method = timing_of(model), model.default_method
        self.whole_seconds = model.encoder.whole_seconds
        self.batching = (
            _ON_GPU._replace(lanes=min(_ON_GPU.lanes, max(allowed_threads(), 2))) if self._on_gpu else _ON_CPU
        )
        self.transducer = _TransducerHead(model.transducer, self._device) if model.transducer else None
        self.decoder = _AttentionDecoder(model.decoder, self._device) if model.decoder else None
        modules = {"transducer": model.transducer, "joint": model.decoder, "ctc": model.ctc}
        self.heads = [head for head in HEADS if modules[head]]
        if in_int8:
            from zipa.acceleration.int8 import quantise

            if self._on_gpu:
                raise ZipaError("int8 is for a CPU; on a GPU, choose the precision bf16")
            quantise(model.encoder)

    def encode(self, batch: Batch, head: Head) -> list[np.ndarray]:
        """A GPU's batches shrink, for good, until they fit."""
        waveforms = batch.waveforms
        try:
            return self._encode(batch, head)
        except torch.OutOfMemoryError:
            if len(waveforms) == 1:
                raise ZipaError(
                    f"the model does not fit in the memory of {self.device}; choose the device cpu"
                ) from None
        half = len(waveforms) // 2
        fitting = half * max(map(len, waveforms)) / SAMPLE_RATE
        self.batching = self.batching._replace(seconds=min(self.batching.seconds, fitting))
        return self.encode(Batch(waveforms[:half]), head) + self.encode(Batch(waveforms[half:]), head)

    def digest(self) -> str:
        return model_digest(self.model)

    def accelerate(self) -> None:
        """From now on, run the fast path if there is one."""
        if not self._is_accelerated:
            self._is_accelerated = True
            self._running = (self._compiled() if self._on_gpu else with_kernels(self.model)) or self.model

    @torch.inference_mode()
    def _encode(self, batch: Batch, head: Head) -> list[np.ndarray]:
        extractor = self.model.features
        on_host = batch.once(("padded", self._on_gpu), lambda: pad_waveforms(batch.waveforms, pinned=self._on_gpu))

        def features() -> Padded:
            return Padded(*extractor(*(x.to(self._device, non_blocking=True) for x in on_host)))

        with _FORWARD, torch.cuda.device(self._device) if self._on_gpu else nullcontext():
            self._seconds_run += sum(map(len, batch.waveforms)) / SAMPLE_RATE
            if self._parameter_count * self._seconds_run > _WORK_WORTH_ACCELERATING[self._device.type]:
                self.accelerate()
            output = self._run_fastest(batch.once((extractor.kind, self.device), features), head)
            frames, lengths = (x.to("cpu", non_blocking=True) for x in output)
            copied = torch.cuda.current_stream().record_event() if self._on_gpu else None
        if copied:
            copied.synchronize()
        return [row[:length] for row, length in zip(frames.numpy(), lengths.tolist(), strict=True)]

    def _run_fastest(self, features: Padded, head: Head) -> Padded:
        try:
            return self._run(self._running, self._precision, features, head)
        except Exception as error:  # a new shape may be compiled when it first comes
            if self._running is self.model or not self._on_gpu or isinstance(error, torch.OutOfMemoryError):
                raise
            log.warning("going on with the plain model, because the compiled one failed: %s", first_words(error))
        self._running = self.model
        return self._run_fastest(features, head)

    def _run(self, model: PhoneModel, precision: str, features: Padded, head: Head) -> Padded:
        # cuDNN would otherwise round float32 to ten bits.
        exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if self._on_gpu else nullcontext()
        with autocast(self._device, precision), exact, attention_without_planning(self._device):
            return head_output(model, *features, head)

    @torch.inference_mode()
    def _compiled(self) -> PhoneModel | None:
        """The compiled model, provided that it gives the plain one's results."""
        keep_caches_on_the_node()
        from zipa.acceleration.compiled import with_compiled_blocks

        log.info("compiling the model, which takes some minutes")
        noise = torch.randn(_TRIAL_CLIPS, _TRIAL_SAMPLES, generator=torch.Generator().manual_seed(0)) / 10
        samples = torch.linspace(_TRIAL_SAMPLES, _TRIAL_SAMPLES // 2, _TRIAL_CLIPS).long()
        features = Padded(*self.model.features(noise.to(self._device), samples.to(self._device)))

        def outputs(model: PhoneModel, precision: str) -> dict[str, Tensor]:
            frames, lengths = self._run(model, precision, features, self.heads[0])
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


class _TransducerHead:
    def __init__(self, module: Transducer, device: torch.device) -> None:
        self._module, self._device, self.context = module, device, module.context

    @torch.inference_mode()
    def predict(self, contexts: np.ndarray) -> np.ndarray:
        return self._module.predict(torch.as_tensor(contexts, device=self._device)).cpu().numpy()

    @torch.inference_mode()
    def join(self, from_encoder: np.ndarray, from_decoder: np.ndarray) -> np.ndarray:
        rows = (torch.as_tensor(x, device=self._device) for x in (from_encoder, from_decoder))
        return self._module.join(*rows).cpu().numpy()


class _AttentionDecoder:
    def __init__(self, module: Decoder, device: torch.device) -> None:
        self._module, self._device, self.share = module, device, module.share

    @torch.inference_mode()
    def losses(self, frames: np.ndarray, labels: list[np.ndarray]) -> np.ndarray:
        memory = torch.as_tensor(frames, device=self._device).expand(len(labels), -1, -1)
        lengths = torch.full((len(labels),), len(frames), device=self._device)
        padded = pad_sequence([torch.as_tensor(label) for label in labels], batch_first=True, padding_value=BLANK)
        label_lengths = torch.tensor([len(label) for label in labels], device=self._device)
        return self._module(memory, lengths, padded.to(self._device), label_lengths).cpu().numpy()
