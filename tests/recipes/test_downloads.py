"""Downloads from a server that is busy, or breaks connections."""

import numpy as np
import pytest
from commands import ZIPA, call
from local_hub import serving
from miniatures import put, tarred
from outside import ROOT

ARCHIVE = ROOT / "local/download_archive.sh"


def noise(size):
    return np.random.default_rng(0).bytes(size)


@pytest.mark.parametrize("resumes", [True, False])
def test_an_archive_arrives_whole(resumes, tmp_path):
    put(tmp_path / "hub/a.tar.gz", tarred(put(tmp_path / "source/a.bin", noise(100_000)).parent))
    with serving(tmp_path / "hub") as hub:
        hub.faults, hub.resumes = [429, "hang up", "cut short", 503], resumes
        call(ARCHIVE, f"{hub.env['GITHUB_URL']}/a.tar.gz", tmp_path / "out", env=hub.env)
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [noise(100_000)]
    assert not hub.faults and bool(hub.resumed_at) == resumes


def test_a_dataset_arrives_whole(tmp_path):
    size = 22 * 2**20  # the client writes 10 MiB at a time
    put(tmp_path / "hub/me/set/a.tar", noise(size))
    with serving(tmp_path / "hub") as hub:
        hub.faults = [500, 429, "hang up", "cut short"]
        call(*ZIPA, "download", "me/set", "--out", tmp_path / "out", env=hub.env)
    assert (tmp_path / "out/a.tar").read_bytes() == noise(size) and hub.resumed_at and not hub.faults


def test_a_refusal_is_not_tried_again(tmp_path):
    put(tmp_path / "hub/me/set/a.tar", "whole")
    with serving(tmp_path / "hub") as hub:
        hub.faults = [403, 403]
        call(*ZIPA, "download", "me/set", "--out", tmp_path / "set", env=hub.env, expected=2)
        call(ARCHIVE, f"{hub.env['GITHUB_URL']}/me/set/a.tar", tmp_path / "out", env=hub.env, expected=2)
    assert len(hub.fetched) == 2 and not list(tmp_path.glob("*out*"))
