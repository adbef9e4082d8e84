import json
import shutil

import miniatures
import pytest
from commands import ZIPA, call
from lhotse import CutSet
from local_hub import serving
from synthetic import write_split

from zipa.data.index import CutIndex

MLS_TESTS = {f"mls_{name}-test" for name in ("dutch", "french", "german", "italian", "portuguese", "spanish")}


@pytest.fixture
def release(tmp_path):
    return miniatures.ipapack(tmp_path / "release")


def test_the_release_is_filtered_and_used_where_it_lies(release, prepared, tmp_path):
    labels, report = prepared("ipapack", release)
    held_out = {"dev", "librispeech-test-clean", "librispeech-test-other", "aishell-test", "fleurs-test", "fleurs-dev"}
    assert set(labels) == {"train", "doreco"} | held_out | MLS_TESTS
    assert {name.split("-")[0] for name in labels["train"]} == {"ls", "mls", "cv", "55_1.wav"}
    assert (len(labels["train"]), len(labels["dev"]), labels["train"]["cv-0"]) == (11, 4, "ɡaːta ki")
    assert labels["librispeech-test-other"] == {"ls-short": "tʃa?"}
    assert {reason: list(items) for reason, items in report["dropped_items"].items()} == {
        "not 1 to 24 s long": ["cv-brief"],
        "not 5 to 512 tokens long": ["cv-few"],
        "tokens on over 90% of frames": ["cv-dense"],
        "not IPA": ["cv-foreign"],
        "also in a held-out set": ["ls-test-0"],
    }
    assert {"eng", "cmn", "nld", "snd", "kaz", "anal1239"} < set(report["languages"]) and len(report["languages"]) == 11
    assert all(path.is_symlink() for path in (tmp_path / "prepared").rglob("*.tar"))

    index = CutIndex(tmp_path / "prepared/train")
    cuts = CutSet.from_shar(in_dir=tmp_path / "prepared/train")
    assert [cut.load_audio()[0].tolist() for cut in cuts] == [index.audio(row).tolist() for row in range(len(index))]
    assert len(CutIndex(tmp_path / "prepared/doreco").audio(1)) == 19_200


def test_label_fields_and_corrections(release, prepared, tmp_path):
    options = "--label-field", "original", "--corrections", miniatures.corrections(tmp_path / "clean")
    labels, report = prepared("ipapack", release, *options, "--subset", "librispeech", "--subset", "mls")
    assert labels["train"].pop("ls-0") == "ɡuɡuɡu" and list(report["dropped_items"]["flagged in the corrections"]) == [
        "ls-1"
    ]
    assert len(labels["train"]) == 6 and all(label.endswith(" a") for label in labels["train"].values())
    assert " " not in labels["librispeech-test-clean"]["ls-test-0"]


def test_a_correction_that_only_repeats_the_original_or_is_for_malay_is_not_used(prepared, tmp_path):
    fields = {"text": "kataka", "custom": {"original": "kʰa ta ka"}}
    rows = {"same": ("en", "kʰa ta ka"), "malay": ("ms_my", "pitiki"), "mended": ("en", "pitiki")}
    cuts = [(name, miniatures.said("aiuaiuai"), fields | {"language": code}) for name, (code, _) in rows.items()]
    write_split(tmp_path / "release/cv_shar/train", cuts)
    lines = (
        {"id": n, "duration": 1, "supervisions": [{"custom": {"phones_v1_clean": x}}]} for n, (_, x) in rows.items()
    )
    miniatures.put(tmp_path / "clean/cuts.000000.jsonl", "\n".join(map(json.dumps, lines)))
    labels, _ = prepared("ipapack", tmp_path / "release", "--corrections", tmp_path / "clean")
    assert labels["train"] == {"same": "kataka", "malay": "kataka", "mended": "pitiki"}


def test_filtered_shards_replace_the_subsets_training_folders(release, prepared, zipa_cli, tmp_path):
    shutil.copytree(release / "librispeech_shar/train-clean-100", release, dirs_exist_ok=True)
    assert "too small" in zipa_cli("prepare", "ipapack", release, "--out", tmp_path / "out")[2]
    shutil.rmtree(release / "cv_shar")
    labels, _ = prepared("ipapack", release)
    assert len(labels["train"]) == 6 and "doreco" in labels


def test_an_archive_that_was_cut_short(release, prepared):
    archive = release / "librispeech_shar/train-clean-100/recording.000001.tar"
    archive.write_bytes(archive.read_bytes()[:-20_000])
    assert list(prepared("ipapack", release, status=1)[1]["dropped_items"]["unreadable audio"]) == ["ls-5"]


def test_downloading_checks_the_space_and_carries_on(release, tmp_path):
    for number, subset in enumerate(sorted(release.iterdir())):
        shutil.copytree(subset, tmp_path / f"hub/anyspeech/ipapack_plus_{number % 6 + 1}" / subset.name)
    out = tmp_path / "download"
    with serving(tmp_path / "hub") as hub:
        command = *ZIPA, "download", "ipapack", "--out", out, "--subset", "librispeech"
        hub.claimed_size = 10**16
        assert "more free space" in call(*command, env=hub.env, expected=2)[1] and not hub.fetched
        hub.claimed_size, hub.withheld = None, {"recording.000001.tar"}
        assert "carries on" in call(*command, env=hub.env, expected=2)[1]
        hub.withheld = set()
        assert "12 files" in call(*command, env=hub.env)[1]
        mine = miniatures.put(tmp_path / "mine/librispeech_shar/dev-clean/recording.000000.tar", "mine")
        assert "move it away" in call(*command, "--out", tmp_path / "mine", env=hub.env, expected=2)[1]
    assert mine.read_text() == "mine"
    assert len(hub.fetched) == len(set(hub.fetched)) == 12
    for path in (release / "librispeech_shar").rglob("*.*"):
        assert (out / path.relative_to(release)).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("status", [429, 503])
def test_downloading_rides_out_a_busy_hub_and_mends_a_file_that_is_cut_short(status, tmp_path):
    miniatures.put(tmp_path / "hub/me/set/a.tar", "whole")
    with serving(tmp_path / "hub") as hub:
        for _ in range(2):
            hub.hiccups = [status]
            call(*ZIPA, "download", "me/set", "--out", tmp_path / "out", env=hub.env)
            assert (tmp_path / "out/a.tar").read_text() == "whole"
            (tmp_path / "out/a.tar").write_text("wh")


def test_a_split_that_loses_no_cut_stays_ordinary_shar_and_test_audio_is_known_under_another_id(
    release, prepared, tmp_path
):
    test_audio = CutIndex(release / "aishell_shar/test").audio(0)
    write_split(release / "aishell_shar/train", [("renamed", test_audio, {"text": "aiuaiu"})])
    assert "renamed" in prepared("ipapack", release)[1]["dropped_items"]["also in a held-out set"]
    assert (tmp_path / "prepared/dev/recording.000001.tar").is_symlink()
    assert len([cut.load_audio() for cut in CutSet.from_shar(in_dir=tmp_path / "prepared/dev")]) == 4


def test_a_test_folder_that_is_named_directly_stays_a_test(release, prepared, tmp_path):
    assert list(prepared("ipapack", shutil.copytree(release / "aishell_shar/test", tmp_path / "test"))[0]) == ["test"]
