"""Times are those that a player shows."""

import av
import numpy as np
import pytest
import soundfile
import soxr
from containers import mux

from zipa.audio.read import AudioInput, read_audio
from zipa.audio.timeline import Frame, Timeline
from zipa.data.pointers import Excerpt, Layout, Pointer

VIDEOS = [
    ("a.mkv", "aac", "mpeg4"),
    ("a.mkv", "libopus", "mpeg4"),
    ("a.mp4", "aac", "libx264"),
    ("a.ts", "aac", "libx264"),
    ("a.mpg", "mp2", "mpeg2video"),
    ("a.wmv", "wmav2", "wmv2"),
]


def beep(rate=48_000):
    """Three seconds, with a short beep after one."""
    samples, length = np.zeros(3 * rate, np.float32), rate // 200
    samples[rate : rate + length] = 0.8 * np.hanning(length) * np.sin(2 * np.pi * 1500 * np.arange(length) / rate)
    return samples


def beeps(waveform):
    loud = np.flatnonzero(abs(waveform) > 0.2)
    return list(loud[np.diff(loud, prepend=-16_000) > 1000] / 16_000)


@pytest.mark.parametrize("video_start", [0, 100])
@pytest.mark.parametrize(("name", "codec", "video"), VIDEOS)
def test_a_late_start_and_a_gap_are_silence(name, codec, video, video_start, tmp_path):
    parts = [(video_start + 4, beep()), (video_start + 20, beep())]
    path = mux(tmp_path / name, codec, parts, video=video, video_start=video_start)
    whole = read_audio(path)
    assert beeps(whole) == pytest.approx([5, 21], abs=0.005)
    assert AudioInput(path).stated_seconds() == pytest.approx(24, abs=1.2)
    for start, end in ((0, 2), (3.5, 6), (10, 11), (15, 22)):
        expected = whole[round(start * 16_000) : round(end * 16_000)]
        np.testing.assert_allclose(read_audio(path, (start, end)), expected, atol=1e-3)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus"), ("a.opus", "libopus")])
def test_sound_alone_has_gaps_too_and_no_priming(name, codec, tmp_path):
    path = mux(tmp_path / name, codec, [(0, beep()), (7, beep())])
    assert beeps(read_audio(path)) == pytest.approx([1, 8], abs=0.003)


def test_an_edit_list_cuts_off_the_opening(tmp_path):
    path = mux(tmp_path / "a.mp4", "aac", [(-0.6, beep())], video="mpeg4")
    assert beeps(read_audio(path)) == pytest.approx([0.4], abs=0.003)


def test_joined_broadcasts_lose_nothing_when_rate_and_channels_change(tmp_path):
    first = mux(tmp_path / "a.ts", "aac", [(500, beep())], layout="stereo").read_bytes()
    second = mux(tmp_path / "b.ts", "aac", [(2, beep(22_050))], 22_050).read_bytes()
    whole = read_audio(first + second + first)
    assert beeps(whole)[:2] == pytest.approx([1.02, 4.07], abs=0.03)
    assert beeps(read_audio(first + second, (3.5, 5))) == pytest.approx([beeps(whole)[1] - 3.5], abs=0.001)
    assert beeps(np.concatenate([*AudioInput(first + second, channel=2).blocks()])) == beeps(whole)[:2]


def test_chained_ogg_files_follow_one_another(tmp_path):
    links = [mux(tmp_path / name, "libopus", [(0, beep())]).read_bytes() for name in ("a.opus", "b.opus")]
    assert beeps(read_audio(b"".join(links))) == pytest.approx([1, 4], abs=0.02)


def test_jitter_moves_nothing(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 80_000)
    shaky = mux(tmp_path / "a.mka", "pcm_s16le", [(0, noise)], 8000, jitter=0.06)
    assert np.array_equal(read_audio(shaky), read_audio(mux(tmp_path / "a.wav", "pcm_s16le", [(0, noise)], 8000)))


def placed(times):
    """The numbers, from 1, of frames of 0.1 s that have these timestamps, for each millisecond."""
    frames = [Frame(np.full((1, 100), number), 1000, time) for number, time in enumerate(times, start=1)]
    return np.concatenate([frame.samples[0] for frame in Timeline(0.0).placed(frames)])


def test_an_overlap_is_dropped_and_one_wild_timestamp_is_ignored():
    times = np.arange(40) / 10
    overlapping = placed(np.where(times < 2, times, times - 0.32))
    assert len(overlapping) == 3680 and list(overlapping[[1999, 2000, 2080]]) == [20, 24, 25]
    for wild in (900, -900, None):
        assert np.array_equal(placed([*times[:9], wild, *times[10:]]), placed(times))


def test_an_absurd_gap_is_left_out(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("zipa.console.log.handlers", [caplog.handler])
    path = mux(tmp_path / "a.mka", "aac", [(0, beep()), (1e7, beep())])
    assert beeps(read_audio(path)) == pytest.approx([1, 4], abs=0.02) and "leap" in caplog.text
    assert len(placed(np.arange(50) * 3000.0)) < 3700 * 1000


@pytest.mark.parametrize("rate", [8000, 44_100])
@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.ogg"])
def test_a_plain_file_gives_the_mean_of_all_its_samples(name, rate, tmp_path):
    bursts = np.random.default_rng(0).normal(0, 0.1, (8 * rate, 2)) * (np.arange(8 * rate) % 9000 < 3000)[:, None]
    soundfile.write(tmp_path / name, bursts, rate)
    with av.open(tmp_path / name) as file:
        to_float = av.AudioResampler("fltp")
        frames = [part.to_ndarray() for frame in file.decode() for part in to_float.resample(frame)]
    expected = soxr.resample(np.concatenate(frames, axis=1).mean(axis=0), rate, 16_000)
    assert np.array_equal(read_audio(tmp_path / name), expected)
    assert np.array_equal(read_audio(tmp_path / name, (0, 99)), expected)
    np.testing.assert_allclose(read_audio(tmp_path / name, (5, 7))[200:-200], expected[80_200:111_800], atol=1e-4)


@pytest.mark.parametrize(("name", "codec", "video"), [VIDEOS[0], VIDEOS[4]])
def test_cuts_of_the_first_release_keep_the_audio_that_was_labelled(name, codec, video, tmp_path):
    path = mux(tmp_path / name, codec, [(4, np.tile(beep(), 3))], video=video)
    for start in (0.5, 6.5):
        excerpt = Excerpt(Pointer(str(path)), Layout("a", 16_000, 9 * 16_000), start, 2.0)
        assert beeps(excerpt.load()) == pytest.approx([0.5], abs=0.02)
