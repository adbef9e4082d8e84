"""Our one Triton kernel compiles for an H100 without one. `tests/losses` runs it in Triton's interpreter."""

import pytest

triton = pytest.importorskip("triton")


@pytest.mark.parametrize(("lanes", "warps"), [(32, 1), (512, 8)])
def test_the_lattice_sweep_compiles_for_an_h100(lanes, warps, monkeypatch, tmp_path):
    from triton.backends.compiler import GPUTarget

    from zipa.losses.transducer.lattice_gpu import _sweep

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = ["*fp32"] * 2 + ["*i64"] * 3 + ["*fp32"] * 2 + ["i32", "i32", "constexpr"]
    source = triton.compiler.ASTSource(_sweep, dict(zip(_sweep.arg_names, types, strict=True)), {"LANES": lanes})
    kernel = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": warps})
    assert ".target sm_90" in kernel.asm["ptx"] and kernel.asm["cubin"]
