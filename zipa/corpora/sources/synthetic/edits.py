"""Changes to espeak-ng's waveform that make the contrasts which it lacks.

Its glottal stop is a pause, its ɦ is h, its breathy stops have no murmur, most of its ejectives are plain stops, and it
has no implosives. Its words start and end abruptly, as if with a glottal stop.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from zipa.corpora.sources.synthetic.signals import (
    RATE,
    breath,
    creak,
    crossfaded,
    end_of,
    faded,
    filtered,
    rms,
    samples_in,
    silence,
    start_of,
    voice_bar,
    with_rms,
    without_final_silence,
)

_NOTHING = np.zeros(0)


class Stretch(NamedTuple):
    """The sound of a phone and of its neighbours, which is empty at the edges of a word.

    A voiceless stop starts at its burst: its closure is the end of `before`.
    """

    before: np.ndarray
    own: np.ndarray
    after: np.ndarray
    follows_vowel: bool


Edit = Callable[[Stretch, Generator], Stretch]


def unaspirated(stretch: Stretch, rng: Generator) -> Stretch:
    """Many of espeak-ng's bursts end in aspiration, and its closures are shorter than in careful speech."""
    burst = faded(stretch.own[: samples_in(rng.uniform(0.014, 0.03))], fall=0.006)
    closure = silence(rng.uniform(0, 0.05)) if stretch.follows_vowel else _NOTHING
    return stretch._replace(before=np.concatenate([stretch.before, closure]), own=burst)


def aspirated(stretch: Stretch, rng: Generator) -> Stretch:
    noise = rng.uniform(0.15, 0.4) * breath(start_of(stretch.after), rng.uniform(0.065, 0.125), rng)
    release = crossfaded(without_final_silence(stretch.own), noise, 0.006)
    return _leading_in(stretch, release, 0.015)


def breathy(stretch: Stretch, rng: Generator) -> Stretch:
    release = crossfaded(stretch.own, _murmur(stretch.after, rng), 0.006)
    return _leading_in(stretch, release, 0.035)


def ejective(stretch: Stretch, rng: Generator) -> Stretch:
    """A loud release, and then silence until the glottis opens."""
    vowel = start_of(stretch.after)
    release = without_final_silence(stretch.own)
    release = faded(release * rng.uniform(0.6, 1.3) * np.abs(vowel).max() / np.abs(release).max(), fall=0.008)
    onset = creak(vowel, int(rng.integers(1, 3)), rng) if rng.random() < 0.6 else _NOTHING
    return stretch._replace(own=np.concatenate([release, silence(rng.uniform(0.035, 0.1)), onset]))


def prevoiced(stretch: Stretch, rng: Generator) -> Stretch:
    """At the start of a word, espeak-ng hardly voices a closure."""
    if len(stretch.before):
        return stretch
    closure = rng.uniform(0.12, 0.3) * voice_bar(start_of(stretch.after), rng.uniform(0.05, 0.12))
    return stretch._replace(own=crossfaded(faded(closure, rise=0.02), stretch.own, 0.008))


def implosive(stretch: Stretch, rng: Generator) -> Stretch:
    """Voicing that grows through the closure, and no burst."""
    closure = voice_bar(start_of(stretch.after), rng.uniform(0.07, 0.12))
    closure *= np.linspace(0.1, rng.uniform(0.6, 0.9), len(closure))
    return _leading_in(stretch._replace(before=faded(stretch.before, fall=0.005)), faded(closure, rise=0.005), 0.006)


def glottal_onset(stretch: Stretch, rng: Generator) -> Stretch:
    before = _cut_off(stretch.before, rng) if stretch.follows_vowel else stretch.before
    onset = creak(start_of(stretch.after), int(rng.integers(1, 4)), rng)
    return stretch._replace(before=before, own=np.concatenate([silence(rng.uniform(0.02, 0.1)), onset]))


def glottal_coda(stretch: Stretch, rng: Generator) -> Stretch:
    """At the end of a word, it may be released."""
    closure = silence(rng.uniform(0.05, 0.12))
    if not len(stretch.after) and rng.random() < 0.4:
        release = rng.uniform(0.05, 0.2) * breath(end_of(stretch.before), 0.05, rng)
        closure = np.concatenate([closure, faded(release, fall=0.05)])
    return stretch._replace(before=_cut_off(stretch.before, rng), own=closure)


def voiceless_glottal(stretch: Stretch, rng: Generator) -> Stretch:
    """espeak-ng has the same few recordings of h for every voice, so most are replaced."""
    if rng.random() < 0.3:
        return stretch
    noise = rng.uniform(0.12, 0.35) * breath(start_of(stretch.after), rng.uniform(0.1, 0.17), rng)
    return _in_place_of_h(stretch, noise)


def voiced_glottal(stretch: Stretch, rng: Generator) -> Stretch:
    return _in_place_of_h(stretch, _murmur(stretch.after, rng))


def bilabial(stretch: Stretch, rng: Generator) -> Stretch:
    """ɸ from f: its noise is weaker and lower."""
    return stretch._replace(own=with_rms(filtered(stretch.own, 500, rng.uniform(1500, 2500)), 0.6 * rms(stretch.own)))


def maybe_unreleased(stretch: Stretch, rng: Generator) -> Stretch:
    """The vowel's formant transitions then tell the place."""
    return stretch._replace(own=silence(0.02)) if rng.random() < 0.3 else stretch


def soft_onset(vowel: np.ndarray, rng: Generator) -> np.ndarray:
    """For a vowel that starts a word."""
    return faded(vowel, rise=rng.uniform(0.03, 0.07))


def soft_offset(sonorant: np.ndarray, rng: Generator) -> np.ndarray:
    """For a vowel or sonorant that ends a word. Its upper harmonics die away first."""
    sonorant = without_final_silence(sonorant)
    seconds = rng.uniform(0.3, 0.6) * len(sonorant) / RATE
    low = filtered(sonorant, high_hz=500)
    return faded(low + faded(sonorant - low, fall=seconds), fall=seconds)


def _murmur(vowel: np.ndarray, rng: Generator) -> np.ndarray:
    edge, seconds = start_of(vowel), rng.uniform(0.095, 0.14)
    return rng.uniform(0.35, 0.6) * voice_bar(edge, seconds) + rng.uniform(0.12, 0.28) * breath(edge, seconds, rng)


def _in_place_of_h(stretch: Stretch, sound: np.ndarray) -> Stretch:
    if stretch.follows_vowel:
        lead = crossfaded(without_final_silence(stretch.before), sound, 0.025)
    else:
        lead = np.concatenate([stretch.before, faded(sound, rise=0.04)])
    return _leading_in(stretch._replace(before=_NOTHING), lead, 0.025)


def _leading_in(stretch: Stretch, sound: np.ndarray, overlap_seconds: float) -> Stretch:
    """With `sound` as the phone's own, fading into the vowel after it."""
    joined = crossfaded(sound, stretch.after, overlap_seconds)
    return stretch._replace(own=joined[: -len(stretch.after)], after=joined[-len(stretch.after) :])


def _cut_off(vowel: np.ndarray, rng: Generator) -> np.ndarray:
    """With creak in place of its end."""
    vowel = without_final_silence(vowel)
    vowel = vowel[: round(0.85 * len(vowel))]
    return np.concatenate([faded(vowel, fall=0.004), creak(end_of(vowel), int(rng.integers(2, 6)), rng)])
