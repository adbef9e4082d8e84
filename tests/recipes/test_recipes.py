"""The shell scripts, through every stage, on miniatures that come from a stand-in for the internet."""

import json
import shutil

import miniatures
import msgspec
import pytest
import torch
from commands import call
from fieldwork import snapshot
from local_hub import serving
from miniatures import put, tarred
from outside import ROOT, shared
from synthetic import MICRO, TINY_BRANCHFORMER, tiny_wav2vec2, tiny_whisper, utterances, write_corpus, write_split

from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models.model import ModelConfig, PhoneModel
from zipa.models.store import open_model, read_weights
from zipa.training.config import load_config

BRIEF = [*MICRO, "max_steps=2", "optimiser.lr=1e-4"]
"""An untrained model writes phones, where a barely trained one would write none."""


@pytest.fixture
def folders(tmp_path):
    return [f"--{name}-dir={tmp_path / 'a b' / name}" for name in ("download", "data", "exp")]


def results(tmp_path):
    return {(row["model"], row["test_set"]): row for row in json.loads((tmp_path / "a b/exp/results.json").read_text())}


def test_mini(folders, tmp_path):
    for voice in miniatures.asterisk(tmp_path / "voices").iterdir():
        put(tmp_path / f"hub/asterisk-core-sounds-{voice.name}-g722-1.6.1.tar.gz", tarred(voice))
    with serving(tmp_path / "hub") as hub:
        call(ROOT / "prepare.sh", *folders, env=hub.env)
    table, messages = call(ROOT / "train.sh", *folders, "--rounds", 2, *BRIEF)
    assert "PER" in table and "label the pool with 3 teachers" in messages
    assert set(results(tmp_path)) == {
        (model, "test") for model in ("cr-ctc", "transducer", "student", "student-round2")
    }

    # Done stages are skipped, also from the recipe's own folder. One whose settings changed is not.
    for command in (["./prepare.sh"], ["./train.sh", "--stop-stage", 8, *BRIEF]):
        lines = call(*command, *folders, cwd=ROOT / "egs/mini")[1].splitlines()
        assert len(lines) > 4 and all("already done" in line for line in lines)
    assert "already done" not in call(ROOT / "train.sh", *folders, "--stop-stage", 1, *BRIEF, "seed=1")[1]
    assert (tmp_path / "a b/exp/cr-ctc/earlier/1/model/model.safetensors").exists()


def test_a_stage_is_done_again_if_a_base_file_has_changed_or_a_shard_is_damaged(folders, tmp_path):
    for name in ("zipa", "egs", "local", "tools"):
        shutil.copytree(ROOT / name, tmp_path / "copy" / name)
    miniatures.asterisk(tmp_path / "a b/download/asterisk")
    recipe, archive = tmp_path / "copy/egs/mini", tmp_path / "a b/data/train/recording.000000.tar"
    call(recipe / "prepare.sh", *folders, "--stop-stage", 2)
    whole = archive.read_bytes()
    archive.write_bytes(whole[:5000])
    call(recipe / "prepare.sh", *folders, "--stop-stage", 2)
    assert archive.read_bytes() == whole

    put(recipe / "conf/cr-ctc.yaml", "base: common.yaml")
    for seed in (1, 2):
        put(recipe / "conf/common.yaml", f"base: cr-ctc-tiny\nseed: {seed}")
        call(recipe / "train.sh", *folders, "--stop-stage", 1, *BRIEF)
        assert f"seed: {seed}" in (tmp_path / "a b/exp/cr-ctc/config.yaml").read_text()


def test_mini_s_large_setting(folders, tmp_path):
    miniatures.asterisk(tmp_path / "a b/download/asterisk")
    miniatures.fillets(tmp_path / "a b/download/fillets")
    put(tmp_path / "field/a.wav", miniatures.sound())
    put(tmp_path / "field/words.csv", "id,audio,ipa,split\n1,a.wav,ka,train\n2,a.wav,ki,test\n")
    extras = "--corpus", tmp_path / "field", "--voxangeles", miniatures.voxangeles(tmp_path / "vox")
    call(ROOT / "prepare.sh", "--setting", "large", *folders, *extras)
    for stages in (["--stop-stage", 2], ["--stage", 20]):
        call(ROOT / "train.sh", "--setting", "large", *folders, *stages, *BRIEF)
    assert {test_set for _, test_set in results(tmp_path)} == {"test", "field-test", "voxangeles"}
    assert {"ces", "nld"} < set(json.loads((tmp_path / "a b/data/report.json").read_text())["languages"])


def test_what_prepare_has_fetched_trains_with_no_network_and_leaves_the_data_as_it_is(folders, tmp_path):
    miniatures.asterisk(tmp_path / "a b/download/asterisk")
    tiny_wav2vec2(tmp_path / "hub/facebook/wav2vec2-base-960h")
    with serving(tmp_path / "hub") as hub:
        call(ROOT / "prepare.sh", *folders, "--also", "wav2vec2", env=hub.env)
    before = snapshot(tmp_path / "a b/data")
    brief = "--stage", 11, "--stop-stage", 11, "max_steps=1", "model.intermediate.after=[1]"
    call(ROOT / "train.sh", *folders, "--also", "wav2vec2", *brief, env=hub.env | {"HF_HUB_OFFLINE": "1"})
    assert (tmp_path / "a b/exp/wav2vec2/model").exists() and snapshot(tmp_path / "a b/data") == before


def test_ipapack(folders, tmp_path):
    hub_root, recipe = tmp_path / "hub", ["--recipe", "ipapack", *folders]
    for number, subset in enumerate(sorted(miniatures.ipapack(tmp_path / "release").iterdir())):
        shutil.copytree(subset, hub_root / f"anyspeech/ipapack_plus_{number % 6 + 1}" / subset.name)
    miniatures.corrections(hub_root / "sejongwang/ipapack_plus_clean")
    miniatures.prism_parquet(hub_root / "changelinglab/speechaccentarchive-pr")
    put(
        hub_root / "pacscilab/voxangeles/archive/HEAD.tar.gz", tarred(miniatures.voxangeles(tmp_path / "v/main").parent)
    )
    put(hub_root / "dmort27/tusom2021/archive/HEAD.tar.gz", tarred(miniatures.tusom(tmp_path / "t/main").parent))
    miniatures.l2arctic(tmp_path / "a b/download/l2arctic")
    miniatures.voxlingua(hub_root / "TalTechNLP/voxlingua107_wds")
    miniatures.mms(hub_root / "espnet/mms_ulab_v2")
    with serving(hub_root) as hub:
        _, messages = call(ROOT / "prepare.sh", *recipe, "--corrections", "true", env=hub.env)
    assert "skipping timit: license LDC93S1" in messages and "1 training labels were corrected" in messages
    assert "eng" in (tmp_path / "a b/data/report.html").read_text()

    tables, _ = call(ROOT / "train.sh", *recipe, "--size", "tiny", *BRIEF)
    for model in ("cr-ctc-tiny", "transducer-tiny", "student-tiny"):
        seen, unseen, prism = (line.split()[1:] for line in tables.splitlines() if line.startswith(model))
        assert "-" not in seen and len(seen) == 10
        assert [cell == "-" for cell in unseen] == [False] * 4 + [True]
        assert [cell == "-" for cell in prism] == [True, False, False, True, False, False, False, False]
    rule = json.loads((tmp_path / "a b/exp/pseudo/report.json").read_text())["rule"]
    assert rule == {"keep": 80, "per_phone": False, "per_language": False, "label_from": 1, "paper_filters": True}
    call(ROOT / "train.sh", *recipe, "--size", "tiny", "--stage", 6, "--stop-stage", 6, "--filter", "--keep 70")
    rule = json.loads((tmp_path / "a b/exp/pseudo/report.json").read_text())["rule"]
    assert rule == {"keep": 70, "per_phone": True, "per_language": True, "label_from": None, "paper_filters": False}
    report = tmp_path / "a b/exp/pseudo/report.json"
    aside = report.rename(tmp_path / "report.json")
    report.write_text('{"rule": {"keep": 80}}')  # as 0.3.0's, without paper_filters
    call(ROOT / "train.sh", *recipe, "--size", "tiny", "--stage", 19, "--stop-stage", 19)
    aside.replace(report)
    call(ROOT / "train.sh", *recipe, "--size", "tiny", "--stage", 6, "--stop-stage", 6)
    assert json.loads(report.read_text())["rule"] == rule | {"keep": 80}
    assert "ZIPA-CR-NS-large (paper)" in tables and "not strictly comparable" in tables

    only_plus = "--size", "tiny", "--plus", "true", "--stage", 11, "--stop-stage", 11
    call(ROOT / "train.sh", *recipe, *only_plus, *BRIEF, "model.intermediate.after=[1]")
    assert open_model(tmp_path / "a b/exp/plus-tiny").conditioning


def test_ipapack_from_its_sources(folders, tmp_path):
    miniatures.librispeech(tmp_path / "sources/librispeech")
    miniatures.mls(tmp_path / "sources")
    miniatures.tamil(tmp_path / "sources/openslr127")
    call(ROOT / "prepare.sh", "--recipe", "ipapack", *folders, "--sources", tmp_path / "sources", "--stop-stage", 1)
    splits = json.loads((tmp_path / "a b/data/corpus.json").read_text())["splits"]
    assert splits == ["dev", "librispeech-test-other", "mls_italian-test", "openslr127-test", "train"]


def test_a_released_model_is_fetched_ahead_and_scored_without_training(folders, tmp_path):
    weights = torch.load(shared("golden/zipa_ctc/model.pth"))
    torch.save(weights, put(tmp_path / "hub/anyspeech/zipa-large-crctc-ns-800k/any_avg10.pth", b""))
    recipe = "--recipe", "ipapack", *folders
    release = "--ipapack", miniatures.ipapack(tmp_path / "release"), "--subset", "librispeech"
    model = "--model", "zipa-cr-ns-large"
    call(ROOT / "prepare.sh", *recipe, *release, "--stop-stage", 1)
    with serving(tmp_path / "hub") as hub:
        hub.faults = [502]
        _, messages = call(ROOT / "prepare.sh", *recipe, *release, "--stage", 7, *model, env=hub.env)
    assert len(set(hub.fetched)) == 1 and "CC-BY-NC-SA-4.0" in messages
    tables, _ = call(ROOT / "train.sh", *recipe, *model, env=hub.env)  # the hub is gone
    assert "\nzipa-cr-ns-large " in tables and len(results(tmp_path)) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--recipe", "maxi"], "ipapack mini open phonetic_xeus"),
        (["--stag", "1"], "--stage"),
        (["--stage"], "value"),
        ([], "prepare.sh"),
    ],
)
def test_a_wrong_call_gets_one_line(arguments, cause, folders):
    _, err = call(ROOT / "train.sh", *folders, *arguments, expected=2)
    assert err.count("\n") == 1 and cause in err


def test_phonetic_xeus(folders, tmp_path):
    recipe = "--recipe", "phonetic_xeus", *folders
    release = "--ipapack", miniatures.ipapack(tmp_path / "release"), "--subset", "cv", "--subset", "kazakh2"
    call(ROOT / "prepare.sh", *recipe, *release, "--stop-stage", 2)
    assert "\ntʰ " in (tmp_path / "a b/data/lang/tokens.txt").read_text()
    write_split(tmp_path / "a b/data/eval/tusom/test", utterances("tusom", 2))
    small = *TINY_BRANCHFORMER, "pretrained=null", "model.intermediate.after=[1]", "max_steps=1", "batch_seconds=40"
    call(ROOT / "train.sh", *recipe, *small, "--stop-stage", 2)
    tables, _ = call(ROOT / "train.sh", *recipe, *small, "--stage", 19)
    assert "\nselfctc " in tables and (tmp_path / "a b/exp/selfctc/decode/tusom/analysis/analysis.html").exists()


def test_every_recipe_s_settings_load():
    configs = {path.stem: load_config(str(path)) for path in ROOT.glob("egs/*/conf/**/*.yaml")}
    assert configs["objective-joint"].model.decoder and not configs["objective-ctc"].model.intermediate
    assert configs["encoder-scratch"].pretrained is None and configs["multilingual-10"].data.multilingual_share == 0.1


def test_open_s_training(folders, tmp_path):
    data = write_corpus(tmp_path / "a b/data", train=8, test=2)
    write_split(data / "pool/train", utterances("pool", 6))
    zipa_tokens().save(put(data / "lang/tokens.txt", ""))
    shutil.copytree(ROOT / "egs/open", tmp_path / "egs/open")
    for name in ("zipa", "tools", "local"):
        (tmp_path / name).symlink_to(ROOT / name)
    teacher = f"base: whisper-head\npretrained: {tiny_whisper(tmp_path / 'whisper')}\nmodel.encoder.stages: [1]"
    put(tmp_path / "egs/open/conf/teacher.yaml", teacher)
    call(tmp_path / "egs/open/train.sh", *folders, "max_steps=1", "optimiser.lr=1e-4")
    assert set(results(tmp_path)) == {(model, "test") for model in ("teacher", "student", "control")}
    assert {row["protocol"] for row in results(tmp_path).values()} == {"prism"}
    assert "whisper" in (tmp_path / "a b/exp/student/model/LICENCES.txt").read_text()


def test_the_committed_head_is_small_whole_and_the_recipe_s():
    folder, wanted = ROOT / "egs/open/pretrained", load_config(str(ROOT / "egs/open/conf/teacher.yaml"))
    config = msgspec.convert(json.loads((folder / "config.json").read_text())["architecture"], ModelConfig)
    with torch.device("meta"):
        expected = PhoneModel(config, TokenList.read(folder / "tokens.txt")).state_dict()
    assert {name: x.shape for name, x in read_weights(folder).items()} == {k: x.shape for k, x in expected.items()}
    assert (config.encoder.origin, config.encoder.stages) == (wanted.pretrained, wanted.model.encoder.stages)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 10**7
