"""Whether an operation runs as a kernel or by its definition."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from zipa.console import log

_wanted = False


def use_kernels(wanted: bool = True) -> None:
    """Kernels take a moment to load, and some seconds to compile the first time, so small jobs go without."""
    global _wanted
    _wanted = wanted


@contextmanager
def definitions_only() -> Iterator[None]:
    wanted = _wanted
    use_kernels(False)
    try:
        yield
    finally:
        use_kernels(wanted)


def load_kernels(device: torch.device) -> None:
    """Before several threads need them at once."""
    kernels_for(torch.empty(0, device=device))


def kernels_for(x: Tensor) -> Any:
    """The module `on_cpu` or `on_gpu`, or None if `x` is to go through the definitions."""
    if not _wanted or torch.compiler.is_compiling() or x.dtype not in (torch.float32, torch.bfloat16):
        return None
    return _loaded(x.is_cuda)


@cache
def triton_works() -> bool:
    """It needs a C compiler, Python's headers and a recent GPU. Only launching a kernel shows that it has them."""
    try:
        importlib.import_module("zipa.kernels.on_gpu").swoosh(torch.zeros(1, 1, 16, device="cuda"), None, 0.0, 0.0, 0.0)
    except Exception as error:
        log.warning("running without Triton's kernels, which is slower: %s", " ".join(str(error).split())[:200])
        return False
    return True


@cache
def _loaded(on_gpu: bool) -> Any:
    if on_gpu:
        return importlib.import_module("zipa.kernels.on_gpu") if triton_works() else None
    if sys.platform != "linux":  # elsewhere numba and torch do not share one pool of threads
        return None
    kernels = importlib.import_module("zipa.kernels.on_cpu")
    return kernels if kernels.USABLE else None
