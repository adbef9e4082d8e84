"""Models and audio to time. No released weights are needed: speed depends on a model's shape alone."""

from pathlib import Path

import numpy as np
import torch

from zipa.audio import SAMPLE_RATE
from zipa.audio.torch_features import pad_waveforms
from zipa.data.batches import Batch, collate
from zipa.data.index import CutIndex
from zipa.ipa.tokens import BLANK, zipa_tokens
from zipa.models.model import PhoneModel
from zipa.training.config import load_config

_SPOKEN_SHARE = 0.3
LATE_BATCH_COUNT = 100_000
"""All schedules have levelled out by here, as they have for most of a run."""


def batch_of(durations: np.ndarray, on_gpu: bool = False) -> Batch:
    """Noise, with as many tokens as speech has."""
    random = np.random.default_rng(0)
    labels = [random.integers(4, len(zipa_tokens()), round(12 * seconds)).tolist() for seconds in durations]
    batch = collate([random.standard_normal(round(d * SAMPLE_RATE), np.float32) / 10 for d in durations], labels)
    return batch._replace(waveforms=batch.waveforms.pin_memory()) if on_gpu else batch  # as the loader does


def labels_of(batch: Batch) -> list[list[int]]:
    return [row[:n] for row, n in zip(batch.labels.tolist(), batch.label_lengths.tolist(), strict=True)]


def clips(data: Path | None, count: int) -> list[np.ndarray]:
    """Prepared speech, or without `data` bursts of noise from 1 to 20 s long."""
    random = np.random.default_rng(0)
    if data:
        index = CutIndex(data)
        return [index.audio(row) for row in random.choice(len(index), count, count > len(index))]
    sound = (random.normal(0, 0.1, 20 * SAMPLE_RATE) * random.random(200).repeat(SAMPLE_RATE // 10) ** 3).astype("f")
    return [sound[: round(seconds * SAMPLE_RATE)].copy() for seconds in random.gamma(3, 2.5, count).clip(1, 20)]


def joined(data: Path | None, seconds: float) -> np.ndarray:
    return np.resize(np.concatenate(clips(data, 1 + round(seconds / 2))), round(seconds * SAMPLE_RATE))


@torch.no_grad()
def stand_in(preset: str, speech: np.ndarray, seed: int = 0, device: str = "cpu") -> PhoneModel:
    """Random weights, with a CTC head that is shifted to write about as many phones as a real one does."""
    torch.manual_seed(seed)
    with torch.device(device):
        model = PhoneModel(load_config(preset).model, zipa_tokens()).to(device).eval()
    assert model.ctc
    logits = model.ctc(model.encode(*model.features(*(x.to(device) for x in pad_waveforms([speech])))).frames[0])
    model.ctc.bias.sub_(logits.mean(0))
    logits -= logits.mean(0)
    model.ctc.bias[BLANK] += (logits.amax(1) - logits[:, BLANK]).quantile(1 - _SPOKEN_SHARE)
    return model
