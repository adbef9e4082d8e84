"""The fast paths against the plain ones, and a GPU against the originals' outputs."""

import sys

import numpy as np
import pytest
import torch
from commands import call
from devices import each_device, on_gpu
from experiments import log, weights
from outside import assert_matches, golden, shared
from synthetic import MICRO, ONE_LAYER, random_phones, speak

import zipa
from zipa.backends.pytorch import TorchBackend
from zipa.inference.recogniser import Recogniser
from zipa.models.store import open_model

needs_a_gpu = pytest.mark.parametrize("device", [pytest.param("cuda", marks=on_gpu)])
REGULARISED = "model.encoder.front_end=convnext", "model.encoder.constraints=true", "model.encoder.dropout=1"


@each_device
@pytest.mark.parametrize("accelerated", [False, True])
@pytest.mark.parametrize("name", ["zipa_ctc/model.pth", "phonetic_xeus/model.pt", "zipa_transducer/model.pth"])
def test_goldens(name, accelerated, device, caplog):
    model, expected = zipa.load(shared(f"golden/{name}"), device), golden(f"{name.split('/')[0]}/expected")
    if accelerated:
        model = Recogniser(TorchBackend(open_model(shared(f"golden/{name}")), device))
        model.backend.accelerate()
        assert model.backend._running is not model.backend.model, caplog.text
    audio = {key: waveform.numpy() for key, waveform in golden("audio").items()}
    for key, result in zip(audio, model.transcribe(list(audio.values())), strict=True):
        if f"{key}/log_probs" in expected:
            assert_matches(torch.from_numpy(model.log_probs(audio[key])), expected[f"{key}/log_probs"])
        if f"{key}/greedy" in expected:
            assert result.token_ids == expected[f"{key}/greedy"].tolist()


@needs_a_gpu
@pytest.mark.parametrize("name", ["zipa_ctc/model.pth", "phonetic_xeus/model.pt"])
def test_bf16_is_within_five_percent_of_the_goldens_spread(name, device):
    model, expected = zipa.load(shared(f"golden/{name}"), device, "bf16"), golden(f"{name.split('/')[0]}/expected")
    for key, waveform in golden("audio").items():
        wanted = expected[f"{key}/log_probs"].numpy()
        assert np.sqrt(np.square(model.log_probs(waveform.numpy()) - wanted).mean()) < 0.05 * wanted.std()


@each_device
def test_the_fast_path_s_loss_curve_tracks_the_plain_model_s(device, train):
    settings = "--device", device, "max_steps=12", "log_every=1", "augment.start=0", "precision=fp32", *REGULARISED
    if device == "cuda":
        settings += tuple(ONE_LAYER)
    fast, plain = (log(train(forced, *settings, f"fast_path={forced}")) for forced in ("true", "false"))
    losses, expected = ([entry["loss"] for entry in entries] for entries in (fast, plain))
    assert losses != expected and losses == pytest.approx(expected, rel=0.01)


@needs_a_gpu
def test_a_run_resumes(device, train):
    settings = "--device", device, "augment.start=2", *REGULARISED
    train("resumed", *settings, "max_steps=5")
    resumed, straight = (train(name, *settings, "max_steps=9") for name in ("resumed", "straight"))
    assert log(resumed)[-1]["audio_seconds"] == log(straight)[-1]["audio_seconds"]
    # CTC's gradient is summed in no fixed order on a GPU, so they cannot be equal to the bit.
    apart = torch.cat([(weights(resumed)[name] - x).flatten() for name, x in weights(straight).items()])
    assert apart.abs().mean() < 1e-4


@needs_a_gpu
@pytest.mark.parametrize("config", ["cr-ctc-tiny", "transducer-tiny"])
def test_a_model_learns_in_bf16(config, device, train):
    folder = train("exp", "--device", device, "precision=bf16", "max_steps=600", "loss.warm_up=50", config=config)
    assert log(folder)[-1]["skipped_steps"] == 0 and log(folder)[-1]["dev_per"] < 15
    random = np.random.default_rng(0)
    long = np.concatenate([speak(random_phones(random, 6), random) for _ in range(60)])
    assert zipa.load(folder, device).transcribe(long).text == zipa.load(folder, "cpu").transcribe(long).text


@needs_a_gpu
def test_nccl_sums_over_all_gpus(device, tmp_path):
    script = tmp_path / "sum.py"
    script.write_text(
        "import torch, torch.distributed as dist\n"
        "dist.init_process_group('nccl')\n"
        "torch.cuda.set_device(dist.get_rank())\n"
        "dist.all_reduce(ones := torch.ones(1 << 20, device='cuda'))\n"
        "assert ones.eq(dist.get_world_size()).all()\n"
        "print('summed')\n"
        "dist.destroy_process_group()\n"
    )
    output, _ = call(sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=gpu", script)
    assert output.count("summed") == torch.cuda.device_count()


@needs_a_gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_make_the_steps_of_one(device, corpus, tmp_path):
    for ranks in ("1", "2"):
        options = "--config=cr-ctc-tiny", "--data", corpus, "--exp-dir", tmp_path / ranks, "--world-size", ranks
        call(sys.executable, "-m", "zipa", "train", *options, "--device", device, *MICRO, "max_steps=8", "log_every=1")
    one, two = ([entry["loss"] for entry in log(tmp_path / ranks)] for ranks in ("1", "2"))
    assert two == pytest.approx(one, rel=0.1)
