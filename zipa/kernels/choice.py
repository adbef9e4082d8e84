"""Whether an operation runs as a kernel or by its definition."""

import importlib
import importlib.util
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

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
def _loaded(on_gpu: bool) -> Any:
    if on_gpu:  # Triton builds its launchers with a C compiler
        usable = importlib.util.find_spec("triton") and any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
        return importlib.import_module("zipa.kernels.on_gpu") if usable else None
    if sys.platform != "linux":  # elsewhere numba and torch do not share one pool of threads
        return None
    kernels = importlib.import_module("zipa.kernels.on_cpu")
    return kernels if kernels.USABLE else None
