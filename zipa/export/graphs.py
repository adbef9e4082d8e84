"""The ONNX files of a model. The names of files, inputs, outputs and metadata are icefall's."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import onnx

from zipa.audio.torch_features import pad_waveforms
from zipa.backends.onnx import FORMAT_VERSION, METADATA_KEY, Description
from zipa.backends.pytorch import head_output, timing_of
from zipa.export.checking import example_audio
from zipa.export.encoders import can_encode
from zipa.export.heads import OUTPUT_NAMES, decoder_graph, encoder_graph, joiner_graph
from zipa.export.tracing import traced
from zipa.models.frozen import FrozenConfig
from zipa.models.model import PhoneModel
from zipa.models.store import model_digest
from zipa.models.zipformer.config import ZipformerConfig
from zipa.search.options import Head

_STEM = "-epoch-999-avg-1"
_LARGEST_FILE = 2_000_000_000
"""Beyond this, ONNX keeps the weights in a second file."""


class GraphFile(NamedTuple):
    name: str
    graph: onnx.ModelProto
    metadata: dict[str, str]
    head: Head | None = None
    """For a graph that takes features."""

    def save(self, folder: Path) -> Path:
        onnx.helper.set_model_props(self.graph, self.metadata)
        is_large = sum(len(tensor.raw_data) for tensor in self.graph.graph.initializer) > _LARGEST_FILE
        onnx.save(self.graph, folder / self.name, save_as_external_data=is_large, location=f"{self.name}.data")
        return folder / self.name


def is_built_directly(model: PhoneModel) -> bool:
    """Other encoders are traced."""
    return can_encode(model.encoder)


def describe(model: PhoneModel, precision: str) -> Description:
    return Description(
        FORMAT_VERSION,
        model.features.kind,
        timing_of(model),
        model.sources,
        model_digest(model),
        padding_matters=precision == "int8",
        tokens_digest=model.tokens.digest(),
        default_method=model.default_method,
        whole_seconds=model.encoder.whole_seconds,
    )


def graph_files(model: PhoneModel, description: Description, precision: str) -> Iterator[GraphFile]:
    in_int8 = precision == "int8"
    suffix = ".int8.onnx" if in_int8 else ".onnx"
    shape = model.config.encoder.base if isinstance(model.config.encoder, FrozenConfig) else model.config.encoder
    kind = "zipformer2" if isinstance(shape, ZipformerConfig) else str(shape.__struct_config__.tag)
    common = {"version": "1", "model_author": "zipa", METADATA_KEY: msgspec.json.encode(description).decode()}
    if model.ctc:
        facts = {"model_type": f"{kind}_ctc", "comment": f"non-streaming {kind} CTC"}
        yield GraphFile(f"model{suffix}", _encoder(model, "ctc", in_int8), common | facts, "ctc")
    if head := model.transducer:
        facts = {"model_type": kind, "comment": f"non-streaming {kind}"}
        yield GraphFile(f"encoder{_STEM}{suffix}", _encoder(model, "transducer", in_int8), common | facts, "transducer")
        facts = {"context_size": str(head.context), "vocab_size": str(len(model.tokens))}
        yield GraphFile(f"decoder{_STEM}.onnx", decoder_graph(head), common | facts)
        facts = {"joiner_dim": str(head.output.in_features)}
        yield GraphFile(f"joiner{_STEM}.onnx", joiner_graph(head, in_int8=False), common | facts)
        if in_int8:  # for other programs
            yield GraphFile(f"joiner{_STEM}{suffix}", joiner_graph(head, in_int8), common | facts)


def _encoder(model: PhoneModel, head: Head, in_int8: bool) -> onnx.ModelProto:
    if is_built_directly(model):
        return encoder_graph(model, head, in_int8)
    frames_name, lengths_name = OUTPUT_NAMES[head]
    axes = {"x": "NT", "x_lens": "N", frames_name: "NU", lengths_name: "N"}
    examples = model.features(*pad_waveforms(example_audio((2.0, 1.5))))
    return traced(model, lambda x, lengths: tuple(head_output(model, x, lengths, head)), examples, axes, in_int8)
