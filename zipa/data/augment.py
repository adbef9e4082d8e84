"""Augmentation: of waveforms as they are loaded, and of whole batches of features on the device."""

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from msgspec.structs import replace
from torch import Tensor

from zipa.audio import SAMPLE_RATE, effects
from zipa.audio.features import HOP
from zipa.data.index import CutIndex
from zipa.errors import AudioError
from zipa.settings import NonNegative, Positive, Settings, Share, Whole


class AugmentConfig(Settings, frozen=True):
    """The defaults are ZIPA's for CR-CTC."""

    volume: Share = 0.5
    """How often the level is scaled, by a factor within `volume_range`."""
    volume_range: tuple[Positive, Positive] = (0.125, 2.0)
    speeds: tuple[Positive, ...] = (1.0,)
    """Each cut is played at one of these."""
    noise: str | None = None
    """Lhotse cuts of noise, such as MUSAN, to be mixed in."""
    noise_share: Share = 0.5
    noise_snr_db: tuple[float, float] = (10.0, 20.0)
    coloured_noise: Share = 0.0
    """How often made-up noise is mixed in, which needs no corpus."""
    coloured_noise_snr_db: tuple[float, float] = (10.0, 35.0)
    reverberation: Share = 0.0
    reverberation_seconds: tuple[Positive, Positive] = (0.1, 0.7)
    """The time in which the echoes fall by 60 dB."""
    equaliser: Share = 0.0
    """How often the speech gets a random frequency response, as from another microphone."""
    telephone: Share = 0.0
    """How often it is limited to what 8 kHz holds: half the time as a plain copy, and else as on a telephone line."""
    margins: Share = 0.0
    """How often a cut gets a pause at each end, some with a scrap of speech beyond it that the label lacks."""
    start: NonNegative = 0.0
    """Warping, masking and the second view wait for this many batches. A tiny model first has to find an alignment."""
    start_epochs: NonNegative = 0.0
    """And for this many passes over the labelled data: until it repeats, they only slow a short run down."""
    time_warp: Whole = 80
    mask_share: Share = 0.9
    """How often a view is masked at all."""
    frequency_masks: Whole = 2
    frequency_mask_bins: Whole = 27
    time_masks: Whole = 20
    time_mask_frames: Whole = 100
    time_mask_share: Share = 0.3
    """The most of an utterance that time masks may cover."""

    def __post_init__(self) -> None:
        if not self.speeds or not all(0.5 <= speed <= 2 for speed in self.speeds):
            raise ValueError("speeds needs one or more values from 0.5 to 2")
        for name in ("volume_range", "coloured_noise_snr_db", "reverberation_seconds"):
            low, high = getattr(self, name)
            if not low <= high:
                raise ValueError(f"{name} needs the lower value first")

    def longest(self, samples: float) -> float:
        """The most samples that `perturb` makes of so many."""
        return samples / min(self.speeds) + bool(self.margins) * effects.LONGEST_MARGINS_SECONDS * SAMPLE_RATE

    def of_waveforms(self) -> dict[str, object]:
        """The settings that `perturb` reads, but for the path of the noise."""
        names = self.__struct_fields__
        return {name: getattr(self, name) for name in names[: names.index("start")] if name != "noise"}


def perturb(
    waveform: np.ndarray, config: AugmentConfig, noises: CutIndex | None, random: np.random.Generator
) -> np.ndarray:
    def happens(share: float) -> bool:
        return share > 0 and random.random() < share  # an effect that is off leaves the others' draws as they are

    speed = config.speeds[random.integers(len(config.speeds))]
    if speed != 1:
        waveform = soxr.resample(waveform, SAMPLE_RATE * speed, SAMPLE_RATE, quality="MQ")
    if happens(config.margins):
        waveform = effects.with_margins(waveform, random)
    if happens(config.reverberation):
        waveform = effects.reverberant(waveform, random.uniform(*config.reverberation_seconds), random)
    if noises and random.random() < config.noise_share:
        waveform = _add_noise(waveform, noises, random.uniform(*config.noise_snr_db), random)
    if happens(config.coloured_noise):
        noise = effects.coloured_noise(len(waveform), random)
        waveform = effects.mixed(waveform, noise, random.uniform(*config.coloured_noise_snr_db))
    if happens(config.equaliser):
        waveform = effects.equalised(waveform, random)
    if happens(config.telephone):
        waveform = effects.narrowband(waveform, over_a_line=happens(0.5))
    if random.random() < config.volume:
        waveform = waveform * np.float32(random.uniform(*config.volume_range))
    return waveform


def _add_noise(waveform: np.ndarray, noises: CutIndex, snr_db: float, random: np.random.Generator) -> np.ndarray:
    row = int(random.integers(len(noises)))
    try:
        noise = noises.audio(row)
    except AudioError as error:
        raise AudioError(f"noise cut {noises.id(row)}: {error}") from None
    if not (noise.any() and waveform.any()):
        return waveform
    noise = noise.take(random.integers(len(noise)) + np.arange(len(waveform)), mode="wrap")
    return effects.mixed(waveform, noise, snr_db)


def spec_augment(features: Tensor, lengths: Tensor, config: AugmentConfig, views: int) -> Tensor:
    """Return (views × batch, time, bins). The views share one time warp, so their frames still correspond.

    Waveforms, (batch, samples), are only masked in time.
    """
    if features.ndim == 2:
        hops = F.pad(features, (0, -features.shape[1] % HOP)).unflatten(1, (-1, HOP))
        masked = spec_augment(hops, -(-lengths // HOP), replace(config, time_warp=0, frequency_masks=0), views)
        return masked.flatten(1)[:, : features.shape[1]]
    features, lengths = _warp(features, lengths, config.time_warp).repeat(views, 1, 1), lengths.repeat(views)[:, None]
    if not config.mask_share:
        return features
    batch, frames, bins = features.shape
    device = features.device

    budget = lengths * config.time_mask_share
    count = (budget / max(config.time_mask_frames, 1)).ceil().clamp(1, max(config.time_masks, 1))
    widest = (budget // count).clamp(max=config.time_mask_frames)
    in_time = _stripes(widest * (torch.arange(config.time_masks, device=device) < count), lengths, frames)
    widths = torch.full((batch, config.frequency_masks), min(config.frequency_mask_bins, bins), device=device)
    in_frequency = _stripes(widths, bins, bins)

    chosen = torch.rand(batch, 1, device=device) < config.mask_share
    valid = torch.arange(frames, device=device) < lengths
    mean = (features.mean(-1) * valid).sum(1, keepdim=True) / lengths
    return torch.where((in_time & chosen)[:, :, None] | (in_frequency & chosen)[:, None], mean[..., None], features)


def _stripes(widest: Tensor, extent: Tensor | int, size: int) -> Tensor:
    """(batch, size): true inside any of the stripes, each narrower than `widest` (batch, stripes), within `extent`."""
    widths = (torch.rand(widest.shape, device=widest.device) * widest).floor()
    starts = (torch.rand(widest.shape, device=widest.device) * (extent - widths + 1)).floor()
    offsets = torch.arange(size, device=widest.device) - starts[..., None]
    return ((offsets >= 0) & (offsets < widths[..., None])).any(1)


def _warp(features: Tensor, lengths: Tensor, reach: int) -> Tensor:
    """Move one point of each utterance by up to `reach` frames, and stretch both sides to follow."""
    if not reach:
        return features
    last = lengths[:, None] - 1
    place, shift = torch.rand(2, len(features), 1, device=features.device)
    source = reach + 1 + place * (last - 2 * reach - 2)
    target = source + (2 * shift - 1) * reach
    times = torch.arange(features.shape[1], device=features.device)
    warped = torch.where(
        times < target, times * source / target, last - (last - times) * (last - source) / (last - target)
    )
    warped = torch.where(last > 2 * reach + 2, warped, times).minimum(last)

    def frames_at(positions: Tensor) -> Tensor:
        return features.gather(1, positions.long()[..., None].expand_as(features))

    return torch.lerp(frames_at(warped.floor()), frames_at(warped.ceil()), warped.frac()[..., None])
