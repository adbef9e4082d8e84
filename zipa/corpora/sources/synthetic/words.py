"""Made-up words."""

import re
from collections.abc import Sequence

from numpy.random import Generator

from zipa.corpora.sources.synthetic.inventory import CODAS, GEMINATES, GLIDES, NASALS, ONSETS, Accent, Phone
from zipa.ipa.symbols import VOWELS

Word = list[Phone]

_SYLLABLE_SHARES = {1: 0.3, 2: 0.43, 3: 0.2, 4: 0.07}
# The chance of each, wherever it can occur.
_NO_ONSET = 0.11
_GEMINATE = 0.04
_NASAL_BEFORE_STOP = 0.14
_GLIDE = 0.06
_LONG_VOWEL = 0.17
_MEDIAL_CODA = 0.17
_FINAL_CODA = 0.42

_BEFORE_GLIDES = frozenset("ptkbdɡfsxmŋ")
_UNCLEAR = re.compile(
    "|".join(
        [
            r"(?<!\S)(\S)\S* \1",  # the same sound twice
            r"[iɪy]\S* j|(j|ʲ) [iɪy]|[uʊ]\S* w|(w|ʷ) [uʊ]",  # a glide beside its own vowel
            r"[iɪ]\S* [iɪ]|[uʊ]\S* [uʊ]|[eɛ]\S* [eɛ]|[oɔ]\S* [oɔ]|[aɑɐæ]\S* [aɑɐæ]|[əɐʌɤɯɨ]\S* [əɐʌɤɯɨ]",
            r"[ptkqbdɡʃ] [hɦʔ]|[td] [szʃʒʂʐɕʑɬ]",  # as aspirates, ejectives and affricates
            r"[mnŋɲ] [nɳɲŋ]|[sʃz] [szʃʒʂʐɕʑ]|[xχh] [xχhħɦɣʁ]|[rɾ] [rɾɽ]|[lɬ] [lɭʎɬ]|[nl] j",
            r"[ptkqbdɡʔ] [ʔɓɗ]|[td] [tdʈɖc]|[pb] [pb]|[kqɡ] [kqɡ]",  # one closure
        ]
    )
)
"""Sequences in which a listener could not count the phones. A space parts the phones."""


def make_word(accent: Accent, rng: Generator) -> Word:
    syllables = rng.choice(list(_SYLLABLE_SHARES), p=list(_SYLLABLE_SHARES.values()))
    word: Word = []
    for position in range(1, syllables + 1):
        while True:
            longer = word + _syllable(accent, word, position == syllables, rng)
            if not _UNCLEAR.search(" ".join(phone.ipa for phone in longer)):
                break
        word = longer
    return word


def is_vowel(phone: Phone) -> bool:
    return phone.ipa[0] in VOWELS


def draw[T: (Phone, Accent)](choices: Sequence[T], rng: Generator) -> T:
    remaining = rng.uniform(0, sum(choice.weight for choice in choices))
    for choice in choices:
        remaining -= choice.weight
        if remaining < 0:
            break
    return choice


def _syllable(accent: Accent, earlier: Word, is_last: bool, rng: Generator) -> Word:
    vowel = draw(accent.vowels, rng)
    rhyme = [vowel.long() if rng.random() < _LONG_VOWEL else vowel]
    if rng.random() < (_FINAL_CODA if is_last else _MEDIAL_CODA):
        rhyme.append(draw(_within(accent, CODAS), rng))
    return _onset(accent, earlier, rng) + rhyme


def _onset(accent: Accent, earlier: Word, rng: Generator) -> Word:
    follows_vowel = bool(earlier) and is_vowel(earlier[-1])
    if (follows_vowel or not earlier) and rng.random() < _NO_ONSET:
        return []
    if follows_vowel and rng.random() < _GEMINATE:
        return [draw(_within(accent, GEMINATES), rng)]
    consonant = draw(_within(accent, ONSETS) + accent.onsets, rng)
    if not earlier and consonant.ipa[0] in NASALS and rng.random() < _NASAL_BEFORE_STOP:
        return [NASALS[consonant.ipa[0]], consonant]
    if consonant.ipa in _BEFORE_GLIDES and rng.random() < _GLIDE:
        return [consonant, draw(GLIDES, rng)]
    return [consonant]


def _within(accent: Accent, phones: list[Phone]) -> list[Phone]:
    return [phone for phone in phones if phone.ipa[0] not in accent.lacks]
