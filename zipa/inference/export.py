"""Writing a model for other programs. The names of files, inputs, outputs and metadata are icefall's."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.acceleration.twin import twin
from zipa.audio import SAMPLE_RATE
from zipa.audio.fbank import pad_waveforms
from zipa.console import log
from zipa.errors import ZipaError
from zipa.inference.engine import Engine, Timing, TorchEngine, head_output
from zipa.ipa.tokens import BLANK, TokenList
from zipa.models import foreign, icefall, licences
from zipa.models.model import PhoneModel
from zipa.models.store import model_digest
from zipa.models.transducer import NOTHING
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.swoosh import Swoosh
from zipa.outputs import Output

_STEM = "-epoch-999-avg-1"
_TOLERANCES = {"fp32": 1e-3, "int8": 0.25}
"""Of the root mean square difference from PyTorch, as a share of the outputs' spread."""
_CHECKED_SECONDS = ((0.3,), (4.1, 0.6, 2.3))
_LARGEST_FILE = 2_000_000_000
"""Beyond this, ONNX keeps the weights in a second file."""


def to_icefall(model: PhoneModel, out: Path, inputs: Sequence[Path] = ()) -> list[str]:
    state = icefall.state_dict(model)
    with _drafted(model, model_digest(model), Output(out, "export", inputs), ["model.pth"]) as draft:
        foreign.write_state_dict(state, foreign.Notes(model.tokens.digest(), model.sources), draft / "model.pth")
        return sorted(path.name for path in draft.iterdir())


def to_onnx(model: PhoneModel, out: Path, precision: str, inputs: Sequence[Path] = ()) -> list[str]:
    """Nothing is kept unless it gives PyTorch's results, on lengths and batch sizes other than those traced."""
    from zipa.inference.onnx_engine import FORMAT_VERSION, METADATA_KEY, Description, OnnxEngine

    in_int8 = precision == "int8"
    about = Description(
        FORMAT_VERSION,
        model.features.kind,
        Timing.of(model),
        model.sources,
        model_digest(model),
        in_int8,
        model.tokens.digest(),
    )
    metadata = {"version": "1", "model_author": "zipa", METADATA_KEY: msgspec.json.encode(about).decode()}
    if model.decoder:
        log.info("the attention decoder is left out; the export decodes with CTC")
    with torch.no_grad():
        graphs = list(_graphs(twin(model, {Swoosh: _ExportedSwoosh}).eval()))
    names = [f"{name}{'.int8' * (in_int8 and not name.startswith('decoder'))}.onnx" for name, _, _ in graphs]
    output = Output(out, "export", inputs)
    with _drafted(model, about.digest, output, names) as draft, torch.no_grad():
        for name, (_, graph, facts) in zip(names, graphs, strict=True):
            graph.write(draft / name, metadata | facts, quantised=".int8." in name)
        difference = _difference(TorchEngine(model, "cpu"), OnnxEngine(draft, "cpu", precision))
        if not difference <= _TOLERANCES[precision]:
            raise ZipaError(f"the export differs from PyTorch by {difference:.2g} of the spread, so it was not kept")
        log.info("checked against PyTorch: it differs by %.2g of the outputs' spread", difference)
        return sorted(path.name for path in draft.iterdir())


@contextmanager
def _drafted(model: PhoneModel, digest: str, output: Output, names: list[str]) -> Iterator[Path]:
    """Yield a folder whose files then move to the output, which may hold other forms of this model only."""
    out, stamp = output.folder, f"Model: {digest}\n"
    licence = out / licences.FILE_NAME
    occupied = any(any(out.glob(pattern)) for pattern in ("tokens.txt", "*.onnx", "model.*", "model"))
    if occupied and not (licence.exists() and licence.read_bytes().endswith(stamp.encode())):
        raise ZipaError(f"{out} holds another model; choose a new folder")
    with output.replacing("tokens.txt", licences.FILE_NAME, *names) as draft:
        model.tokens.save(draft / "tokens.txt")
        licences.write_licences(model.sources, draft, stamp)
        yield draft


class _ExportedSwoosh(Swoosh):
    """Without softplus, which would take two fifths of a model's time in ONNX Runtime."""

    def forward(self, x: Tensor) -> Tensor:
        z, steep = x - self.shift, 1 - self.slope
        lines = F.leaky_relu(z, -self.slope / steep) * steep - (self.offset + self.slope * self.shift)
        return lines - z.abs().sigmoid().log()


class _Graph(nn.Module):
    """A function of the model, with examples of its inputs and the axes of its inputs and outputs that can vary."""

    def __init__(
        self, model: nn.Module, function: Callable[..., object], examples: tuple[Tensor, ...], axes: dict[str, str]
    ) -> None:
        super().__init__()
        self.model, self._function, self._examples, self._axes = model, function, examples, axes

    def forward(self, *inputs: Tensor) -> object:
        return self._function(*inputs)

    def write(self, path: Path, metadata: dict[str, str], quantised: bool) -> None:
        import onnx

        names, count = list(self._axes), len(self._examples)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch, warnings.catch_warnings(action="ignore"):
            traced = Path(scratch) / "traced.onnx"
            torch.onnx.export(
                self.eval(), self._examples, str(traced), input_names=names[:count], output_names=names[count:],
                dynamic_axes={name: dict(enumerate(axes)) for name, axes in self._axes.items()}, opset_version=17,
                dynamo=False,
            )  # fmt: skip
            graph = onnx.load(_quantised(traced) if quantised else traced)
        onnx.helper.set_model_props(graph, metadata)
        large = sum(len(tensor.raw_data) for tensor in graph.graph.initializer) > _LARGEST_FILE
        onnx.save(graph, path, save_as_external_data=large, location=f"{path.name}.data")


def _quantised(path: Path) -> Path:
    from onnxruntime.quantization import quantize_dynamic

    target = path.with_name("quantised.onnx")
    logging.disable(logging.WARNING)  # it advises on every tensor, through the root logger
    try:
        # Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow.
        quantize_dynamic(path, target, ["MatMul"], per_channel=True, reduce_range=True, use_external_data_format=True)
    finally:
        logging.disable(logging.NOTSET)
    return target


def _graphs(model: PhoneModel) -> Iterator[tuple[str, _Graph, dict[str, str]]]:
    config, head = model.config.encoder, model.transducer
    kind = "zipformer2" if isinstance(config, ZipformerConfig) else str(config.__struct_config__.tag)
    inputs, axes = _example(model, (2.0, 1.5)), {"x": "NT", "x_lens": "N"}
    if model.ctc:
        outputs = {"log_probs": "NU", "log_probs_len": "N"}
        graph = _Graph(model, lambda x, lengths: head_output(model, x, lengths, "ctc"), inputs, axes | outputs)
        yield "model", graph, {"model_type": f"{kind}_ctc", "comment": f"non-streaming {kind} CTC"}
    if head:
        outputs = {"encoder_out": "NU", "encoder_out_lens": "N"}
        graph = _Graph(model, lambda x, lengths: head_output(model, x, lengths, "transducer"), inputs, axes | outputs)
        yield f"encoder{_STEM}", graph, {"model_type": kind, "comment": f"non-streaming {kind}"}
        contexts = _contexts(model.tokens, head.context)
        facts = {"context_size": str(head.context), "vocab_size": str(len(model.tokens))}
        yield f"decoder{_STEM}", _Graph(head, head.predict, (contexts,), {"y": "N", "decoder_out": "N"}), facts
        states = head.predict(contexts)
        graph = _Graph(head, head.join, (states, states + 1), {"encoder_out": "N", "decoder_out": "N", "logit": "N"})
        yield f"joiner{_STEM}", graph, {"joiner_dim": str(states.shape[1])}


def _contexts(tokens: TokenList, size: int) -> Tensor:
    return torch.tensor([[NOTHING] * (size - 1) + [BLANK], *([token] * size for token in range(len(tokens)))])


def _example(model: PhoneModel, durations: tuple[float, ...]) -> tuple[Tensor, Tensor]:
    """Features of a buzz that glides, swells and fades, which is nearer to speech than noise is."""
    random, waveforms = np.random.default_rng(0), []
    for seconds in durations:
        time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
        buzz = np.convolve((130 * time + 3 * np.sin(5 * time)) % 1 - 0.5, np.hanning(9) / 12, "same")
        waveforms.append(np.sin(9 * time) ** 2 * buzz + random.normal(0, 0.003, len(time)))
    return model.features(*pad_waveforms(waveforms))


def _difference(original: TorchEngine, exported: Engine) -> float:
    pairs = []
    for head in exported.heads:
        for durations in _CHECKED_SECONDS:
            inputs = _example(original.model, durations)
            (expected, lengths), (found, found_lengths) = original.run(*inputs, head), exported.run(*inputs, head)
            if not torch.equal(lengths, found_lengths):
                return torch.inf
            pairs += [(x[:n], y[:n]) for x, y, n in zip(expected, found, lengths, strict=True)]
    if (ours := original.transducer) and (theirs := exported.transducer):
        contexts = _contexts(original.tokens, ours.context)[:5]
        states = ours.predict(contexts)
        pairs += [(states, theirs.predict(contexts)), (ours.join(states, states), theirs.join(states, states))]
    return float(torch.stack([(x - y).square().mean().sqrt() / x.std() for x, y in pairs]).max())
