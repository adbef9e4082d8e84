import numpy as np
import pytest
from synthetic import speak

from zipa.audio import effects
from zipa.data.augment import AugmentConfig, perturb

EVERYTHING = AugmentConfig(volume=1, coloured_noise=1, reverberation=1, equaliser=1, telephone=1)


def band_db(waveform, low, high):
    hertz = np.fft.rfftfreq(len(waveform), 1 / 16_000)
    powers = np.square(abs(np.fft.rfft(waveform * np.hanning(len(waveform)))))
    return 10 * np.log10(powers[(low < hertz) & (hertz < high)].mean())


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("over_a_line", [False, True])
def test_a_telephone_keeps_only_its_band(over_a_line, random):
    white = random.normal(0, 0.1, 32_001).astype(np.float32)
    narrow = effects.narrowband(white, over_a_line)
    assert band_db(narrow, 500, 3000) == pytest.approx(band_db(white, 500, 3000), abs=0.2)
    assert band_db(narrow, 4200, 8000) < band_db(white, 4200, 8000) - 60
    assert (band_db(narrow, 20, 120) < band_db(white, 20, 120) - 25) == over_a_line
    assert np.corrcoef(narrow, white)[0, 1] > 0.55  # it is not delayed


def test_echoes_follow_the_sound_and_die_away_in_their_time(random):
    click = np.zeros(16_000, np.float32)
    click[1000] = 1
    heard = effects.reverberant(click, 0.4, random)
    assert abs(heard).argmax() == 1000 and abs(heard[:1000]).max() < 1e-5
    assert 20 * np.log10(heard[1001:1801].std() / heard[4201:5001].std()) == pytest.approx(30, abs=2)


def test_margins_leave_the_speech_whole_and_apart_from_any_scrap(random):
    speech = speak("atiku")
    padded = [effects.with_margins(speech, random) for _ in range(40)]
    scraps = 0
    for waveform in padded:
        start = waveform.tobytes().index(speech.tobytes()) // waveform.itemsize
        before, after = waveform[:start], waveform[start + len(speech) :]
        assert not before[-1000:].any() and not after[:1000].any()
        assert len(waveform) <= AugmentConfig(margins=1).longest(len(speech))
        scraps += int(before.any()) + int(after.any())
    assert 15 < scraps < 50


def test_noise_has_the_level_that_is_asked_for(random):
    speech = speak("atiku")
    noise = effects.mixed(speech, effects.coloured_noise(len(speech), random), snr_db=12) - speech
    assert 10 * np.log10(np.square(speech).mean() / np.square(noise).mean()) == pytest.approx(12, abs=0.01)


@pytest.mark.parametrize("samples", [1, 2, 161, 16_001])
@pytest.mark.parametrize("level", [0, 0.3])
def test_any_waveform_keeps_its_length_and_stays_finite(samples, level, random):
    perturbed = perturb(random.normal(0, level, samples).astype(np.float32), EVERYTHING, None, random)
    assert perturbed.shape == (samples,) and perturbed.dtype == np.float32 and np.isfinite(perturbed).all()
