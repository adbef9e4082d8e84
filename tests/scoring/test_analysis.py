import json

import numpy as np
import pytest
from miniatures import put

from zipa.scoring.analysis import paired_bootstrap


def decode(folder, *hypotheses):
    put(folder / "ref.tsv", "<i>\tpat\nb\tpin\nc\tkʰa\n")
    put(
        folder / "hyp.tsv",
        "".join(f"{name}\t{text}\n" for name, text in zip(("<i>", "b", "c"), hypotheses, strict=True)),
    )
    return put(folder / "languages.tsv", "<i>\teng\nb\tdeu\nc\tfin\n").parent


def test_errors_by_group_feature_and_utterance(zipa_cli, tmp_path):
    groups = put(tmp_path / "speakers.csv", "Speakers\nID;Accent\n<i>;north\nb;south\n")
    other = decode(tmp_path / "other", "pat", "pin", "kʰa")
    status, out, _ = zipa_cli(
        "analyse", decode(tmp_path / "one", "bat", "pin", "k"), "--groups", groups, "--against", other
    )
    found = json.loads((tmp_path / "one/analysis/analysis.json").read_text())
    assert status == 0 and "north" in out
    assert {row["family"]: row["PER %"] for row in found["by family"]} == {
        "Uralic": 100,
        "Indo-European": pytest.approx(100 / 6),
    }
    assert [row["accent"] for row in found["by accent"]] == ["not listed", "north", "south"]
    assert {row["feature"] for row in found["by feature"] if row["errors"]} >= {"voi"}
    assert [row["id"] for row in found["worst"]] == ["c", "<i>"] and found["worst"][1]["hyp"] == "b a t"
    assert found["comparison"][0]["difference"] == 37.5 and {"ref": "p", "hyp": "b", "count": 1} in found["confusions"]
    page = (tmp_path / "one/analysis/analysis.html").read_text()
    assert "&lt;i&gt;" in page and "<i>" not in page and (tmp_path / "one/analysis/by-accent.tsv").exists()


def test_the_bootstrap_is_paired():
    errors = np.random.default_rng(0).integers(0, 50, 400)
    one = np.column_stack([np.full(400, 100), errors, errors])
    slightly_worse = one + np.outer(np.arange(400) % 2, [0, 1, 0])
    per, pfer = paired_bootstrap(slightly_worse, one)
    assert (per["95% from"], per["to"]) == pytest.approx((0.45, 0.55), abs=0.01) and pfer["95% from"] == pfer["to"] == 0
