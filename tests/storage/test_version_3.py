"""Runs of release 0.5.0, which its own code makes afresh."""

import sys

import yaml
from commands import call
from outside import ROOT
from releases import unpack
from synthetic import MICRO, write_corpus


def test_a_run_goes_on_without_the_effects_that_its_recipe_has_gained(ok, tmp_path):
    code, file = unpack("0.5.0", tmp_path / "release"), "egs/mini/conf/cr-ctc.yaml"
    write_corpus(tmp_path / "data", train=8)
    line = "train --data data --device cpu fast_path=false --exp-dir"
    old = *line.split(), "old", "--config", code / file, *MICRO, "max_steps=2"
    call(sys.executable, "-m", "zipa", *old, cwd=tmp_path, env={"PYTHONPATH": str(code)})

    assert "already trained" in ok(f"{line} old max_steps=2 --config {ROOT / file}")
    for steps in (3, 4):
        assert f"resuming from step {steps - 1}" in ok(f"{line} old max_steps={steps} --config {ROOT / file}")
    ok(f"{line} new max_steps=1 --config {ROOT / file}")
    old_settings, new_settings = (yaml.safe_load((tmp_path / f"{x}/config.yaml").read_text()) for x in ("old", "new"))
    assert old_settings["augment"]["telephone"] == 0 < new_settings["augment"]["telephone"]
