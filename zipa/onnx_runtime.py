"""ONNX Runtime, as all of zipa uses it: on the CPU, quietly, and without its reports of usage."""

import importlib
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from zipa.errors import ZipaError, first_words

_NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
_ONLY_FATAL_MESSAGES = 4


@cache
def runtime() -> Any:
    """The module. It reads the variable once, on import, so the environment is left as it was."""
    was_set = _NO_TELEMETRY in os.environ
    os.environ.setdefault(_NO_TELEMETRY, "1")
    try:
        return importlib.import_module("onnxruntime")
    finally:
        if not was_set:
            del os.environ[_NO_TELEMETRY]


def _options(threads: int) -> Any:
    options = runtime().SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ONLY_FATAL_MESSAGES
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the caller has work between runs
    return options


def _opened(graph: Path | bytes, options: Any) -> Any:
    name = graph if isinstance(graph, Path) else "a graph"
    if isinstance(graph, Path) and not graph.is_file():
        raise ZipaError(f"there is no {name}")
    try:
        return runtime().InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common class
        raise ZipaError(f"cannot load {name}: {first_words(error)}") from None


class Session:
    """A graph that is ready to run. Several threads may call it at once."""

    def __init__(self, graph: Path | bytes, threads: int = 1, is_optimised: bool = False, packs: bool = True) -> None:
        """Packing the weights makes a run up to a fifth faster, and takes as long as ten short runs."""
        options = _options(threads)
        if is_optimised:
            options.graph_optimization_level = runtime().GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", str(int(not packs)))
        self._session = _opened(graph, options)
        self.inputs, self.outputs = self._session.get_inputs(), self._session.get_outputs()
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._types = {spec.name: np.float16 if "float16" in spec.type else None for spec in self.inputs}

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Floats go in and come out as float32, whatever the graph has."""
        feed = {
            name: np.ascontiguousarray(x, kind) for (name, kind), x in zip(self._types.items(), inputs, strict=True)
        }
        return [x.astype(np.float32) if x.dtype == np.float16 else x for x in self._session.run(None, feed)]


def save_optimised(path: Path, target: Path) -> None:
    """Write a graph as this processor runs it, with its weights in a second file. It then loads in half the time."""
    options = _options(threads=1)
    options.optimized_model_filepath = str(target)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", f"{target.name}.data")
    options.add_session_config_entry("session.disable_prepacking", "1")
    _opened(path, options)
