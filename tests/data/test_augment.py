import numpy as np
import pytest
import torch
from synthetic import speak, write_split

from zipa.data.augment import AugmentConfig, perturb, spec_augment
from zipa.data.index import CutIndex

RAMPS = torch.arange(400.0)[None, :, None].expand(3, -1, 80)
LENGTHS = torch.tensor([400, 250, 30])


def test_views_share_a_warp_that_keeps_each_utterance_s_ends():
    torch.manual_seed(0)
    first, second = spec_augment(RAMPS, LENGTHS, AugmentConfig(mask_share=0), 2).chunk(2)
    assert first.equal(second) and not first[0].equal(RAMPS[0]) and first[2, :30].equal(RAMPS[2, :30])
    for times, length in zip(first[..., 0], LENGTHS, strict=True):
        assert (times[0], times[length - 1]) == (0, length - 1) and times[:length].diff().min() >= 0


def test_masks_differ_by_view_and_keep_within_their_share():
    torch.manual_seed(0)
    features = torch.randn(3, 400, 80)
    masked = spec_augment(features, LENGTHS, AugmentConfig(time_warp=0, mask_share=1), 2) != features.repeat(2, 1, 1)
    assert not masked[:3].equal(masked[3:])
    for mask, length in zip(masked, LENGTHS.repeat(2), strict=True):
        assert mask.all(1).sum() <= 0.3 * length and not mask.all(1)[length:].any() and mask.all(0).sum() <= 54


def test_speed_volume_and_noise(tmp_path):
    waveform, random = speak("aiu"), np.random.default_rng(0)
    faster = perturb(waveform, AugmentConfig(volume=0, speeds=(1.25,)), None, random)
    assert len(faster) == pytest.approx(0.8 * len(waveform), abs=1)
    gains = {perturb(waveform, AugmentConfig(volume=1), None, random).max() / waveform.max() for _ in range(9)}
    assert len(gains) == 9 and all(0.125 <= gain <= 2 for gain in gains)
    noises = CutIndex(write_split(tmp_path / "noise", [("hum", speak("s"), {})]))
    noisy = perturb(waveform, AugmentConfig(volume=0, noise_share=1, noise_snr_db=(20, 20)), noises, random)
    assert (noisy - waveform).std() == pytest.approx(0.1 * waveform.std(), rel=0.01)
