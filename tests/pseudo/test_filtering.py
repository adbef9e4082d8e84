import itertools
import json

import numpy as np
import pytest
from panphon.distance import Distance

from zipa.data.index import CutIndex
from zipa.data.shar import shard_paths, write_manifest
from zipa.errors import ZipaError
from zipa.pseudo.filtering import Rule, filter_labels
from zipa.pseudo.store import Run, StoredShard, Teacher, write_run
from zipa.search.consensus import vote

PAPER = Rule(per_phone=False, per_language=False, label_from=1)


def stored(folder, rows, per_shard=7):
    """`rows` has, by id, a language and each teacher's hypothesis."""
    teachers = [Teacher(f"t{i}", f"k{i}", []) for i in range(len(next(iter(rows.values()))) - 1)]
    names = list(rows)
    groups = {f"s{start}": names[start : start + per_shard] for start in range(0, len(names), per_shard)}
    for key, group in groups.items():
        (folder / key).mkdir()
        cuts = [{"id": name, "duration": 2.0, "supervisions": [{"language": rows[name][0]}]} for name in group]
        write_manifest(shard_paths(folder / key, 0)[0], cuts)
        for number, teacher in enumerate(teachers, start=1):
            StoredShard(folder / key).add(teacher, {name: rows[name][number] for name in group})
    write_run(folder, Run(teachers, [], ".", list(groups)))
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


def test_a_threshold_for_each_language_spares_a_hard_one(tmp_path):
    rows = {f"easy{i}": ("eng", "pata", "pata") for i in range(20)} | {
        f"hard{i}": ("ktz", "ǃa", "ka" * i) for i in (1, 2, 3)
    }
    assert len(kept(stored(tmp_path, rows), Rule())) == 20
    assert {"hard1", "hard2"} == {name for name in kept(tmp_path, Rule(per_language=True)) if name.startswith("hard")}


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
    assert vote(heard) == voted


def test_an_unfinished_run_is_not_filtered(tmp_path):
    (stored(tmp_path, {"a": ("eng", "pa", "pa")}) / "s0/k1.json.gz").unlink()
    with pytest.raises(ZipaError, match="1 of 1 shards"):
        filter_labels(tmp_path, Rule(), 1)
