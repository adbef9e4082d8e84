"""What using a model leaves alone in the program that uses it."""

import json
import sys

import pytest
import soundfile
from commands import call
from synthetic import speak

SAID = ["a", "tʰ", "i"]
PROGRAM = """
import ctypes, json, logging, os, signal, sys, threading
import numpy
where, precision, audio, has_torch = sys.argv[1:]
torch = __import__("torch") if has_torch == "True" else None

class Allocator(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f g h i".split()]

def state():
    block = numpy.ones(1 << 28, numpy.uint8)  # glibc maps so large a block, unless it has been told not to
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = Allocator
    root = logging.getLogger()
    return {
        "environment": {name: value for name, value in os.environ.items() if name != "TORCHINDUCTOR_CACHE_DIR"},
        "logging": repr([root.level, root.handlers, root.manager.disable, logging.getLogger("zipa").handlers]),
        "threads": threading.active_count(),
        "signals": repr(signal.getsignal(signal.SIGINT)),
        "allocator": libc.mallinfo2().mapped >= len(block),
        "denormals": bool(numpy.float32(1e-40) * 2 > 0),
        "torch": torch and [torch.get_num_threads(), torch.is_grad_enabled(), torch.get_rng_state().sum().item()],
    }

before = state()
import zipa
model = zipa.load(where, precision=precision)
texts = {result.text for result in model.transcribe([audio] * 9, head="ctc")}
model.transcribe(audio, method="beam").as_text("eaf")
model.align(audio, "ati")
print(json.dumps([list(texts), before, state(), "torch" in sys.modules]))
"""


@pytest.fixture
def imports_torch(tmp_path):
    """Use a model in a new process, and check that it gives the transcript and changes nothing."""
    soundfile.write(tmp_path / "a.wav", speak(SAID), 16_000)
    env = {"ZIPA_CACHE": str(tmp_path / "cache"), "OMP_NUM_THREADS": "2", "CUDA_VISIBLE_DEVICES": ""}

    def use(model, precision, has_torch):
        out, err = call(sys.executable, "-c", PROGRAM, model, precision, tmp_path / "a.wav", has_torch, env=env)
        texts, before, after, imported = json.loads(out)
        assert (texts, after, err) == (["".join(SAID)], before, "")
        return imported

    return use


@pytest.mark.skipif(sys.platform != "linux", reason="asks glibc")
def test_the_host_is_unchanged_and_only_the_first_use_needs_pytorch(imports_torch, trained, zipa_cli, tmp_path):
    assert imports_torch(trained, "fp32", has_torch=True)
    assert not imports_torch(trained, "fp32", has_torch=False)
    assert imports_torch(trained, "bf16", has_torch=True)
    assert zipa_cli("export", "--model", trained, "--out", tmp_path / "export", "--precision", "int8")[0] == 0
    assert not imports_torch(tmp_path / "export", "int8", has_torch=False)
