"""Choosing where, and in what precision, a model runs."""

import ctypes
import platform

import torch

from zipa.errors import ZipaError, unknown
from zipa.models.gpus import check_device_name, gpus_are_usable


def choose_device(name: str, local_rank: int | None = None) -> torch.device:
    """Turn `auto`, `cpu`, `cuda` or `cuda:N` into a device that exists. `local_rank` is given for one of several ranks.

    In a job that was given GPUs, `auto` never means the CPU.
    """
    check_device_name(name)
    kind, _, number = name.partition(":")
    if kind == "cpu" or not gpus_are_usable(asked=kind == "cuda", several_ranks=local_rank is not None):
        return torch.device("cpu")
    index = int(number or 0) if local_rank is None else local_rank
    if index >= torch.cuda.device_count():
        raise ZipaError(f"there is no GPU {index}: PyTorch sees {torch.cuda.device_count()}")
    return torch.device("cuda", index)


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """The context in which to run a model: `fp32`, `bf16`, or `auto` for bf16 where the hardware has it."""
    if precision not in ("auto", "fp32", "bf16"):
        raise unknown("precision", precision, ("auto", "fp32", "bf16"))
    enabled = precision == "bf16" or (precision == "auto" and has_fast_bf16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled)


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the system, only to fault them in again a moment later."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mapped_blocks = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(most_mapped_blocks, 0)
