"""Models converted to ONNX and kept for the next use. Opening one needs no PyTorch."""

import os
import platform
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from numpy.lib.introspect import opt_func_info

from zipa.backends.onnx import Description, EncoderGraph, OnnxBackend
from zipa.backends.onnx_files import transducer_beside
from zipa.console import log
from zipa.errors import ZipaError
from zipa.files import cache_folder, cache_folders, change_times, digest, fingerprint, make_room, write_json
from zipa.ipa.tokens import TokenList
from zipa.models import licences
from zipa.models.location import TOKEN_FILES, Location
from zipa.onnx_runtime import runtime, save_optimised
from zipa.search.options import Head

if TYPE_CHECKING:
    from zipa.models.model import PhoneModel

_FOLDER, _CONTENTS = "converted", "contents.json"
_READ_WITH_WEIGHTS = (*TOKEN_FILES, "config.json", licences.FILE_NAME, "README.md")
_PACKAGE, _CODE = Path(__file__).parents[1], ("export/*.py", "models/**/*.py", "onnx_*.py")
_MOST_BYTES = 4 * 10**9


class _Contents(msgspec.Struct):
    description: Description
    encoders: dict[Head, str]
    sizes: dict[str, int]
    """Of each file, to show one that has been cut short or deleted."""


class Conversion:
    """Its name depends on all that it is made from: the model's files, the code, ONNX Runtime and the processor."""

    def __init__(self, location: Location, tokens_file: Path | None, precision: str, for_one_job: bool) -> None:
        self._precision, self._for_one_job = precision, for_one_job
        weights = location.weights.absolute()
        candidates = weights, tokens_file, *map(weights.with_name, _READ_WITH_WEIGHTS)
        files = [path for path in candidates if path and path.exists()]
        model = weights, weights.resolve(), location.release, fingerprint(files), change_times(files)
        code = fingerprint(sorted(path for pattern in _CODE for path in _PACKAGE.glob(pattern))), runtime().__version__
        processor = platform.machine(), opt_func_info("^add$", "float32"), opt_func_info("^exp$", "float32")
        self._name = digest(model, precision, code, processor, os.path.expanduser("~"))  # noqa: PTH111

    def opened(self) -> OnnxBackend | None:
        """None if it has not been made, or is damaged."""
        for folder in (cache / _FOLDER / self._name for cache in cache_folders()):
            with suppress(OSError, msgspec.DecodeError, ZipaError):
                contents = msgspec.json.decode((folder / _CONTENTS).read_bytes(), type=_Contents)
                if all((folder / name).stat().st_size == size for name, size in contents.sizes.items()):
                    with suppress(OSError):  # the cache may be read-only
                        os.utime(folder)
                    return _backend(folder, contents, self._for_one_job)
        return None

    def made_from(self, model: "PhoneModel") -> OnnxBackend | None:
        """None for a model that PyTorch runs as well, and if it cannot be stored."""
        from zipa.export import graphs

        if not graphs.is_built_directly(model) or model.decoder:
            return None
        try:
            root = cache_folder() / _FOLDER
            root.mkdir(parents=True, exist_ok=True)
            make_room(root, _MOST_BYTES)
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                draft = Path(tempfile.mkdtemp(dir=scratch))  # which only this user can read
                self._write(model, Path(scratch), draft)
                if not self.opened():  # another process may have come first
                    shutil.rmtree(root / self._name, ignore_errors=True)
                    with suppress(OSError):
                        draft.rename(root / self._name)
        except (OSError, ZipaError) as error:
            log.warning("running PyTorch, which is slower, because the model cannot be converted: %s", error)
        return self.opened()

    def _write(self, model: "PhoneModel", scratch: Path, draft: Path) -> None:
        from zipa.export import graphs
        from zipa.export.checking import check_against_pytorch

        description = graphs.describe(model, self._precision)
        encoders: dict[Head, str] = {}
        for file in graphs.graph_files(model, description, self._precision):
            if file.head:
                save_optimised(file.save(scratch), draft / file.name)
                encoders[file.head] = file.name
            else:
                file.save(draft)
        model.tokens.save(draft / "tokens.txt")
        contents = _Contents(description, encoders, {path.name: path.stat().st_size for path in draft.iterdir()})
        check_against_pytorch(model, _backend(draft, contents, for_one_job=True), self._precision)
        write_json(draft / _CONTENTS, msgspec.to_builtins(contents))


def _backend(folder: Path, contents: _Contents, for_one_job: bool) -> OnnxBackend:
    graphs = {
        head: EncoderGraph(folder / name, is_optimised=True, for_one_job=for_one_job)
        for head, name in contents.encoders.items()
    }
    transducer = transducer_beside(graphs["transducer"].path) if "transducer" in graphs else None
    for graph in () if for_one_job else graphs.values():
        graph.session()
    tokens, description = TokenList.read(folder / "tokens.txt"), contents.description
    return OnnxBackend(graphs, transducer, description, tokens, lambda: description.digest)
