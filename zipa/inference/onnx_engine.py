"""Running ONNX files: our exports, and icefall's and ZIPA's."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnxruntime
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zipa.audio.fbank import HOP, MEL_BINS, Fbank
from zipa.audio.waveform import Waveform
from zipa.errors import ZipaError, some
from zipa.files import digest
from zipa.inference.engine import Engine, Timing
from zipa.ipa.tokens import TokenList
from zipa.models.device import choose_device
from zipa.models.gpus import warn_of_unused_gpus
from zipa.models.licences import sources_of_file

FORMAT_VERSION = 1
METADATA_KEY = "zipa"


class Description(msgspec.Struct):
    """What our exports say of themselves, beside icefall's metadata."""

    format_version: int
    features: str
    timing: Timing
    sources: list[dict[str, str]]
    digest: str
    padding_matters: bool
    """It does in int8, where a whole batch shares one scale, and in other projects' exports."""
    tokens_digest: str = ""


class Session:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # torch's threads have work between runs
        if not path.is_file():
            raise ZipaError(f"there is no {path}")
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors have no common class
            raise ZipaError(f"cannot load {path}: {' '.join(str(error).split())[:200]}") from None
        self.inputs, self.outputs = self._session.get_inputs(), self._session.get_outputs()
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        feed = {
            spec.name: np.ascontiguousarray(x.numpy(), np.float16 if "float16" in spec.type else None)
            for spec, x in zip(self.inputs, inputs, strict=True)
        }
        return [x.float() if x.is_floating_point() else x for x in map(torch.from_numpy, self._session.run(None, feed))]


class _Transducer:
    def __init__(self, encoder: Path) -> None:
        def beside(part: str) -> Session:
            """icefall leaves the decoder in float32."""
            same = encoder.with_name(encoder.name.replace("encoder", part, 1))
            return Session(same if same.exists() else same.with_name(same.name.replace(".int8", "")))

        self._decoder, self._joiner = beside("decoder"), beside("joiner")
        self.context = int(self._decoder.metadata.get("context_size", 2))

    def predict(self, contexts: Tensor) -> Tensor:
        return self._decoder(contexts.flatten(0, -2))[0].view(*contexts.shape[:-1], -1)

    def join(self, from_encoder: Tensor, from_decoder: Tensor) -> Tensor:
        rows = (x.flatten(0, -2) for x in torch.broadcast_tensors(from_encoder, from_decoder))
        return self._joiner(*rows)[0].view(*from_decoder.shape[:-1], -1)


class OnnxEngine(Engine):
    def __init__(self, path: Path, device: str = "cpu", precision: str = "fp32", tokens: Path | None = None) -> None:
        """`path` is a folder, a CTC model's file, or a transducer's encoder."""
        if device == "auto":
            warn_of_unused_gpus("an ONNX model")
            device = "cpu"
        self.device = choose_device(device)
        if self.device.type != "cpu" or precision not in ("fp32", "int8"):
            raise ZipaError("ONNX files run on the CPU, in fp32 or int8; for anything else, pass the original model")
        self._files = _files_in(path, precision) if path.is_dir() else [path]
        self._sessions: dict[str, Session] = {}
        for file in self._files:
            session = Session(file)
            if [spec.name for spec in session.inputs] != ["x", "x_lens"]:
                raise ZipaError(f"{file} is not a CTC model or a transducer's encoder: it does not take x and x_lens")
            self._sessions["transducer" if session.outputs[0].name == "encoder_out" else "ctc"] = session
            self.transducer = _Transducer(file) if session.outputs[0].name == "encoder_out" else self.transducer
        self.heads = sorted(self._sessions, reverse=True)
        beside = file.with_name("tokens.txt")
        if not (tokens := tokens or beside).exists():
            raise ZipaError(f"there is no tokens.txt beside {file}; name the token list with --tokens")
        self.tokens = TokenList.read(tokens)
        self._about = about = read_description(session.metadata, file) or _foreign(session, file)
        self.timing, self.sources = about.timing, about.sources
        self.features = Fbank() if about.features == "fbank" else Waveform(about.features != "waveform")
        last = self.transducer._joiner if isinstance(self.transducer, _Transducer) else session
        if isinstance(count := last.outputs[0].shape[-1], int) and count != len(self.tokens):
            raise ZipaError(f"{file} has {count} outputs, but its token list has {len(self.tokens)} tokens")
        if about.digest:  # ours. 0.2.0 tied the tokens only by writing them beside the weights
            own = TokenList.read(beside) if beside.exists() else self.tokens
            self.tokens.check_is(about.tokens_digest or own.digest(), file)

    def run(self, features: Tensor, lengths: Tensor, head: str) -> tuple[Tensor, Tensor]:
        session = self._sessions[head]
        if not self._about.padding_matters:
            return tuple(session(features, lengths))  # type: ignore[return-value]
        alone = [session(x[None, :length], length[None])[0][0] for x, length in zip(features, lengths, strict=True)]
        return pad_sequence(alone, batch_first=True), torch.tensor([len(frames) for frames in alone])

    def digest(self) -> str:
        contents: Any = [hashlib.sha256(file.read_bytes()).hexdigest() for file in self._files]
        return digest(contents, self.tokens.symbols)


def read_description(metadata: dict[str, str], origin: Path) -> Description | None:
    if METADATA_KEY not in metadata:
        return None
    stored = msgspec.json.decode(metadata[METADATA_KEY])
    if stored["format_version"] != FORMAT_VERSION:
        raise ZipaError(f"{origin} has format version {stored['format_version']}; upgrade zipa")
    return msgspec.convert(stored, Description)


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


def _foreign(session: Session, path: Path) -> Description:
    """It is taken to be a Zipformer. Its frame rate shows in what it makes of a second of input."""
    downsampling = round(46 / session(torch.zeros(1, 100, MEL_BINS), torch.tensor([100]))[0].shape[1])
    timing = Timing(2 * HOP * downsampling, 0.035, 16 * HOP, 9 * HOP - HOP // 2)
    return Description(FORMAT_VERSION, "fbank", timing, sources_of_file(path), "", True)
