import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from panphon.distance import Distance

from zipa.data.cuts import Cut
from zipa.data.index import CutIndex
from zipa.data.pointers import Excerpt, Layout, Pointer
from zipa.errors import ZipaError
from zipa.files import Place
from zipa.outputs import Output
from zipa.pseudo.filtering import COMMAND, Rule, filter_labels
from zipa.pseudo.hypotheses import Hypothesis, Listing, Run, ShardEntry, StoredShard, Teacher, write_run
from zipa.report import Report
from zipa.search.consensus import vote

PAPER = Rule(per_phone=False, per_language=False, label_from=1)


def sure(text, *percentages):
    return Hypothesis(text, bytes(round(2.55 * percentage) for percentage in percentages))


def stored(folder, rows, per_shard=7):
    """`rows` has, by id, a language and each teacher's hypothesis."""
    teachers = [Teacher(f"t{i}", f"k{i}", []) for i in range(len(next(iter(rows.values()))) - 1)]
    names = list(rows)
    groups = {f"s{start}": names[start : start + per_shard] for start in range(0, len(names), per_shard)}
    audio = Excerpt(Pointer("away.wav", digest="0"), Layout("away", 16_000, 32_000), 0.0, 2.0)
    for key, group in groups.items():
        shard = StoredShard(folder / key)
        shard.write_listing(Listing([Cut(name, audio, language=rows[name][0]) for name in group], group, Report()))
        for number, teacher in enumerate(teachers, start=1):
            heard = {name: rows[name][number] for name in group}
            shard.add(teacher, {name: Hypothesis(x) if isinstance(x, str) else x for name, x in heard.items()})
    here = Place.of(folder, folder)
    write_run(Output(folder, COMMAND), Run(teachers, [], here, [ShardEntry(key, here, "") for key in groups]))
    return folder


def kept(folder, rule, jobs=1):
    filter_labels(folder, rule, jobs)
    index = CutIndex(folder / "train")
    return {index.id(row): index.label(row) for row in range(len(index))}


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_paper_s_rule_is_an_exact_percentile_of_panphon_s_distance(jobs, tmp_path):
    random, panphon = np.random.default_rng(0), Distance()
    phones = ["p", "tʰ", "a", "i", "n", "ɡ"]
    rows = {
        f"u{i}": ("eng", *("".join(random.choice(phones, random.integers(1, 9))) for _ in range(4))) for i in range(60)
    }
    distances = {
        name: np.mean([panphon.feature_edit_distance(*pair) for pair in itertools.combinations(row[1:], 2)])
        for name, row in rows.items()
    }
    threshold = np.percentile(list(distances.values()), 80)
    assert kept(stored(tmp_path, rows), PAPER, jobs) == {n: rows[n][1] for n, d in distances.items() if d <= threshold}
    assert json.loads((tmp_path / "report.json").read_text())["thresholds"] == {"eng": pytest.approx(threshold)}


def test_dividing_by_length_spares_long_utterances(tmp_path):
    rows = {"long": ("eng", "pata" * 20 + "kiki", "pata" * 20), "short": ("eng", "pa", "p")}
    assert list(kept(stored(tmp_path, rows), PAPER)) == ["short"] and list(kept(tmp_path, Rule())) == ["long"]


def test_by_default_no_language_is_dropped_whole(tmp_path):
    rows = {f"easy{i}": ("eng", "pata", "pata") for i in range(20)} | {
        f"hard{i}": ("ktz", "ǃa", "ka" * i) for i in (1, 2, 3)
    }
    assert len(kept(stored(tmp_path, rows), Rule(per_language=False))) == 20
    assert {"hard1", "hard2"} == {name for name in kept(tmp_path, Rule()) if name.startswith("hard")}


def test_agreeing_on_nothing_is_no_evidence(tmp_path):
    rows = {f"silence{i}": ("eng", "", "", "") for i in range(30)}
    rows |= {
        "near": ("eng", "pata", "bata", "pata"),
        "far": ("eng", "pata", "pa", "ta"),
        "lone": ("eng", "paa", "", ""),
    }
    for rule in (Rule(keep=50), Rule(50, per_phone=False, label_from=1)):
        assert set(kept(stored(tmp_path, rows) if rule.per_phone else tmp_path, rule)) == {"near", "far"}
    assert json.loads((tmp_path / "report.json").read_text())["total"]["dropped"]["no speech heard"] == 30


@pytest.mark.parametrize(
    ("heard", "voted"),
    [
        (["xbcde", "abxde", "abcdx"], "abcde"),
        (["bcdef", "abcdxef", "abcde", "abcdef"], "abcdef"),
        (["abcdeg", "xbcdefg", "abcxdefg"], "abcdefg"),
        (["one", "two"], "one"),
        (["", "", "noise"], ""),
    ],
)
def test_voting(heard, voted):
    assert vote(heard, [[0.5] * len(text) for text in heard]) == voted


def test_two_teachers_vote_by_confidence_in_either_order(tmp_path):
    first, second = sure("patʰaki", 90, 90, 40, 90, 30, 90), sure("batanis", 60, 90, 80, 90, 70, 90, 20)
    third, fourth = sure("muna", 90, 90, 95, 90), sure("mua", 90, 90, 90)
    rows = {"a": ("eng", first, second), "b": ("eng", second, first)}
    rows |= {"c": ("eng", third, fourth), "d": ("eng", fourth, third)}
    assert kept(stored(tmp_path, rows), Rule(keep=100)) == {"a": "patani", "b": "patani", "c": "muna", "d": "muna"}


def test_a_tie_of_two_against_two_goes_by_each_teacher_s_own_phone():
    heard = ["abcd", "abcd", "xxabed", "bed"]
    confidences = [[0.9, 0.9, 0.6, 0.9], [0.9, 0.9, 0.6, 0.9], [0.1, 0.1, 0.9, 0.1, 0.7, 0.1], [0.1, 0.7, 0.1]]
    assert vote(heard, confidences) == "abed"
    confidences[1][2] = 0.9
    assert vote(heard, confidences) == "abcd"


def test_one_teacher_s_labels_are_ranked_by_its_confidence(tmp_path):
    rows = {f"u{percentage}": ("eng", sure("pa", 99, percentage)) for percentage in (70, 20, 90, 60, 80)}
    assert set(kept(stored(tmp_path, rows), Rule())) == {"u60", "u70", "u80", "u90"}
    assert set(kept(tmp_path, Rule(keep=30))) == {"u80", "u90"}
    assert json.loads((tmp_path / "report.json").read_text())["total"]["dropped"] == {"teacher unsure": 3}


def test_an_unfinished_run_is_not_filtered(tmp_path):
    (stored(tmp_path, {"a": ("eng", "pa", "pa")}) / "s0/k1.json.gz").unlink()
    with pytest.raises(ZipaError, match="1 of 1 shards"):
        filter_labels(tmp_path, Rule(), 1)


def test_a_language_that_only_one_of_two_teachers_hears_is_kept(tmp_path):
    rows = {"easy": ("eng", "pa", "pa"), "hard": ("ktz", sure(""), sure("ǃa", 30, 40))}
    assert kept(stored(tmp_path, rows), Rule()) == {"easy": "pa", "hard": "ǃa"}


def test_the_paper_s_options_still_mean_one_threshold(zipa_cli, tmp_path):
    stored(tmp_path, {"a": ("eng", "pa", "pa")})
    for options, per_language in (([], True), (["--total", "--label-from", 1], False)):
        assert zipa_cli("filter", tmp_path, *options)[0] == 0
        assert json.loads((tmp_path / "report.json").read_text())["rule"]["per_language"] == per_language


def test_the_paper_s_limits_on_labels_are_applied_on_request(tmp_path):
    lengths = {"few": 4, "enough": 5, "dense": 85, "too dense": 86}  # each cut has 100 frames
    stored(tmp_path, {name: ("eng", *[("pa" * 50)[:length]] * 2) for name, length in lengths.items()})
    assert set(kept(tmp_path, PAPER)) == set(lengths)
    assert set(kept(tmp_path, replace(PAPER, paper_filters=True))) == {"enough", "dense"}
    dropped = json.loads((tmp_path / "report.json").read_text())["total"]["dropped"]
    assert dropped == {"not 5 to 512 tokens long": 1, "tokens on over 85% of frames": 1}
