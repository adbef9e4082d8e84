"""From rows of the index to tensors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zipa.audio import SAMPLE_RATE
from zipa.audio.level import at_ordinary_level
from zipa.audio.torch_features import pad_waveforms
from zipa.data.augment import AugmentConfig, perturb
from zipa.data.cuts import Cut
from zipa.data.index import CutIndex
from zipa.data.orthographic_units import spell
from zipa.data.sampler import BatchIndices
from zipa.errors import UNREADABLE, AudioError, LabelError
from zipa.ipa.tokens import BLANK, TokenList
from zipa.report import Report


class Batch(NamedTuple):
    waveforms: Tensor
    samples: Tensor
    labels: Tensor
    """(batch, tokens), padded with blanks."""
    label_lengths: Tensor
    seed: int = 0
    weight: float = 1.0
    """Of its loss."""
    spellings: tuple[Tensor, Tensor] | None = None
    """For hierarchical CTC: as the labels and their lengths, in orthographic units."""


@dataclass(frozen=True)
class Capacity:
    """How long a label a model can be taught, for a given length of audio."""

    frames: np.ndarray
    """The model's output frames, indexed by the number of samples."""
    ctc: bool
    tokens_per_frame: int

    def of_frames(self) -> "Capacity":
        """The same, for input that is counted in the model's frames."""
        return replace(self, frames=np.arange(self.frames[-1] + 1))

    def check(self, samples: int, label: list[int]) -> None:
        if samples >= len(self.frames):
            raise AudioError(f"{samples / SAMPLE_RATE:.1f} s of audio is much more than its manifest says")
        frames = int(self.frames[samples])
        # CTC needs a blank between two tokens that are the same.
        repeats = sum(map(int.__eq__, label, label[1:])) if self.ctc else 0
        if len(label) + repeats > frames * self.tokens_per_frame:
            raise LabelError("more tokens than frames", f"{len(label) + repeats} for {frames}")


@dataclass(frozen=True)
class LabelLimits:
    """Labels beyond these are likely to be wrong."""

    fewest: int = 1
    most: int | None = None
    most_per_second: float | None = None

    def check(self, seconds: float, label: list[int]) -> None:
        if len(label) < self.fewest:
            raise LabelError(f"fewer than {self.fewest} tokens", str(len(label)))
        if self.most and len(label) > self.most:
            raise LabelError(f"more than {self.most} tokens", str(len(label)))
        if self.most_per_second and len(label) > self.most_per_second * seconds:
            raise LabelError(f"more than {self.most_per_second:g} tokens a second", f"{len(label)} in {seconds:.2f} s")


class Input(NamedTuple):
    values: np.ndarray
    seconds: float


class Loaded(NamedTuple):
    batch: Batch | None
    """None if it has no cut that can be used."""
    report: Report


@dataclass(frozen=True)
class Batches(torch.utils.data.Dataset):
    """Loads a batch. Cuts that cannot be used are left out of the batch and entered in its report."""

    index: CutIndex
    tokens: TokenList
    capacity: Capacity
    augment: AugmentConfig
    noises: CutIndex | None = None
    weight: float = 1.0
    spelling: bytes | None = None
    """The SentencePiece model of the orthographic units."""
    limits: LabelLimits = LabelLimits()

    def __getitem__(self, indices: BatchIndices) -> Loaded:
        random = np.random.default_rng(indices.seed)
        report = Report()
        waveforms, labels, texts = [], [], []
        for row in indices.rows.tolist():
            cut = self.index.cut(row)
            try:
                label, changes = self.tokens.encode(cut.label)
                self.limits.check(cut.audio.seconds, label)
                waveform, seconds = self._input(row, cut, random)
                self.capacity.check(len(waveform), label)
            except LabelError as error:
                report.drop(cut.language, cut.id, error.reason, error.detail)
            except AudioError as error:
                report.drop(cut.language, cut.id, UNREADABLE, str(error))
            else:
                report.keep(cut.language, seconds, changes)
                waveforms.append(waveform)
                labels.append(label)
                texts.append(cut.orthography)
        if not labels:
            return Loaded(None, report)
        spellings = _padded([spell(self.spelling, text) for text in texts]) if self.spelling else None
        batch = collate(waveforms, labels)._replace(seed=indices.seed, weight=self.weight, spellings=spellings)
        return Loaded(batch, report)

    def perturbed(self, cut: Cut, random: np.random.Generator) -> np.ndarray:
        return perturb(at_ordinary_level(cut.audio.load()), self.augment, self.noises, random)

    def _input(self, row: int, cut: Cut, random: np.random.Generator) -> Input:
        waveform = self.perturbed(cut, random)
        return Input(waveform, len(waveform) / SAMPLE_RATE)


def collate(waveforms: list[np.ndarray], labels: list[list[int]]) -> Batch:
    return Batch(*pad_waveforms(waveforms), *_padded(labels))


def _padded(labels: list[list[int]]) -> tuple[Tensor, Tensor]:
    lengths = [len(label) for label in labels]
    width = max(1, *lengths)
    padded = np.array([label + [BLANK] * (width - len(label)) for label in labels], np.int64)
    return torch.from_numpy(padded), torch.tensor(lengths)
