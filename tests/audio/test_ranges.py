"""Samples and rates out of the usual range are scaled, or refused in one line."""

import numpy as np
import pytest
import soundfile
from synthetic import speak

from zipa.audio.read import AudioInput, read_audio
from zipa.errors import AudioError

SPEECH = speak("aiu").astype(np.float32)


def waveform(source, **options):
    return np.concatenate([*AudioInput(source, **options).blocks()])


@pytest.mark.parametrize(
    ("kind", "bits"),
    [
        *((kind, 16) for kind in ("i2", ">i2", "u2", "i4", "f2", "f4", "f8")),
        *((kind, bits) for kind in ("i4", "f4") for bits in (24, 32)),
        *((kind, 8) for kind in ("i1", "u1")),
    ],
)
def test_an_array_in_the_scale_of_integers(kind, bits):
    samples = (SPEECH.astype(float) + (kind[0] == "u")) * 2.0 ** (bits - 1)
    for array in (samples.astype(kind), np.stack([samples, samples], axis=1).astype(kind)):
        found = waveform(array)
        assert found.dtype == np.float32 and abs(found - SPEECH).max() < max(2.0 ** (1 - bits), 3e-4)


@pytest.mark.parametrize("scale", [2**15, 2**31])
def test_a_file_of_floats_has_one_scale_however_quietly_it_opens(scale, tmp_path):
    samples = np.concatenate([np.full(600_000, 1 / scale, np.float32), SPEECH])
    soundfile.write(tmp_path / "a.wav", samples * scale, 16_000, "FLOAT")
    assert np.array_equal(read_audio(tmp_path / "a.wav"), samples)
    assert np.array_equal(read_audio(tmp_path / "a.wav", (3, 4)), samples[48_000:64_000])


def test_an_overshoot_stays_and_a_spike_is_clipped():
    loud = SPEECH * (1.5 / abs(SPEECH).max())
    assert np.array_equal(waveform(loud), loud)
    spiked = waveform(np.append(SPEECH, 1e300))
    assert np.array_equal(spiked[:-1], SPEECH) and spiked[-1] == 2


@pytest.mark.parametrize(
    "array", [SPEECH * 1e30, SPEECH + np.inf, SPEECH > 0, SPEECH * 1j, np.array("a"), np.ones((99, 99))]
)
def test_an_array_that_is_not_audio_is_refused(array):
    with pytest.raises(AudioError, match=r"\Athe array has .*\Z"):
        waveform(array)


@pytest.mark.parametrize("rate", [1, 16, 999, 2_000_000])
@pytest.mark.parametrize(("name", "subtype"), [("a.wav", "PCM_16"), ("a.wav", "FLOAT"), ("a.au", "PCM_16")])
def test_an_absurd_rate_in_a_header_is_refused(rate, name, subtype, tmp_path):
    soundfile.write(tmp_path / name, np.zeros(100_000), rate, subtype)
    with pytest.raises(AudioError, match=f"sample rate of {rate} Hz"):
        next(AudioInput(tmp_path / name).blocks())
    assert AudioInput(tmp_path / name).stated_seconds() == 0


@pytest.mark.parametrize("rate", [0, -16_000, 44.1, np.nan])
def test_an_absurd_rate_of_an_array_is_refused(rate):
    with pytest.raises(AudioError, match="sample rate"):
        waveform(SPEECH, rate=rate)
    assert AudioInput(SPEECH, rate=rate).stated_seconds() == 0


def test_a_short_wav_file_that_is_cut_short_says_so(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile(SPEECH, 9), 16_000)
    with pytest.raises(AudioError, match="cut short"):
        read_audio((tmp_path / "a.wav").read_bytes()[:20_000])
