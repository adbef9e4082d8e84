"""Choosing the fastest back end for a model, a device and a precision."""

from os import PathLike
from pathlib import Path

from zipa.backends.base import Backend
from zipa.backends.onnx_files import is_export, open_export
from zipa.errors import ZipaError
from zipa.export.cache import Conversion
from zipa.models.gpus import check_device_name, may_have_gpus, warn_of_unused_gpus
from zipa.models.location import locate

_ONNX_PRECISIONS = ("fp32", "int8")


def open_backend(
    where: str | PathLike[str],
    device: str = "auto",
    precision: str = "fp32",
    tokens: str | PathLike[str] | None = None,
    for_one_job: bool = False,
) -> Backend:
    """On a CPU, a Zipformer or a Whisper is converted to ONNX once. PyTorch is imported only if it is needed.

    A back end `for_one_job` spends less time on getting ready if that job is short.
    """
    check_device_name(device)
    tokens_file = Path(tokens) if tokens else None
    if is_export(Path(where), precision):
        if device.startswith("cuda") or precision not in _ONNX_PRECISIONS:
            raise ZipaError("ONNX files run on the CPU, in fp32 or int8; for anything else, pass the original model")
        if device == "auto":
            warn_of_unused_gpus("an ONNX model")
        return open_export(Path(where), precision, tokens_file)

    conversion = None
    if precision in _ONNX_PRECISIONS and _means_the_cpu(device, precision):
        device, conversion = "cpu", Conversion(locate(where), tokens_file, precision, for_one_job)
        if backend := conversion.opened():
            return backend

    from zipa.backends.pytorch import TorchBackend
    from zipa.models.store import open_model

    model = open_model(where, tokens)
    return (conversion and conversion.made_from(model)) or TorchBackend(model, device, precision)


def _means_the_cpu(device: str, precision: str) -> bool:
    if device != "auto":
        return device.startswith("cpu")
    if precision == "int8":
        warn_of_unused_gpus("int8")
        return True
    if not may_have_gpus():
        return True

    from zipa.models.device import choose_device

    return choose_device(device).type == "cpu"
