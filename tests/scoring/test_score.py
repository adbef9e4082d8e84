import json
import string
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from panphon.distance import Distance
from rapidfuzz.distance import Levenshtein

from zipa.formats.transcripts import read_table
from zipa.ipa.normalise import Style, normalise, segment
from zipa.scoring.protocols import normalised_phones
from zipa.scoring.score import Comparison

PANPHON = Distance()
KNOWN = st.sampled_from([ipa for ipa, _ in PANPHON.fm.segments])
AWKWARD = st.sampled_from([*"gɡ ɚɝçã.-ˈ:ʰʷː˥¹⁵tʃaX\u0361\u0303\u0329ⁿˀ"])
TEXTS = st.lists(KNOWN | AWKWARD, max_size=10).map("".join)
PAIRS = st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=3)


def compare(pairs, protocol="default"):
    return Comparison(*({str(i): pair[side] for i, pair in enumerate(pairs)} for side in (0, 1)), protocol)


def as_zipa_scores(text):
    return text.replace("g", "ɡ").replace("\u0361", "")


def mean(values):
    return sum(values) / len(values)


@given(PAIRS)
def test_the_zipa_protocol_equals_panphon(pairs):
    distances = [PANPHON.feature_edit_distance(*(as_zipa_scores(text) for text in pair)) for pair in pairs]
    assert compare(pairs, "zipa").scores()["fed"] == pytest.approx(mean(distances))


@given(PAIRS)
def test_the_prism_protocol_equals_panphon(pairs):
    def clean(text):
        kept = "".join(character for character in text if character not in " " + string.punctuation)
        return unicodedata.normalize("NFD", kept).replace("g", "ɡ")

    cleaned = [(clean(ref), clean(hyp)) for ref, hyp in pairs]
    phones = [[PANPHON.fm.ipa_segs(text) for text in pair] for pair in cleaned]
    count = sum(len(ref) for ref, _ in phones)
    scores = compare(pairs, "prism").scores()
    assert scores["phones"] == count
    assert scores["hamming_fed"] == pytest.approx(mean([PANPHON.hamming_feature_edit_distance(*p) for p in cleaned]))
    if count:
        assert scores["pfer"] == pytest.approx(100 * sum(PANPHON.feature_edit_distance(*p) for p in cleaned) / count)
        assert scores["per"] == pytest.approx(100 * sum(Levenshtein.distance(*p) for p in phones) / count)


@given(TEXTS)
def test_the_default_protocol_scores_the_normaliser_s_phones(text):
    phones = normalised_phones([text := text.replace(" ", "")])
    assert [phones.names[i] for i in phones.ids] == segment(normalise(text, Style(stacked_diacritics=True)).text)


def test_errors_are_counted_over_whole_phones_and_by_language():
    scores = compare([("kʰat", "kat"), ("pis", "pisa"), ("mun", "un")]).scores({"0": "x", "1": "x", "2": "y"})
    assert [scores[name] for name in ("phones", "substitutions", "insertions", "deletions")] == [9, 1, 1, 1]
    assert scores["languages"]["x"]["per"] == pytest.approx(100 / 3)
    assert scores["confusions"] == [{"ref": "kʰ", "hyp": "k", "count": 1}]


def test_equivalent_spellings_cost_nothing_and_no_symbol_is_dropped():
    assert compare([("ˈga: ʧɚ", "ɡaːtʃə˞")]).scores()["pfer"] == 0
    scores = compare([("a%", "a")]).scores()
    assert (scores["per"], scores["pfer"], list(scores["unknown_symbols"])) == (50, 50, ["U+0025 '%'"])


def test_missing_and_duplicate_ids_are_named(zipa_cli, tmp_path):
    ref, hyp = tmp_path / "ref", tmp_path / "hyp"
    ref.write_text("one pat\ntwo at\n")
    hyp.write_text("one bat\nthree a\n")
    status, out, err = zipa_cli("score", ref, hyp, "--json")
    assert (status, json.loads(out)["deletions"]) == (1, 2)
    assert "two" in err and "three" in err
    hyp.write_text("one bat\none pat\n")
    assert zipa_cli("score", ref, hyp) == (2, "", f"zipa: {hyp}: duplicate ids: one\n")


@pytest.mark.parametrize(
    "saved",
    [
        "u1\tpʰa t\nu2\t\n".encode(),
        "Field notes\n```\nu1\tpʰa t\nu2\n```\n".encode(),
        "u1  pʰa t\r\n\r\nu2\r\n".encode("utf-8-sig"),
        "Field notes;\nID;IPA\nu1;pʰa t\n;\nu2;\n".encode("utf-16"),
        'language,ipa,id\nx,"pʰa t",u1\nx,,u2\n'.encode(),
    ],
)
def test_tables_are_read_as_people_save_them(saved, tmp_path):
    (tmp_path / "table").write_bytes(saved)
    assert read_table(tmp_path / "table") == {"u1": "pʰa t", "u2": ""}


@given(st.lists(st.sampled_from("ptksnai"), min_size=14, max_size=30).map("".join), st.integers(0, 14), TEXTS)
def test_the_distance_is_exact_where_the_best_alignment_strays_far_from_the_diagonal(text, shift, extra):
    pair = "ǃ" * shift + text, text + extra + "u" * shift
    expected = PANPHON.feature_edit_distance(*(as_zipa_scores(side) for side in pair))
    assert compare([pair, pair[::-1]], "zipa").feature_distances == pytest.approx([expected] * 2)
