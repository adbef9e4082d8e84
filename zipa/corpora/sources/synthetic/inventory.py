"""The phones, how espeak-ng is made to say each, and how often each is drawn.

The weights are estimates of how common each is in the world, raised for those that European languages lack.
A vowel's IPA follows its measured formants, where they disagree with espeak-ng's own name for it.
"""

from typing import NamedTuple

from zipa.corpora.sources.synthetic import edits
from zipa.corpora.sources.synthetic.edits import Edit

LONG = ":"
"""espeak-ng's mark of length."""


class Phone(NamedTuple):
    ipa: str
    phonemes: tuple[str, ...]
    """In espeak-ng's names."""
    weight: float
    edits: tuple[Edit, ...] = ()
    glide: str | None = None
    """A phoneme that is spoken after it, and cut down to the movement into the vowel."""

    def long(self) -> "Phone":
        return self._replace(ipa=self.ipa + "ː", phonemes=(*self.phonemes, LONG))


class Accent(NamedTuple):
    """One of espeak-ng's phoneme tables, with what it has beyond `ONSETS` and `CODAS`."""

    voice: str
    weight: float
    vowels: list[Phone]
    onsets: list[Phone]
    lacks: str = ""
    """The IPA letters of shared consonants that it says as something else."""


def _phones(entries: str, *changes: Edit, mark: str = "", glide: str | None = None) -> list[Phone]:
    """Each entry is the IPA, espeak-ng's phonemes and the weight. Commas part the entries."""
    rows = (entry.split() for entry in entries.split(","))
    return [Phone(ipa + mark, tuple(phonemes), float(weight), changes, glide) for ipa, *phonemes, weight in rows]


ONSETS = [
    *_phones("p p 30, t t 48, k k 52, q q 12", edits.unaspirated),
    *_phones("p p 15, t t 18, k k 20, q q 3", edits.unaspirated, edits.aspirated, mark="ʰ"),
    *_phones("p p 4, t t 7, k k 9, q q 4", edits.unaspirated, edits.ejective, mark="ʼ"),
    *_phones("k k 7, q q 1", edits.unaspirated, mark="ʷ", glide="w"),
    *_phones("p p 1, t t 2, k k 2", edits.unaspirated, mark="ʲ", glide="j"),
    *_phones("b b 26, d d 24, ɡ g 20, d͡ʒ dZ 12, d͡ʑ dZ; 4", edits.prevoiced),
    *_phones("b b 3, d d 3, ɡ g 3, d͡ʒ dZ 2", edits.prevoiced, edits.breathy, mark="ʱ"),
    *_phones("ɡ g 3", edits.prevoiced, mark="ʷ", glide="w"),
    *_phones("b b 1, d d 1", edits.prevoiced, mark="ʲ", glide="j"),
    *_phones("ɓ b 6, ɗ d 6", edits.implosive),
    *_phones("t͡ʃ tS 15, t͡ɕ tS; 7"),
    *_phones("t͡ʃ tS 6, t͡ɕ tS; 4", edits.aspirated, mark="ʰ"),
    *_phones("t͡ʃ tS 4, s s 1", edits.ejective, mark="ʼ"),
    *_phones("ʔ ? 45", edits.glottal_onset),
    *_phones("h h 32", edits.voiceless_glottal),
    *_phones("ɦ h 8", edits.voiced_glottal),
    *_phones("ɸ f 4", edits.bilabial),
    *_phones("f f 14, θ T 4, s s 36, ʃ S 16, ʂ s. 5, ɕ S; 7, ç C 2, x x 12, χ X 7, ɬ l# 7"),
    *_phones('β B 5, v v 9, ð D 4, z z 12, ʒ Z 5, ʐ z. 3, ʑ Z; 3, ɣ Q 8, ʁ Q" 5'),
    *_phones("x x 2, χ X 1, s s 1, ŋ N 1", mark="ʷ", glide="w"),
    *_phones("s s 1, m m 1, n n 1, l l 1", mark="ʲ", glide="j"),
    *_phones("m m 44, n n 42, ɳ n. 3, ɲ n^ 16, ŋ N 20"),
    *_phones("l l 36, ɭ l. 3, ʎ l^ 3, r R2 12, r R 8, ɾ * 18, j j 28, w w 28"),
]
GEMINATES = [
    *_phones("pː p : 2, tː t : 4, kː k : 4", edits.unaspirated),
    *_phones("sː s s 3, ʃː S S 1, mː m m 3, nː n n 3, lː l l 3"),
]
CODAS = [
    *_phones("p p 12, t t 17, k k 20", edits.maybe_unreleased),
    *_phones("ʔ ? 36", edits.glottal_coda),
    *_phones("m m 26, n n 34, ŋ N 36, ɲ n^ 5, l l 13, r R2 10, ɾ * 4, j j 12, w w 10"),
    *_phones("q q 4, b b 2, d d 2, ɡ g 2, t͡ʃ tS 3, f f 3, θ T 1, s s 11, ʃ S 4, x x 4, χ X 3, ɬ l# 3, h h 6, z z 2"),
]
GLIDES = _phones("j j 1, w w 1")
"""Between a consonant and its vowel."""
NASALS = {
    stop: nasal
    for stops, nasal in zip(("pb", "td", "kɡ"), _phones("m m m 1, n n n n n 1, ŋ N N 1"), strict=True)
    for stop in stops
}
"""The nasal that can start a word before each stop. Said once, it would be too short to hear."""

_ALVEOLAR_AFFRICATES = [
    *_phones("t͡s ts 30"),
    *_phones("t͡s ts 14", edits.aspirated, mark="ʰ"),
    *_phones("t͡s ts 9", edits.ejective, mark="ʼ"),
]
_VOICED_AFFRICATE = _phones("d͡z dz 20", edits.prevoiced)
_PALATAL_STOP = _phones("c c 10")
_RETROFLEXES = [
    *_phones("ʈ t. 30", edits.unaspirated),
    *_phones("ʈ t. 12", edits.unaspirated, edits.aspirated, mark="ʰ"),
    *_phones("ɖ d. 24", edits.prevoiced),
    *_phones("ɖ d. 6", edits.prevoiced, edits.breathy, mark="ʱ"),
    *_phones("ɽ r. 10"),
]
_PHARYNGEALS = _phones("ħ H 60, ʕ A 50")
_APPROXIMANT_V = _phones("ʋ v 12")

ACCENTS = [
    Accent(
        "hi",
        3,
        _phones(
            "ɐ a 8, e e 6, ɛ E 6, ɪ I 9, o o 6, ɔ O 6, u u 6, ʊ U 7, ə @ 8, "
            "ĩ i~ 5, ẽ e~ 2, ɛ̃ E~ 3, ã a~ 8, ɔ̃ O~ 3, õ o~ 3, ũ u~ 5"
        ),
        _RETROFLEXES + _APPROXIMANT_V,
        lacks="v",
    ),
    Accent(
        "bn",
        2,
        _phones("a a 24, e e 8, i i 14, o o 8, u u 12, ɔ O 7, æ & 6, ã a~ 7, ĩ i~ 4, ũ u~ 4, ẽ e~ 3, õ o~ 3"),
        _RETROFLEXES + _APPROXIMANT_V,
        lacks="v",
    ),
    Accent(
        "pt",
        2,
        _phones("a a 24, e e 8, i i 14, o o 8, u u 12, ɛ E 7, ɔ O 7, ɐ & 4, ĩ i~ 4, ẽ e~ 3, õ o~ 4, ũ u~ 4"),
        _ALVEOLAR_AFFRICATES,
        lacks="x",
    ),
    Accent(
        "fr", 1, _phones("a a 20, e e 8, i i 14, o o 8, u u 12, y y 6, ɛ E 7, ø Y 4, œ W 3, ɑ̃ A~ 6, ɛ̃ E~ 4, õ O~ 4"), []
    ),
    Accent("tr", 1, _phones("a a 24, e e 8, i i 14, o o 8, u u 10, ɯ @ 12, y y 4, ɛ E 5, ɔ O 5, ʊ U 4, æ & 4"), []),
    Accent("ko", 2, _phones("a a 24, e e 9, i i 16, o o 10, u u 12, ʌ @ 9, ɛ E 7, ɯ u- 16"), []),
    Accent(
        "fi",
        1,
        _phones("ɑ a 22, e e 9, i i 16, o o 9, u u 14, æ & 9, ø Y 4, y y 5, ɪ I 6"),
        _PALATAL_STOP + _APPROXIMANT_V,
        lacks="v",
    ),
    Accent(
        "et",
        1.5,
        _phones("ɑ a 22, e e 9, i i 16, o o 9, u u 14, ɤ 8 14, æ & 7, ø Y 3, y y 4"),
        _PALATAL_STOP + _APPROXIMANT_V,
        lacks="v",
    ),
    Accent(
        "ka",
        2,
        _phones("a a 28, ɛ e 12, i i 18, ɔ o 12, u u 14, ə @ 9"),
        _ALVEOLAR_AFFRICATES + _VOICED_AFFRICATE,
        lacks="ɣ",
    ),
    Accent(
        "hy",
        1,
        _phones("ɑ a 28, ɛ e 12, i i 18, o o 12, u u 14, ə @ 12"),
        _ALVEOLAR_AFFRICATES + _VOICED_AFFRICATE,
        lacks="ɣ",
    ),
    Accent(
        "pl",
        2,
        _phones("a a 28, e e 8, i i 16, u u 14, ɛ E 8, ɔ O 10, ɨ y 12"),
        _ALVEOLAR_AFFRICATES + _VOICED_AFFRICATE + _PALATAL_STOP,
    ),
    Accent(
        "id",
        2,
        _phones("a a 28, e e 9, i i 18, o o 9, u u 13, ɛ E 6, ɔ O 6, ʊ U 5, ə @ 9"),
        _ALVEOLAR_AFFRICATES + _PALATAL_STOP,
    ),
    Accent(
        "ro", 1.5, _phones("a a 28, e e 10, i i 16, o o 10, u u 14, ə @ 10, ɨ y 12"), _ALVEOLAR_AFFRICATES, lacks="ʑ"
    ),
    Accent("ar", 1.5, _phones("a a 24, i i 18, u u 16, ɑ a. 8, e e 6, ɔ o 6, ə @ 6"), _PHARYNGEALS, lacks="ʒ"),
]

VARIANTS = (
    "m1 m3 m4 m5 m6 m7 m8 Andy Denis Mario Mike boris grandpa gustave iven3 norbert quincy travis "
    "f1 f1 Andrea Andrea Annie Annie Nguyen aunty belinda belinda grandma shelby steph steph zac "
    "klatt klatt2 klatt4"
).split()
"""espeak-ng's voice variants that do not echo, whisper, clip, imitate a robot or have faint consonants.

Some of the women's are listed twice, because there are few.
"""
