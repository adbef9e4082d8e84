"""Opening ONNX files: our exports, and icefall's and ZIPA's."""

import hashlib
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from zipa.audio.features import HOP, MEL_BINS
from zipa.backends.base import Timing
from zipa.backends.onnx import FORMAT_VERSION, METADATA_KEY, Description, EncoderGraph, OnnxBackend, OnnxTransducerHead
from zipa.errors import ZipaError, some
from zipa.files import digest
from zipa.ipa.tokens import TokenList
from zipa.models.licences import sources_of_file
from zipa.onnx_runtime import Session
from zipa.search.options import Head


def is_export(path: Path, precision: str) -> bool:
    """A folder that holds the original as well means the original, unless it has the int8 files that are wanted."""
    if path.suffix == ".onnx" or (precision == "int8" and any(path.glob("*.int8.onnx"))):
        return True
    originals = "model.safetensors", "model/model.safetensors", "*.pth"
    return any(path.glob("*.onnx")) and not any(any(path.glob(pattern)) for pattern in originals)


def open_export(path: Path, precision: str = "fp32", tokens_file: Path | None = None) -> OnnxBackend:
    """`path` is a folder, a CTC model's file, or a transducer's encoder."""
    files = _files_in(path, precision) if path.is_dir() else [path]
    graphs = {_head_of(graph): graph for graph in map(EncoderGraph, files)}
    transducer = transducer_beside(graphs["transducer"].path) if "transducer" in graphs else None
    graph = graphs.get("transducer") or graphs["ctc"]
    file, session = graph.path, graph.session()

    beside = file.with_name("tokens.txt")
    if not (tokens_file or beside).exists():
        raise ZipaError(f"there is no tokens.txt beside {file}; name the token list with --tokens")
    tokens = TokenList.read(tokens_file or beside)
    count = (transducer.joiner if transducer else session).outputs[0].shape[-1]
    if isinstance(count, int) and count != len(tokens):
        raise ZipaError(f"{file} has {count} outputs, but its token list has {len(tokens)} tokens")

    description = _own_description(session, file) or _foreign_description(session, file)
    if description.digest:  # ours. 0.2.0 tied the tokens only by writing them beside the weights
        own = TokenList.read(beside) if beside.exists() else tokens
        tokens.check_is(description.tokens_digest or own.digest(), file)
    return OnnxBackend(graphs, transducer, description, tokens, partial(_digest, files, tokens))


def transducer_beside(encoder: Path) -> OnnxTransducerHead:
    """The decoder and joiner are taken in float32 where there is a choice: they can then run many rows at once."""

    def part(name: str) -> Path:
        same = encoder.with_name(encoder.name.replace("encoder", name, 1))
        in_fp32 = same.with_name(same.name.replace(".int8", ""))
        return in_fp32 if in_fp32.exists() else same

    return OnnxTransducerHead(part("decoder"), part("joiner"))


def _files_in(folder: Path, precision: str) -> list[Path]:
    """A file for each head, in the precision that was asked for if there is one."""
    files = []
    for pattern in ("model*.onnx", "encoder*.onnx"):
        found = sorted(folder.glob(pattern))
        in_int8 = [path for path in found if ".int8." in path.name]
        in_fp32 = [path for path in found if path not in in_int8 and ".fp16." not in path.name]
        if len(chosen := (in_int8 if precision == "int8" else in_fp32 or in_int8 or found)) > 1:
            raise ZipaError(f"{folder} has several models; pass one of {some([path.name for path in chosen])}")
        files += chosen
    if not files:
        raise ZipaError(f"{folder} has no {precision} export named model*.onnx or encoder*.onnx; pass the file itself")
    return files


def _head_of(graph: EncoderGraph) -> Head:
    session = graph.session()
    if [spec.name for spec in session.inputs] != ["x", "x_lens"]:
        raise ZipaError(f"{graph.path} is not a CTC model or a transducer's encoder: it does not take x and x_lens")
    return "transducer" if session.outputs[0].name == "encoder_out" else "ctc"


def _own_description(session: Session, path: Path) -> Description | None:
    if METADATA_KEY not in session.metadata:
        return None
    stored = msgspec.json.decode(session.metadata[METADATA_KEY])
    if stored["format_version"] != FORMAT_VERSION:
        raise ZipaError(f"{path} has format version {stored['format_version']}; upgrade zipa")
    return msgspec.convert(stored, Description)


def _foreign_description(session: Session, path: Path) -> Description:
    """It is taken to be a Zipformer. Its frame rate shows in what it makes of a second of input."""
    frames = session(np.zeros((1, 100, MEL_BINS), np.float32), np.array([100], np.int64))[0]
    downsampling = round(46 / frames.shape[1])
    timing = Timing(2 * HOP * downsampling, 0.035, 16 * HOP, 9 * HOP - HOP // 2)
    return Description(FORMAT_VERSION, "fbank", timing, sources_of_file(path), digest="", padding_matters=True)


def _digest(files: list[Path], tokens: TokenList) -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files], tokens.symbols)
