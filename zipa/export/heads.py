"""An encoder with one of its heads, and the parts of a transducer, as ONNX graphs."""

import numpy as np
import onnx

from zipa.audio.torch_features import Waveform
from zipa.export.encoders import conditioning, encode
from zipa.export.layers import Layers, Weights, array
from zipa.models.model import PhoneModel
from zipa.models.transducer import GROUP_WIDTH, NOTHING, Transducer
from zipa.onnx_graph import Graph, Port
from zipa.search.options import Head

OUTPUT_NAMES = {"ctc": ("log_probs", "log_probs_len"), "transducer": ("encoder_out", "encoder_out_lens")}


def encoder_graph(model: PhoneModel, head: Head, in_int8: bool) -> onnx.ModelProto:
    """Only the encoder is quantised."""
    assert not isinstance(model.features, Waveform)
    graph, exact = Graph(), Layers(in_int8=False)
    features = graph.input("x", Port(np.float32, ("N", "T", model.features.filters.shape[1])))
    lengths = graph.input("x_lens", Port(np.int64, ("N",)))
    tap = conditioning(model.inner_ctc, model.encoder)
    rows, extent = encode(Layers(in_int8), model.encoder, features, lengths, tap)
    last = model.transducer.from_encoder if model.transducer and head == "transducer" else model.ctc
    assert last
    rows = exact.linear(rows, Weights.of(last))
    frames = extent.unfold(rows.op("LogSoftmax") if head == "ctc" else rows, last.out_features)
    frames_name, lengths_name = OUTPUT_NAMES[head]
    graph.output(frames_name, Port(np.float32, ("N", "U", last.out_features)), frames)
    graph.output(lengths_name, Port(np.int64, ("N",)), extent.lengths)
    return graph.finished()


def decoder_graph(head: Transducer) -> onnx.ModelProto:
    graph = Graph()
    contexts = graph.input("y", Port(np.int64, ("N", head.context)))
    embeddings = array(head.embedding.weight)
    assert NOTHING == -1  # which picks the last row
    embedded = graph.op("Gather", np.pad(embeddings, ((0, 1), (0, 0))), contexts)
    dim = embeddings.shape[1]
    mixed = embedded.transpose(0, 2, 1).op("Conv", array(head.mix.weight), group=dim // GROUP_WIDTH)
    states = Layers(in_int8=False).linear(mixed.reshape(-1, dim).op("Relu"), Weights.of(head.from_decoder))
    graph.output("decoder_out", Port(np.float32, ("N", head.from_decoder.out_features)), states)
    return graph.finished()


def joiner_graph(head: Transducer, in_int8: bool) -> onnx.ModelProto:
    graph, port = Graph(), Port(np.float32, ("N", head.output.in_features))
    joined = graph.input("encoder_out", port) + graph.input("decoder_out", port)
    logits = Layers(in_int8).linear(joined.op("Tanh"), Weights.of(head.output))
    graph.output("logit", Port(np.float32, ("N", head.output.out_features)), logits)
    return graph.finished()
