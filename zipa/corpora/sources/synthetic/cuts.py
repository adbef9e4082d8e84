"""Labelled recordings of made-up words, by made-up speakers."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from zipa.audio.read import as_waveform
from zipa.corpora.sources.synthetic.inventory import ACCENTS, VARIANTS
from zipa.corpora.sources.synthetic.render import as_text, edited, sounds_of
from zipa.corpora.sources.synthetic.signals import RATE, convolved, filtered, rms, samples_in, silence, with_rms
from zipa.corpora.sources.synthetic.speech import Request, speak
from zipa.corpora.sources.synthetic.words import draw, make_word
from zipa.errors import ZipaError

_WORDS_PER_SPEAKER = 40
_WORD_COUNT_SHARES = {1: 0.86, 2: 0.1, 3: 0.04}
_PLAYBACK_RATES = 20_000, 21_000, RATE, 23_000, 24_000
"""Voiceless consonants are the same recordings in every voice. Playing them at another rate varies their spectra."""


class Cut(NamedTuple):
    id: str
    speaker: str
    ipa: str
    waveform: np.ndarray


class _Spoken(NamedTuple):
    ipa: str
    waveform: np.ndarray


def synthesise(seed: int) -> Iterator[Cut]:
    """Cuts without end. With one version of espeak-ng and NumPy, a seed always gives the same ones."""
    for number in count():
        rng = np.random.default_rng([seed, number])
        speaker = f"synthetic-{seed}-{number:05d}"
        words, rate = _words_of_a_speaker(rng), int(rng.choice(_PLAYBACK_RATES))
        while words:
            size = rng.choice(list(_WORD_COUNT_SHARES), p=list(_WORD_COUNT_SHARES.values()))
            chosen, words = words[:size], words[size:]
            waveform = as_waveform(_recorded([word.waveform for word in chosen], rng), rate)
            yield Cut(f"{speaker}-{len(words):02d}", speaker, " ".join(word.ipa for word in chosen), waveform)


def _words_of_a_speaker(rng: Generator) -> list[_Spoken]:
    accent = draw(ACCENTS, rng)
    voice = f"{accent.voice}+{rng.choice(VARIANTS)}"
    speed, pitch = rng.triangular(120, 150, 205), rng.uniform(30, 75)
    words = [make_word(accent, rng) for _ in range(_WORDS_PER_SPEAKER)]
    requests = [
        Request(
            as_text(word, rng),
            speed=round(speed * rng.uniform(0.92, 1.08)),
            pitch=round(pitch + rng.uniform(-12, 12)),
            pitch_range=round(rng.uniform(20, 95)),
        )
        for word in words
    ]
    spoken = [
        _Spoken("".join(phone.ipa for phone in word), edited(word, sounds, rng))
        for word, segments in zip(words, speak(voice, requests), strict=True)
        if (sounds := sounds_of(word, segments))
    ]
    if not spoken:
        raise ZipaError(f"espeak-ng's voice '{voice}' said none of its words as written; version 1.51 is known to work")
    return spoken


def _recorded(words: list[np.ndarray], rng: Generator) -> np.ndarray:
    """With pauses, in a room, over noise: digital silence would mark every closure and every edge of a word."""
    pieces = [silence(rng.triangular(0.01, 0.05, 0.3)), words[0]]
    for word in words[1:]:
        pieces += silence(rng.uniform(0.15, 0.4)), word
    sound = np.concatenate([*pieces, silence(rng.triangular(0.03, 0.08, 0.3))])
    if rng.random() < 0.6:
        sound += with_rms(convolved(sound, _room_response(rng)), rms(sound) * _gain(rng.uniform(-28, -12)))
    noise = filtered(rng.standard_normal(len(sound)), high_hz=np.exp(rng.uniform(np.log(300), np.log(10_000))))
    sound += with_rms(noise, rms(sound) * _gain(rng.uniform(-52, -29)))
    return sound * rng.uniform(0.2, 0.8) / np.abs(sound).max()


def _room_response(rng: Generator) -> np.ndarray:
    """Noise that decays by 60 dB."""
    length = samples_in(rng.uniform(0.1, 0.4))
    return rng.standard_normal(length) * np.geomspace(1, _gain(-60), length)


def _gain(decibels: float) -> float:
    return 10 ** (decibels / 20)
