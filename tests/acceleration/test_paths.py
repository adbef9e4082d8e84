"""Choosing between a fast path and the plain model."""

import signal

import numpy as np
import pytest
import torch
from devices import on_gpu
from experiments import weights
from synthetic import MICRO, ONE_LAYER, random_model, speak

from zipa.acceleration import compiled, loops
from zipa.acceleration.comparison import disagreement
from zipa.acceleration.gpu import keep_caches_on_the_node
from zipa.acceleration.kernels import with_kernels
from zipa.acceleration.twin import twin
from zipa.backends.pytorch import TorchBackend
from zipa.data.batches import collate
from zipa.ipa.tokens import zipa_tokens
from zipa.models.model import PhoneModel
from zipa.training.config import load_config
from zipa.training.learner import Learner
from zipa.training.paths import fast_paths

REGULARISED = "model.encoder.constraints=true", "model.encoder.dropout=1", "augment.start=0"
BATCH = collate([speak("aiuaiuaiuaiu"), speak("iuaiuai")], [[5, 6, 7, 8, 9, 10], [6, 7, 8]])


def prepared(preset, *settings, device="cpu"):
    config = load_config(preset, settings)
    learner = Learner(PhoneModel(config.model, zipa_tokens()), config, torch.device(device))
    learner.prepare([BATCH], run_steps=1e6)
    return learner


@pytest.fixture
def messages(zipa_cli, corpus, tmp_path):
    def call(name, *settings):
        options = "--config", "cr-ctc-tiny", "--data", corpus, "--exp-dir", tmp_path / name, "--device", "cpu"
        status, _, text = zipa_cli("train", *options, *MICRO, *REGULARISED, "max_steps=3", *settings)
        assert status == 0, text
        return text

    return call


@pytest.fixture
def compiler(monkeypatch):
    """Put another back end in Inductor's place, which takes minutes."""
    real = torch.compile

    def use(back_end):
        monkeypatch.setattr(torch, "compile", lambda f, options, **rest: real(f, backend=back_end, **rest))

    yield use
    torch.compiler.reset()


def test_the_log_says_which_path_is_taken_and_why(messages):
    assert "training with fused kernels, which gave the plain model's" in messages("compared")
    assert "training with fused kernels, as fast_path asks" in messages("fast", "fast_path=true")
    assert "training with the plain model, as fast_path asks" in messages("plain", "fast_path=false")


@pytest.mark.parametrize(
    ("kernel", "slip"),
    [
        ("swoosh", lambda y: 1.2 * y),
        ("depthwise_tap_gradient", lambda taps: taps.flip(0)),
        ("push", lambda gradient: gradient * torch.nan),
        ("attention_weights_backward", lambda found: (*found[:2], found[2].roll(1, -1))),
        ("moments", lambda _: 1 / 0),
    ],
)
def test_a_wrong_kernel_leaves_the_run_to_the_plain_model(kernel, slip, messages, monkeypatch, tmp_path):
    right = getattr(loops, kernel)
    monkeypatch.setattr(loops, kernel, lambda *arguments: slip(right(*arguments)))
    text = messages("spoilt")
    assert "not using fused kernels" in text and "training with the plain model" in text
    messages("plain", "fast_path=false")
    torch.testing.assert_close(weights(tmp_path / "spoilt"), weights(tmp_path / "plain"), rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("preset", ["transducer-tiny", "xeus-tiny", "plus-tiny"])
def test_rounding_is_no_reason_to_refuse_a_path(preset, precision):
    regularised = () if preset == "xeus-tiny" else (*REGULARISED, "model.encoder.front_end=convnext")
    assert prepared(preset, f"precision={precision}", *regularised).passes.path.name == "fused kernels"


def test_a_twin_leaves_the_model_and_other_engines_plain():
    model = random_model()
    kinds = [type(module) for module in model.modules()]
    TorchBackend(model, "cpu").accelerate()
    fused = with_kernels(model).train()
    assert [type(module) for module in model.modules()] == kinds != [type(module) for module in fused.modules()]
    assert not model.training and all(a is b for a, b in zip(model.parameters(), fused.parameters(), strict=True))


@pytest.mark.parametrize(
    ("device", "steps", "settings", "expected"),
    [
        ("cuda", 1e6, [], ["compiled blocks in CUDA graphs", "compiled blocks"]),
        ("cuda", 1e6, ["recompute=true"], ["compiled blocks"]),
        ("cuda", 1e6, ["compile=false"], []),
        ("cuda", 200, [], []),
        ("cuda", 200, ["fast_path=true"], ["compiled blocks in CUDA graphs", "compiled blocks"]),
        ("cpu", 1e6, [], ["fused kernels"]),
        ("cpu", 200, ["compile=true"], ["compiled blocks", "fused kernels"]),
    ],
)
def test_the_paths_that_are_tried(device, steps, settings, expected):
    paths = fast_paths(random_model(), load_config("cr-ctc-tiny", settings), torch.device(device), steps)
    assert [path.name for path in paths] == expected


def test_this_pytorch_knows_all_our_compiler_options():
    assert set(compiled._OPTIONS) <= set(torch._inductor.list_options())


def test_a_machine_that_cannot_compile_trains_with_the_kernels(messages, compiler):
    compiler(lambda *_: 1 / 0)
    assert "training with fused kernels" in messages("exp", "compile=true")


def test_compiled_blocks_agree_serve_every_shape_and_give_way_if_they_fail(compiler):
    graphs, calls = [], []

    def back_end(graph, _inputs):
        graphs.append(graph)
        return lambda *inputs: graph(*inputs) if not calls else calls.pop()()

    compiler(back_end)
    learner = prepared("cr-ctc-tiny", *ONE_LAYER, *REGULARISED, "compile=true")
    count = len(graphs)
    for cuts, phones in ((5, 9), (2, 31), (3, 17), (7, 8)):  # from 16 rows on, a CPU convolves by another method
        learner.step([collate([speak("ai" * phones)] * cuts, [[5, 6]] * cuts)], 0.0)
    assert learner.passes.path.name == "compiled blocks" and len(graphs) == count > 0

    calls.append(lambda: 1 / 0)
    _, norm = learner.step([BATCH], 0.0)
    assert learner.passes.path.name == "the plain model" and 0 < norm < torch.inf


@torch.no_grad()
@pytest.mark.parametrize("preset", ["cr-ctc-tiny", "xeus-tiny"])
def test_rounded_shapes_change_no_output(preset):
    config = load_config(preset, ["model.encoder.front_end=waveform"] * (preset == "xeus-tiny"))
    model = PhoneModel(config.model, zipa_tokens()).eval()
    inputs = model.features(torch.randn(17, 11_111), torch.linspace(11_111, 8000, 17).long())
    expected, found = model.encode(*inputs), twin(model, {PhoneModel: compiled.RoundedShapes}).encode(*inputs)
    assert found.frames.shape[1] > expected.frames.shape[1] and torch.equal(found.lengths, expected.lengths)
    for a, b, length in zip(found.frames, expected.frames, expected.lengths, strict=True):
        torch.testing.assert_close(a[:length], b[:length], atol=1e-4, rtol=1e-3)


def test_cuts_of_up_to_24_seconds_have_few_rounded_lengths():
    frames = np.arange(100, 2401)
    rounded = np.array([compiled.rounded_up(int(count)) for count in frames])
    assert len(set(rounded)) < 40 and (frames <= rounded).all() and (rounded <= 1.125 * frames).all()


def test_compilers_keep_their_caches_on_the_node_unless_told_otherwise(monkeypatch, tmp_path):
    environment = {"TORCHINDUCTOR_CACHE_DIR": "chosen"}
    monkeypatch.setattr("os.environ", environment)
    monkeypatch.setattr("zipa.acceleration.gpu._NODE_FOLDER", tmp_path)
    keep_caches_on_the_node()
    assert environment["TRITON_CACHE_DIR"].startswith(str(tmp_path))
    assert environment["TORCHINDUCTOR_CACHE_DIR"] == "chosen"


@pytest.mark.parametrize("preset", [pytest.param(name, marks=on_gpu) for name in ("cr-ctc-tiny", "transducer-tiny")])
def test_a_gpu_trains_in_cuda_graphs(preset):
    learner = prepared(preset, *ONE_LAYER, *REGULARISED, "precision=bf16", device="cuda")
    norms = [learner.step([BATCH], 0.0)[1] for _ in range(12)]
    assert learner.passes.path.name == "compiled blocks in CUDA graphs" and torch.stack(norms).isfinite().all()


def test_a_signal_cuts_the_preparation_short(train, monkeypatch, tmp_path):
    def endless(*_):
        signal.raise_signal(signal.SIGUSR1)
        pytest.fail("the preparation went on")

    with monkeypatch.context() as changes:
        changes.setattr(Learner, "prepare", endless)
        assert "at step 0" in train("exp", "max_steps=2", expected=75)
    assert (train("exp", "max_steps=2") / "model").exists()


def test_a_gradient_of_zeros_is_never_put_down_to_rounding():
    exact = {"weights": torch.randn(100), "bias": torch.randn(100)}
    plain = {name: x + torch.randn(100) for name, x in exact.items()}
    assert disagreement(plain, plain, exact) is None
    assert "bias" in disagreement(plain | {"bias": torch.zeros(100)}, plain, exact)


def test_inference_compiles_only_if_the_results_are_the_same(compiler):
    engine = TorchBackend(random_model(), "cpu")
    compiler("eager")
    assert isinstance(engine._compiled(), compiled.RoundedShapes)
    torch.compiler.reset()
    compiler(lambda graph, _: lambda *inputs: [x * 2 if x.is_floating_point() else x for x in graph(*inputs)])
    assert engine._compiled() is None
