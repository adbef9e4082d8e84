"""Channels that would cancel are heard, and all others are averaged."""

import numpy as np
import pytest
import soundfile
from lhotse import Recording as LhotseRecording
from outside import shared
from synthetic import random_phones, speak

from zipa.audio.channels import downmix
from zipa.audio.read import AudioInput, read_audio
from zipa.data.index import CutIndex
from zipa.data.pointers import Pointer, point_at

SPEECH = speak(random_phones(np.random.default_rng(0), 300)).astype(np.float32)
"""Longer than two blocks."""


def from_file_and_array(channels, folder):
    soundfile.write(folder / "a.wav", np.stack(channels, axis=1), 16_000, "FLOAT")
    return read_audio(folder / "a.wav"), np.concatenate([*AudioInput(np.stack(channels)).blocks()])


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.9), (0.4, -1), (1, -1, 1), (0, 1, -1), (1, 1, -1, -1, 0.5, -0.5)])
def test_inverted_channels_are_added(gains, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.001, (len(gains), len(SPEECH))).astype(np.float32)
    for mixed in from_file_and_array([gain * SPEECH + own for gain, own in zip(gains, noise, strict=True)], tmp_path):
        np.testing.assert_allclose(mixed, np.abs(gains).mean() * SPEECH, atol=0.006)


def test_an_offset_or_a_third_speaker_does_not_hide_an_inversion(tmp_path):
    for mixed in from_file_and_array([SPEECH + 0.3, 0.3 - SPEECH, SPEECH[::-1]], tmp_path):
        np.testing.assert_allclose(mixed, (2 * SPEECH + SPEECH[::-1]) / 3, atol=1e-6)


def test_a_long_pause_changes_no_sign(tmp_path):
    talk = np.concatenate([np.zeros(300_000, np.float32), SPEECH, np.zeros(600_000, np.float32), SPEECH[:999]])
    for mixed in from_file_and_array([talk, -talk], tmp_path):
        assert np.array_equal(mixed, talk)


@pytest.mark.parametrize("change", [50_000, 262_144, 400_000])
def test_an_inversion_that_begins_midway_is_followed(change, tmp_path):
    signs = np.where(np.arange(len(SPEECH)) < change, np.float32(1), np.float32(-1))
    for mixed in from_file_and_array([SPEECH, signs * SPEECH], tmp_path):
        wrong = np.flatnonzero(abs(mixed - SPEECH) > 1e-6)
        assert (abs(wrong - change) < 9000).all()


def test_a_change_of_sign_makes_no_click():
    tone = np.sin(np.arange(80_000) / 50, dtype=np.float32)
    mixed = downmix(np.stack([tone, np.interp(np.arange(80_000), [38_000, 42_000], [1, -1]) * tone]), 16_000)
    assert abs(np.diff(mixed)).max() < 0.025 and np.array_equal(mixed[-30_000:], tone[-30_000:])


@pytest.mark.parametrize("other", [SPEECH, 0.3 * SPEECH, 0 * SPEECH, SPEECH[::-1], -0.1 * SPEECH])
def test_ordinary_stereo_is_exactly_the_mean(other, tmp_path):
    for mixed in from_file_and_array([SPEECH, other], tmp_path):
        assert np.array_equal(mixed, (SPEECH + other) / 2)


def test_real_speech_at_microphones_that_stand_apart_is_the_mean():
    speech = read_audio(shared("cases/lib/clip.flac"))
    for delay in range(64):
        channels = np.stack([speech, np.roll(speech, delay)])
        assert np.array_equal(downmix(channels, 16_000), channels.mean(axis=0))


def test_training_hears_the_same_mix(tmp_path):
    expected, _ = from_file_and_array([SPEECH, -SPEECH], tmp_path)
    LhotseRecording.from_file(tmp_path / "a.wav").to_cut().cut_into_windows(99).to_file(tmp_path / "cuts.jsonl")
    assert np.array_equal(CutIndex(tmp_path / "cuts.jsonl").audio(0), expected)
    assert np.array_equal(point_at(Pointer(str(tmp_path / "a.wav")), "a").load(), expected)
