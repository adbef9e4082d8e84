"""Speech and other sounds for measuring voice detectors, in two parts that share no speaker and no piece of music."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from scipy import signal

from zipa.audio import SAMPLE_RATE
from zipa.audio.level import at_ordinary_level
from zipa.audio.read import read_audio

HOP = SAMPLE_RATE // 100
PARTS = ("dev", "test")
_SPOKEN_RANGE_DB = 20
_EFFECTS = ("Blacksmith", "Build", "CoalMine", "DirtTrack", "Fire", "Green", "Harbor", "Industry", "Mill", "OreMine")
_EFFECTS_FOR_TEST = ("Parkland", "Power", "Rail", "Raze", "Recycle", "Substation", "Trafic", "Water", "WindMill")
"""LinCity's sounds of machines, traffic, water and animals. Those whose names suggest people are left out."""


class Clip(NamedTuple):
    waveform: np.ndarray
    spoken: np.ndarray
    """For each hop, whether it is within 20 dB of the loudest hop of the speech alone."""


class Material:
    def __init__(self, data: Path, debian: Path, part: str, count: int) -> None:
        self.data, self.share, self.count = data, debian / "usr/share", count
        self.part = PARTS.index(part)
        self.random = np.random.default_rng(self.part)
        tracks = sorted(
            [
                *self.share.glob("asterisk/moh/*.g722"),
                *self.share.glob("games/*/music/**/*.ogg"),
                *self.share.glob("games/frozen-bubble/snd/*zik*.ogg"),
            ]
        )
        self.tracks = [read_audio(path, (0, 90)) for path in tracks[self.part :: 2]]

    def speech(self) -> dict[str, list[Clip]]:
        """Each corpus as recorded, and then a mixture of them under each condition."""
        corpora = {name: self._clips(paths) for name, paths in self._corpora().items()}
        pool = [clip for clips in corpora.values() for clip in clips]
        conditions: dict[str, Callable[[Clip], Clip]] = {
            "telephone band": lambda clip: clip._replace(waveform=_telephoned(clip.waveform)),
            "made whispery": lambda clip: clip._replace(waveform=self._whispered(clip.waveform)),
            "noise at 5 dB": lambda clip: _mixed(clip, self._noise(len(clip.waveform), 1), 5),
            "music at 5 dB": lambda clip: _mixed(clip, self._music(len(clip.waveform)), 5),
            "hum at 5 dB": lambda clip: _mixed(clip, self._hum(len(clip.waveform)), 5),
            "after 8 s of music": self._after_music,
            "amid 8 s of room noise": self._amid_room_noise,
            "cut to 0.3 s": _cut_short,
        }
        for name, change in conditions.items():
            corpora[name] = [change(pool[i]) for i in self.random.choice(len(pool), self.count, replace=False)]
        return {name: [Clip(at_ordinary_level(x), spoken) for x, spoken in clips] for name, clips in corpora.items()}

    def other_sounds(self) -> dict[str, list[np.ndarray]]:
        length = 10 * SAMPLE_RATE
        names = _EFFECTS_FOR_TEST if self.part else _EFFECTS
        effects = sorted(path for path in self.share.glob("games/lincity-ng/sounds/*") if path.name.startswith(names))
        sounds = {
            "music": [self._music(length) for _ in range(self.count // 2)],
            "machines and nature": [read_audio(path) for path in effects],
            "noise": [0.05 * self._noise(length, slope) for slope in (0, 1, 2) for _ in range(2)],
            "hum and tones": [tone for _ in range(3) for tone in self._tones(length)],
        }
        sounds["all of these, cut to 2 s"] = [x[: 2 * SAMPLE_RATE] for clips in sounds.values() for x in clips[:30]]
        return {name: [at_ordinary_level(x.astype(np.float32)) for x in clips] for name, clips in sounds.items()}

    def _corpora(self) -> dict[str, list[Path]]:
        def half(root: Path, folders: str, files: str) -> list[Path]:
            return [path for folder in sorted(root.glob(folders))[self.part :: 2] for path in folder.glob(files)]

        corpora = {
            "speechocean762": half(self.data, "speechocean762/WAVE/*", "*.opus"),
            "KTuberling words": half(self.share, "ktuberling/sounds/??", "*"),
        }
        if self.part:
            corpora["VoxAngeles"] = list(self.data.glob("voxangeles/audited_aligned/*/*.flac"))
        return corpora

    def _clips(self, paths: list[Path]) -> list[Clip]:
        paths = sorted(paths)
        waveforms = (read_audio(paths[i]) for i in self.random.permutation(len(paths))[: self.count])
        return [_labelled(waveform[: len(waveform) // HOP * HOP]) for waveform in waveforms]

    def _music(self, length: int) -> np.ndarray:
        track = self.tracks[self.random.integers(len(self.tracks))]
        return track.take(self.random.integers(len(track)) + np.arange(length), mode="wrap")

    def _noise(self, length: int, slope: float) -> np.ndarray:
        """With a variance of 1. Above 50 Hz, its power falls as the frequency to the power of `slope`."""
        hertz = np.fft.rfftfreq(length, 1 / SAMPLE_RATE).clip(50)
        noise = np.fft.irfft(np.fft.rfft(self.random.normal(size=length)) * hertz ** (-slope / 2), length)
        return noise / noise.std()

    def _hum(self, length: int) -> np.ndarray:
        period = _harmonics((50, 60)[self.part] * np.arange(SAMPLE_RATE // 10) / SAMPLE_RATE, 20)
        return np.resize(period, length)

    def _tones(self, length: int) -> Iterator[np.ndarray]:
        """Hum, a sweep, beeps, and a plucked tune."""
        time = np.arange(length) / SAMPLE_RATE
        pitch, beat = self.random.uniform(150, 600), self.random.uniform(0.2, 0.6)
        yield self._hum(length)
        yield 0.2 * signal.chirp(time, pitch / 2, time[-1], 4000, "logarithmic")
        yield 0.2 * np.sin(4 * np.pi * pitch * time) * (time % beat < beat / 2)
        notes = pitch * 2 ** (self.random.integers(12, size=64)[(time // beat).astype(int)] / 12)
        yield _harmonics(notes * time, 5) * np.exp(-3 * (time % beat))

    def _whispered(self, waveform: np.ndarray) -> np.ndarray:
        """Noise with the speech's smoothed spectrum, and little below 400 Hz."""
        hertz, _, spectra = signal.stft(np.pad(waveform, (0, 512)), SAMPLE_RATE, nperseg=400, noverlap=300)
        cepstra = np.fft.irfft(np.log(np.abs(spectra) + 1e-7), axis=0)
        cepstra[28:-27] = 0
        envelope = np.exp(np.fft.rfft(cepstra, axis=0).real) * (hertz[:, None] / 400).clip(0, 1) ** 2
        phases = np.exp(2j * np.pi * self.random.random(envelope.shape))
        return signal.istft(envelope * phases, nperseg=400, noverlap=300)[1][: len(waveform)].astype(np.float32)

    def _after_music(self, clip: Clip) -> Clip:
        return Clip(np.concatenate([self._music(800 * HOP), clip.waveform]), np.pad(clip.spoken, (800, 0)))

    def _amid_room_noise(self, clip: Clip) -> Clip:
        before = self.random.integers(800)
        margins = np.array([before, 800 - before])
        padded = Clip(np.pad(clip.waveform, margins * HOP), np.pad(clip.spoken, margins))
        return _mixed(padded, self._noise(len(padded.waveform), 1), 25)


def _labelled(waveform: np.ndarray) -> Clip:
    powers = waveform.reshape(-1, HOP).var(axis=1)
    return Clip(waveform, powers > powers.max() * 10 ** (-_SPOKEN_RANGE_DB / 10))


def _harmonics(cycles: np.ndarray, count: int) -> np.ndarray:
    return np.sum([0.1 / k * np.sin(2 * np.pi * k * cycles) for k in range(1, count + 1)], axis=0)


def _telephoned(waveform: np.ndarray) -> np.ndarray:
    band = signal.butter(4, (300, 3400), "bandpass", fs=8000, output="sos")
    narrow = signal.sosfilt(band, soxr.resample(waveform, SAMPLE_RATE, 8000))
    return soxr.resample(narrow.astype(np.float32), 8000, SAMPLE_RATE)


def _mixed(clip: Clip, background: np.ndarray, snr_db: float) -> Clip:
    scale = clip.waveform[clip.spoken.repeat(HOP)].std() / max(background.std(), 1e-6) * 10 ** (-snr_db / 20)
    return clip._replace(waveform=(clip.waveform + scale * background).astype(np.float32))


def _cut_short(clip: Clip) -> Clip:
    first = max(0, int(clip.waveform.reshape(-1, HOP).var(axis=1).argmax()) - 15)
    return Clip(clip.waveform[first * HOP : (first + 30) * HOP], clip.spoken[first : first + 30])
