"""Made-up words spoken by espeak-ng."""

import json
import shutil
from itertools import islice, pairwise

import numpy as np
import pytest

from zipa.corpora.sources.synthetic.cuts import synthesise
from zipa.corpora.sources.synthetic.inventory import ACCENTS, CODAS, GEMINATES, ONSETS
from zipa.corpora.sources.synthetic.render import as_text, edited, sounds_of
from zipa.corpora.sources.synthetic.signals import RATE, filtered, rms, samples_in
from zipa.corpora.sources.synthetic.speech import Request, Segment, speak
from zipa.corpora.sources.synthetic.words import is_vowel, make_word
from zipa.errors import ZipaError
from zipa.ipa.normalise import Style, as_label

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
GEORGIAN = next(accent for accent in ACCENTS if accent.voice == "ka")
A = GEORGIAN.vowels[0]
ONSET = {phone.ipa: phone for phone in ONSETS + GEMINATES}


def spoken(*words):
    """The waveforms of words that are said alike but for their phones."""
    requests = [Request(as_text(word, np.random.default_rng(0)), speed=150) for word in words]
    said = zip(words, speak(GEORGIAN.voice, requests), strict=True)
    return [edited(word, sounds_of(word, segments), np.random.default_rng(0)) for word, segments in said]


def test_every_phone_is_ipa_as_labels_store_it():
    own = [phone for accent in ACCENTS for phone in accent.onsets + accent.vowels]
    for phone in ONSETS + GEMINATES + CODAS + own + [phone.long() for phone in own if is_vowel(phone)]:
        label = as_label(phone.ipa, Style(ties=True))
        assert (label.text, label.changes) == (phone.ipa, {})


def test_words_have_one_to_four_syllables_and_no_doubled_phone():
    rng = np.random.default_rng(0)
    words = [make_word(accent, rng) for accent in ACCENTS for _ in range(40)]
    assert {sum(map(is_vowel, word)) for word in words} == {1, 2, 3, 4}
    assert not [word for word in words for one, other in pairwise(word) if one.ipa == other.ipa]


def test_a_word_that_espeak_changes_is_left_out():
    word, sound = [ONSET["s"], A], np.ones(samples_in(0.1))
    assert sounds_of(word, [Segment("s", sound), Segment("a", sound)])
    assert not sounds_of(word, [Segment("z", sound), Segment("a", sound)])
    assert not sounds_of(word, [Segment("s", 0 * sound), Segment("a", sound)])
    assert not sounds_of([ONSET["s"], A.long()], [Segment("s", sound), Segment("a", sound)])


@needs_espeak
@pytest.mark.parametrize("accent", ACCENTS, ids=lambda accent: accent.voice)
def test_each_accent_says_its_own_phones(accent):
    words = [[ONSET["p"], vowel] for vowel in accent.vowels] + [[onset, accent.vowels[0]] for onset in accent.onsets]
    requests = [Request(as_text(word, np.random.default_rng(0))) for word in words]
    said = [[segment.phoneme for segment in segments] for segments in speak(accent.voice, requests)]
    assert said == [[name for phone in word for name in phone.phonemes] for word in words]


@needs_espeak
def test_aspiration_and_ejection_delay_the_voice():
    def voice_onset_seconds(waveform):
        low = np.abs(filtered(waveform, high_hz=300))[samples_in(0.015) :]
        return 0.015 + np.argmax(low > 0.4 * low.max()) / RATE

    plain, aspirated, ejective = map(voice_onset_seconds, spoken(*([ONSET[ipa], A] for ipa in ("t", "tʰ", "tʼ"))))
    assert plain < 0.05 and min(aspirated, ejective) > plain + 0.03


@needs_espeak
def test_only_a_glottal_stop_starts_or_ends_a_word_abruptly():
    coda = next(phone for phone in CODAS if phone.ipa == "ʔ")
    plain, glottal = spoken([A], [ONSET["ʔ"], A, coda])
    edge = samples_in(0.005)
    assert rms(glottal[:edge]) > 4 * rms(plain[:edge])
    assert rms(plain[-edge:]) < 0.05 * rms(plain)


@needs_espeak
def test_a_seed_decides_the_cuts():
    first, again, other = (list(islice(synthesise(seed), 5)) for seed in (1, 1, 2))
    assert [(cut.ipa, cut.waveform.tobytes()) for cut in first] == [(cut.ipa, cut.waveform.tobytes()) for cut in again]
    assert [cut.ipa for cut in first] != [cut.ipa for cut in other]


@needs_espeak
def test_an_unknown_voice_is_named():
    with pytest.raises(ZipaError, match="nonesuch"):
        speak("nonesuch", [Request("[[a]]")])


@needs_espeak
def test_the_two_commands_give_training_data_with_its_credit(zipa_cli, tmp_path):
    words, out = tmp_path / "words", tmp_path / "out"
    assert zipa_cli("synthesise", "--out", words, "--minutes", 0.1)[0] == 0
    assert zipa_cli("prepare", "synthetic", words, "--out", out, "--keep-ties", "--jobs", 1)[0] == 0
    total = json.loads((out / "report.json").read_text())["total"]
    assert 6 <= total["kept_seconds"] < 12 and not total["dropped"] and not total["rewritten"]
    assert [path.name for path in out.glob("[a-z]*/")] == ["train"]
    assert "eSpeak NG" in (out / "corpus.json").read_text()


def test_without_espeak_one_line_says_so(zipa_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    status, _, err = zipa_cli("synthesise", "--out", tmp_path / "words")
    assert status == 2 and "espeak-ng is not installed" in err and err.count("\n") == 1
