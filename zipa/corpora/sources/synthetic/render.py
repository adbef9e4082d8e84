"""From a word to its sound."""

from itertools import islice

import numpy as np
from numpy.random import Generator

from zipa.corpora.sources.synthetic.edits import Stretch, soft_offset, soft_onset
from zipa.corpora.sources.synthetic.inventory import LONG, Phone
from zipa.corpora.sources.synthetic.signals import faded, samples_in, without_final_silence
from zipa.corpora.sources.synthetic.speech import Segment
from zipa.corpora.sources.synthetic.words import Word, is_vowel

_ENDINGS = ".", ".", ".", ",", ",", "!", "?"
"""Each has its own intonation."""
_SONORANTS = frozenset("mnɲŋljw")
_SHORT_VOWEL_SECONDS = 0.05, 0.27
_LONG_VOWEL_SECONDS = 0.16, 0.6
"""Stress and position change a vowel's duration as much as the mark of length does."""
_TRANSITION_SECONDS = 0.065
"""How much of a glide is kept after a labialised or palatalised consonant."""


def as_text(word: Word, rng: Generator) -> str:
    """What espeak-ng reads. One of the vowels is stressed."""
    stressed = rng.choice([position for position, phone in enumerate(word) if is_vowel(phone)])
    names = ("'" * int(position == stressed) + "|".join(_phonemes(phone)) for position, phone in enumerate(word))
    return f"[[{'|'.join(names)}]]{rng.choice(_ENDINGS)}"


def sounds_of(word: Word, segments: list[Segment]) -> list[np.ndarray] | None:
    """The sound of each phone, or None unless espeak-ng has said exactly this word."""
    expected = [name for phone in word for name in _phonemes(phone) if name != LONG]
    if [segment.phoneme for segment in segments] != expected:
        return None
    remaining = iter(segments)
    sounds, transition = [], np.zeros(0)
    for phone in word:
        own = islice(remaining, len(phone.phonemes) - phone.phonemes.count(LONG))
        sounds.append(np.concatenate([transition, *(segment.samples for segment in own)]))
        transition = next(remaining).samples[-samples_in(_TRANSITION_SECONDS) :] if phone.glide else np.zeros(0)
    return sounds if all(map(_has_its_length, word, sounds)) else None


def edited(word: Word, sounds: list[np.ndarray], rng: Generator) -> np.ndarray:
    """The word's waveform, without silence around it."""
    pieces = [np.zeros(0), *sounds, np.zeros(0)]
    for position, phone in enumerate(word):
        before, own, after = pieces[position : position + 3]
        stretch = Stretch(before, own, after, follows_vowel=position > 0 and is_vowel(word[position - 1]))
        if phone.glide:  # hide the join
            stretch = stretch._replace(own=faded(own, fall=0.003), after=faded(after, rise=0.003))
        for edit in phone.edits:
            stretch = edit(stretch, rng)
        pieces[position : position + 3] = stretch.before, stretch.own, stretch.after
    if is_vowel(word[0]):
        pieces[1] = soft_onset(pieces[1], rng)
    if is_vowel(word[-1]) or word[-1].ipa in _SONORANTS:
        pieces[-2] = soft_offset(pieces[-2], rng)
    waveform = without_final_silence(np.concatenate(pieces))
    return without_final_silence(waveform[::-1])[::-1]


def _phonemes(phone: Phone) -> tuple[str, ...]:
    return (*phone.phonemes, phone.glide) if phone.glide else phone.phonemes


def _has_its_length(phone: Phone, sound: np.ndarray) -> bool:
    length = len(without_final_silence(sound))
    if is_vowel(phone):
        least, most = _LONG_VOWEL_SECONDS if LONG in phone.phonemes else _SHORT_VOWEL_SECONDS
        return samples_in(least) <= length <= samples_in(most)
    return length > 0 or phone.ipa == "ʔ"
