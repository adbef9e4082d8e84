"""Running a frozen encoder once over the training data, so that each step runs only the head."""

import hashlib
import math
import os
import platform
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from filelock import FileLock

from zipa.acceleration.twin import twin
from zipa.audio import SAMPLE_RATE
from zipa.audio.torch_features import pad_waveforms
from zipa.console import log, progress_bar
from zipa.data.batches import Batches
from zipa.data.frames import STORED_TYPE, FrameStore, StoredBatches, frame_key
from zipa.errors import AudioError
from zipa.files import cache_folder, digest, folder_size, make_room
from zipa.models.device import autocast, has_fast_bf16
from zipa.models.frozen import Base, Frozen
from zipa.models.huggingface import HuggingFace
from zipa.models.model import PhoneModel
from zipa.models.store import weights_digest
from zipa.training.config import TrainConfig
from zipa.training.loader import Loader
from zipa.training.world import World

_FORMAT_VERSION = 1
_PASS_SECONDS = {"cpu": 12, "cuda": 500}
_FILE_SECONDS = 600
_MOST_LANES = 8
_SHARE_OF_FREE_SPACE = 0.8


class _View(NamedTuple):
    """One augmented copy of a cut."""

    key: str
    batches: Batches
    row: int

    @property
    def seconds(self) -> float:
        return int(self.batches.index.samples[self.row]) / SAMPLE_RATE


class _Clip(NamedTuple):
    key: str
    waveform: np.ndarray

    @property
    def seconds(self) -> float:
        return len(self.waveform) / SAMPLE_RATE


def head_alone(model: PhoneModel) -> PhoneModel:
    """A twin that takes stored frames."""
    assert isinstance(model.encoder, Frozen)
    other = twin(model)
    other.encoder = twin(model.encoder.head)
    return other


class StoredFrames:
    """They are named by the encoder, the augmentation and the audio, so that later runs find and share them."""

    def __init__(self, base: Base, loaders: Sequence[Loader], config: TrainConfig, world: World) -> None:
        self._base, self._loaders, self._config, self._world = base, loaders, config.frames, world
        self._precision = _precision(config.precision, world.device)
        shape, noises = base.config, loaders[0].batches.noises
        name = digest(
            _FORMAT_VERSION,
            weights_digest(base.state_dict()),
            msgspec.to_builtins([shape.base, shape.stages, shape.residual, shape.conditioned_after]),
            config.augment.of_waveforms(),
            (noises.content_digest, noises.audio_sample.digest) if noises else None,
            self._precision,
            str(Path.home()),  # each user of a shared cache has their own
        )
        self._folder = cache_folder() / "frames" / name
        lengths = np.concatenate([loader.index.samples[loader.sampler.rows] for loader in loaders])
        samples = config.frames.views * len(lengths) * config.augment.longest(lengths.mean())
        self._bytes = samples / base.encoder.frame_samples * base.width * np.dtype(STORED_TYPE).itemsize
        self._audio_names: list[dict[int, str]] = []

    def fit(self) -> bool:
        """Whether all ranks have room. To make it, frames that no run has used for a day are deleted."""
        budget = self._config.budget_gb * 1e9
        self._folder.mkdir(0o700, parents=True, exist_ok=True)  # speech can be rebuilt from frames
        os.utime(self._folder)
        made = folder_size(self._folder)
        make_room(self._folder.parent, budget - max(self._bytes - made, 0))
        room = min(budget, made + _SHARE_OF_FREE_SPACE * shutil.disk_usage(self._folder).free)
        too_large = any(self._world.largest(self._bytes > room))
        if too_large and budget:
            needs = f"its frames need {self._bytes / 1e9:.3g} GB in {self._folder.parent}"
            allowed = f"frames.budget_gb and the disk allow {room / 1e9:.3g}"
            log.warning("running the frozen encoder in every step, which is slow: %s, and %s", needs, allowed)
        return not too_large

    def make_share(self) -> None:
        """Of the frames that are missing, this rank's."""
        self._audio_names = [_audio_names(loader) for loader in self._loaders]
        self._make(self._views()[self._world.rank :: self._world.size])

    def hand_to_loaders(self) -> None:
        """Call it once all ranks have made their share. A node with a cache of its own now makes the others' too."""
        with FileLock(self._folder / ".lock"):
            self._make(self._views())
        store = FrameStore(self._folder)
        for loader, names in zip(self._loaders, self._audio_names, strict=True):
            same = {field.name: getattr(loader.batches, field.name) for field in fields(Batches)}
            same["capacity"] = loader.batches.capacity.of_frames()
            loader.batches = StoredBatches(**same, store=store, audio_names=names, views=self._config.views)

    def _views(self) -> list[_View]:
        """The longest first."""
        views = (
            _View(frame_key(name, number), loader.batches, row)
            for loader, names in zip(self._loaders, self._audio_names, strict=True)
            for row, name in names.items()
            for number in range(self._config.views)
        )
        return sorted({view.key: view for view in views}.values(), key=lambda view: -view.seconds)

    def _make(self, views: Sequence[_View]) -> None:
        store = FrameStore(self._folder)
        if not (missing := [view for view in views if view.key not in store]):
            return
        minutes = math.ceil(sum(view.seconds for view in missing) / 60)
        log.info("storing the frozen encoder's frames for %d minutes of audio in %s", minutes, self._folder)
        encode, device = partial(self._encode, self._in_precision()), self._world.device
        # An encoder of Transformers keeps a pass's lengths and hooks in its modules.
        takes_lanes = device.type == "cpu" and not isinstance(self._base.encoder, HuggingFace)
        with progress_bar(self._world.leads) as bar, _lanes(_MOST_LANES if takes_lanes else 1) as pool:
            task = bar.add_task("cuts", total=len(missing))
            for in_file in _runs(missing, _FILE_SECONDS):
                clips = sorted(filter(None, pool.map(self._clip, in_file)), key=lambda clip: -clip.seconds)
                passes = pool.map(encode, _runs(clips, _PASS_SECONDS[device.type]))
                store.add({key: frames for found in passes for key, frames in found.items()})
                bar.advance(task, len(in_file))

    def _clip(self, view: _View) -> _Clip | None:
        """None for audio that is unreadable, or too short for a frame. Training reports it."""
        encoder, random = self._base.encoder, np.random.default_rng(int(view.key, 16))
        try:
            waveform = view.batches.perturbed(view.batches.index.cut(view.row), random)
        except AudioError:
            return None
        has_frames = encoder.output_lengths(encoder.features.lengths(torch.tensor(len(waveform))))
        return _Clip(view.key, waveform) if has_frames else None

    def _in_precision(self) -> Base:
        if self._precision != "int8":
            return self._base
        from zipa.acceleration.int8 import quantise

        base = twin(self._base)
        quantise(base.encoder)
        return base

    @torch.inference_mode()
    def _encode(self, base: Base, clips: Sequence[_Clip]) -> dict[str, np.ndarray]:
        device, padded = self._world.device, pad_waveforms([clip.waveform for clip in clips])
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            features = base.encoder.features(*(x.to(device) for x in padded))
            with autocast(device, "bf16" if self._precision == "bf16" else "fp32"):
                frames, lengths = base(*features)
            rows = zip(clips, frames.half().cpu().numpy(), lengths.tolist(), strict=True)
        return {clip.key: row[:length] for clip, row, length in rows}


def frames_to_store(
    model: PhoneModel, loaders: Sequence[Loader], config: TrainConfig, world: World
) -> StoredFrames | None:
    """None unless the encoder is frozen, and there is room."""
    if not isinstance(model.encoder, Frozen):
        return None
    frames = StoredFrames(model.encoder.base, loaders, config, world)
    return frames if frames.fit() else None


def _precision(wanted: str, device: torch.device) -> str:
    """`auto` is the fastest that the device has."""
    if wanted != "auto":
        return wanted
    if has_fast_bf16(device):
        return "bf16"
    return "int8" if device.type == "cpu" and platform.machine() in ("x86_64", "AMD64") else "fp32"


def _audio_names(loader: Loader) -> dict[int, str]:
    names = {}
    for row in loader.sampler.rows.tolist():
        with suppress(AudioError):
            names[row] = hashlib.sha256(loader.index.audio(row).tobytes()).hexdigest()
    return names


@contextmanager
def _lanes(most: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that share out PyTorch's cores. Several small passes at once are faster than each on all cores."""
    cores = torch.get_num_threads()
    count = min(cores, most)
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(cores // count,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _runs[T: (_View, _Clip)](items: Sequence[T], most_seconds: float) -> Iterator[Sequence[T]]:
    """Of items that come longest first, with their padding."""
    start = 0
    while start < len(items):
        count = max(int(most_seconds / items[start].seconds), 1)
        yield items[start : start + count]
        start += count
