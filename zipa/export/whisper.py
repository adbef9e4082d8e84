"""Whisper's encoder as an ONNX graph. Each function here does what the module that it is given does."""

from zipa.export.layers import Layers, Weights, array, gelu, layer_norm
from zipa.export.streams import Extent, Stream, Tap
from zipa.models.whisper import FrontEnd, Layer, Whisper
from zipa.onnx_graph import Value

_MASKED = 1e9


def encode(layers: Layers, encoder: Whisper, features: Value, lengths: Value, tap: Tap) -> Stream:
    given = Extent(features.size(0), features.size(1), lengths)
    extent = Extent(given.batch, (given.frames + 1) / 2, (lengths + 1) / 2)
    x = _front_end(encoder.front_end, features, given, extent).reshape(-1, encoder.output_dim)
    for number, layer in enumerate(encoder.layers, start=1):
        assert isinstance(layer, Layer)
        x = x + _attention(layers, layer, layer_norm(x, layer.attention_norm), extent)
        hidden = gelu(layers.linear_by_row(layer_norm(x, layer.feed_forward_norm), Weights.of(layer.widen)))
        x = tap(number, x + layers.linear_by_row(hidden, Weights.of(layer.narrow)))
    return Stream(layer_norm(x, encoder.norm), extent)


def _front_end(module: FrontEnd, features: Value, given: Extent, extent: Extent) -> Value:
    x, valid = features.transpose(0, 2, 1), given.valid().unsqueeze(1)
    for convolution in (module.first, module.second):
        x = gelu((x * valid).op("Conv", *Weights.of(convolution), strides=convolution.stride, pads=(1, 1)))
    angles = x.graph.range(0, extent.frames).to_float().unsqueeze(1) * array(module.rates)
    return x.transpose(0, 2, 1) + angles.op("Sin").op("Concat", angles.op("Cos"), axis=1)


def _attention(layers: Layers, module: Layer, x: Value, extent: Extent) -> Value:
    dim = module.query.out_features
    head_dim = dim // module.heads
    query, key, value = (
        extent.unfold(layers.linear_by_row(x, Weights.of(part)), module.heads, head_dim)
        for part in (module.query, module.key, module.value)
    )
    scores = query.transpose(0, 2, 1, 3) @ key.transpose(0, 2, 3, 1) * head_dim**-0.5
    weights = (scores + ((extent.valid() - 1.0) * _MASKED).unsqueeze(1, 2)).op("Softmax")
    attended = (weights @ value.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3).reshape(-1, dim)
    return layers.linear_by_row(attended, Weights.of(module.attention_output))
