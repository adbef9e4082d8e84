import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zipa.errors import LabelError
from zipa.ipa import symbols
from zipa.ipa.normalise import FULL, PLAIN, Style, as_label, normalise, segment

AWKWARD = "gɡ:'’ʧʦɚɝɫçcéãǖаеӕε \t\u0327\u030a\u035c\u200b¹?%ʰ"
IPA_LIKE = st.text(st.sampled_from(AWKWARD) | st.sampled_from(symbols.MARKS + symbols.STRESS + "ptkai."), max_size=12)
STYLES = st.builds(Style, st.booleans(), st.booleans(), st.booleans())


@pytest.mark.parametrize(
    ("typed", "normal", "rule"),
    [
        ("ga", "ɡa", "look-alike"),
        ("a:", "aː", "look-alike"),
        ("\u0441\u0430", "ca", "look-alike"),
        ("k'a", "kʼa", "look-alike"),
        ("c\u0327", "ç", "look-alike"),
        ("ʧ", "tʃ", "ligature"),
        ("t͡s", "ts", "tie bar"),
        ("ɚ", "ə˞", "rhotic vowel"),
        ("ɫ", "l̴", "velarised l"),
        ("kʰʷ", "kʷʰ", "mark order"),
        ("ˈaˌb", "ab", "stress"),
        ("ma˥˩", "ma", "tone"),
        ("má", "ma", "tone"),
        ("\u00e3", "a\u0303", "precomposed letter"),
        ("t̪ʲʷʰ", "t̪", "stacked diacritics"),
    ],
)
def test_each_rule_is_applied_and_counted(typed, normal, rule):
    result = normalise(f"{typed} {typed}")
    assert result.text == f"{normal} {normal}"
    assert result.changes[rule] >= 2
    assert not result.foreign


@given(IPA_LIKE | st.text(max_size=12), STYLES)
def test_normalising_twice_changes_nothing(text, style):
    once = normalise(text, style)
    twice = normalise(once.text, style)
    assert (twice.text, twice.foreign) == (once.text, once.foreign)
    assert not twice.changes


@given(IPA_LIKE, STYLES)
def test_no_change_goes_uncounted(text, style):
    result = normalise(text, style)
    assert result.changes or result.text.split() == text.split()


@given(st.text(st.sampled_from("ãéçöḁaptkʰː"), max_size=8))
def test_composed_and_decomposed_text_agree(text):
    assert normalise(unicodedata.normalize("NFD", text), FULL).text == normalise(text, FULL).text


@given(IPA_LIKE)
def test_segmenting_loses_nothing(text):
    normal = normalise(text, FULL).text
    assert "".join(segment(normal)) == normal.replace(" ", "")


def test_phones_are_whole():
    assert segment(normalise("ʧʰãː n̩", FULL).text) == ["t͡ʃʰ", "a\u0303ː", "n̩"]


def test_what_is_not_ipa_stays_and_is_named_by_code_point():
    assert normalise("a%Bж").text == "a%Bж"
    with pytest.raises(LabelError, match=r"U\+0025.*U\+0042.*U\+0436"):
        as_label("a%Bж", PLAIN)
