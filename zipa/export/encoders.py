"""The encoders whose ONNX graphs are built from their weights, with their self-conditioning and any frozen head."""

import numpy as np

from zipa.export import whisper, zipformer
from zipa.export.layers import Layers, Weights, array, gelu, layer_norm
from zipa.export.streams import Extent, Stream, Tap
from zipa.models.encoder import Encoder
from zipa.models.frozen import Base, Block, Frozen
from zipa.models.intermediate import InnerCtc
from zipa.models.whisper import Whisper
from zipa.models.zipformer.encoder import Zipformer
from zipa.onnx_graph import Value

_EXACT = Layers(in_int8=False)


def can_encode(encoder: Encoder) -> bool:
    return isinstance(encoder.base.encoder if isinstance(encoder, Frozen) else encoder, Zipformer | Whisper)


def encode(layers: Layers, encoder: Encoder, features: Value, lengths: Value, tap: Tap) -> Stream:
    """`layers` are not used for a frozen encoder's head, which stays in float32."""
    if isinstance(encoder, Zipformer):
        return zipformer.encode(layers, encoder, features, lengths, tap)
    if isinstance(encoder, Whisper):
        return whisper.encode(layers, encoder, features, lengths, tap)
    assert isinstance(encoder, Frozen)
    head, (frames, extent) = encoder.head, _base(layers, encoder.base, features, lengths)
    x = _EXACT.linear((frames - array(head.centre)) * array(head.scale), Weights.of(head.projection))
    for number, block in enumerate(head.layers, start=1):
        assert isinstance(block, Block)
        x = tap(number, _block(block, x, extent))
    x = layer_norm(x, head.norm)
    if head.correction:
        output = frames.slice(1, encoder.base.width - head.output_dim, encoder.base.width)
        x = output + _EXACT.linear(x, Weights.of(head.correction))
    return Stream(x, extent)


def conditioning(inner: InnerCtc | None, encoder: Encoder) -> Tap:
    def conditioned(stage: int, x: Value) -> Value:
        if not (inner and inner.conditioning and stage in inner.after):
            return x
        width = encoder.stage_dims[stage - 1]
        first, second = Weights.of(inner.predictor), Weights.of(inner.conditioning)
        posteriors = _EXACT.linear(x, Weights(first.weight[:, :width], first.bias)).op("Softmax")
        return x + _EXACT.linear(posteriors, Weights(second.weight[:width], second.bias[:width]))

    return conditioned


def _base(layers: Layers, base: Base, features: Value, lengths: Value) -> Stream:
    conditioned, stages = conditioning(base.inner_ctc, base.encoder), {}

    def tap(stage: int, x: Value) -> Value:
        stages[stage] = conditioned(stage, x)
        return stages[stage]

    output, extent = encode(layers, base.encoder, features, lengths, tap)
    parts = []
    for stage in base.config.stages:
        x, dim = stages[stage], base.encoder.stage_dims[stage - 1]
        if base.stride > 1:
            x = x.reshape(extent.batch, -1, dim).slice(1, 0, extent.frames * base.stride, base.stride).reshape(-1, dim)
        parts.append(x.op("LayerNormalization", np.ones(dim)))
    return Stream(features.graph.op("Concat", *parts, *[output] * base.config.residual, axis=1), extent)


def _block(module: Block, x: Value, extent: Extent) -> Value:
    dim, margin = module.mix.in_channels, int(module.mix.padding[0])
    masked = (extent.unfold(x, dim) * extent.valid().unsqueeze(2)).transpose(0, 2, 1)
    mixed = masked.op("Conv", *Weights.of(module.mix), group=dim, pads=(margin, margin)).transpose(0, 2, 1)
    hidden = gelu(_EXACT.linear(layer_norm(mixed.reshape(-1, dim), module.norm), Weights.of(module.widen)))
    return x + _EXACT.linear(hidden, Weights.of(module.narrow))
