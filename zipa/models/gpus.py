"""Whether PyTorch can use this machine's GPUs, and what to do if it cannot."""

import os
import re
import shutil
import warnings
from functools import cache
from pathlib import Path

from zipa.console import log
from zipa.errors import ZipaError, unknown

_DEVICE_FILES = Path("/dev")
_NO_DEVICES = ("", "-1", "NoDevFiles")
_SLURM_LISTS = ("SLURM_STEP_GPUS", "SLURM_JOB_GPUS")
_HOW_TO_INSTALL = "install torch==2.14.1+cu126, as ./prepare.sh --torch cu126 does"
"""The last release that has a build for CUDA 12, and so for older drivers and GPUs."""


def check_device_name(name: str) -> None:
    kind, _, number = name.partition(":")
    if name != "auto" and (kind not in ("cpu", "cuda") or (number and not number.isdecimal())):
        raise unknown("device", name, ("auto", "cpu", "cuda", "cuda:0"))


def may_have_gpus() -> bool:
    """False where there is no sign of any, which spares a laptop the second that PyTorch takes to import."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in _NO_DEVICES:
        return False
    has_device_file = any(any(_DEVICE_FILES.glob(pattern)) for pattern in ("nvidia[0-9]*", "kfd"))
    return bool(has_device_file or _given_by() or shutil.which("nvidia-smi"))


def gpus_are_usable(asked: bool, several_ranks: bool) -> bool:
    """False if the CPU may take their place. If it may not, because they were asked for or given, that is an error."""
    if (obstacle := _obstacle()) is None:
        return True
    if asked:
        raise ZipaError(f"there is no GPU to use: {obstacle}")
    if os.environ.get("CUDA_VISIBLE_DEVICES") in _NO_DEVICES:  # hidden on purpose
        return False
    if variable := _given_by():
        raise ZipaError(f"this job was given GPUs ({variable}), but {obstacle}; for the CPU, pass --device cpu")
    if any(_DEVICE_FILES.glob("nvidia[0-9]*")):
        if several_ranks:
            raise ZipaError(f"this machine has GPUs, but {obstacle}; for the CPU, pass --device cpu")
        _warn_once(f"running on the CPU: this machine has a GPU, but {obstacle}")
    return False


def warn_of_unused_gpus(what: str) -> None:
    """For work that only a CPU can do."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") not in _NO_DEVICES and (variable := _given_by()):
        _warn_once(f"{what} runs on the CPU, though this job was given GPUs ({variable})")


def _given_by() -> str | None:
    names = [name for name in ("CUDA_VISIBLE_DEVICES", *_SLURM_LISTS) if os.environ.get(name)]
    if os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0":
        names.append("SLURM_GPUS_ON_NODE")
    return f"{names[0]}={os.environ[names[0]]}" if names else None


def _obstacle() -> str | None:
    import torch

    with warnings.catch_warnings(action="ignore"):  # PyTorch's own run to many lines
        is_available = torch.cuda.is_available()
        if is_available and not _is_too_old():
            return None
    cuda = torch.version.cuda
    if cuda is None:
        return f"this PyTorch is built for the CPU only ({_HOW_TO_INSTALL})"
    fault = "has no kernels for so old a GPU" if is_available else "finds no GPU that it can use"
    if int(cuda.partition(".")[0]) < 13:
        return f"PyTorch for CUDA {cuda} {fault} (see nvidia-smi)"
    return f"PyTorch for CUDA {cuda} {fault} (with a driver before 580 or a V100, {_HOW_TO_INSTALL})"


def _is_too_old() -> bool:
    import torch

    built_for = [int(found[1]) for name in torch.cuda.get_arch_list() if (found := re.match(r"sm_(\d+)", name))]
    major, minor = torch.cuda.get_device_capability(0)
    return 10 * major + minor < min(built_for, default=0)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
