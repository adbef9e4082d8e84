"""A trained Zipformer as an ONNX graph. Each function here does what the module that it is given does.

Tracing the modules gives three times as many operators and takes ten times as long.
"""

import math

import numpy as np
from torch import nn

from zipa.export.layers import Layers, Scaled, Weights, array, convolve
from zipa.export.streams import Extent, Stream, Tap
from zipa.models.zipformer.attention import AttentionWeights, NonlinearAttention, SelfAttention
from zipa.models.zipformer.encoder import Stack, Zipformer
from zipa.models.zipformer.front_end import BANDS, CHANNELS, ConvNeXtFrontEnd, LightFrontEnd
from zipa.models.zipformer.layer import Convolution, FeedForward, Layer
from zipa.models.zipformer.parts import BiasNorm, Bypass, Downsample
from zipa.onnx_graph import Value


def encode(layers: Layers, encoder: Zipformer, features: Value, lengths: Value, tap: Tap) -> Stream:
    extent = Extent(features.size(0), (features.size(1) - 7) / 2, ((lengths - 7) / 2).op("Max", 0))
    if isinstance(encoder.front_end, ConvNeXtFrontEnd):
        x = _convnext_front_end(layers, encoder.front_end, features, extent)
    else:
        assert isinstance(encoder.front_end, LightFrontEnd)
        x = _light_front_end(layers, encoder.front_end, features)
    outputs, width = [], encoder.stage_dims[0]
    for number, stack in enumerate(encoder.stacks, start=1):
        assert isinstance(stack, Stack)
        x = x if stack.dim == width else x.op("Pad", (0, 0, 0, stack.dim - width))
        x, width = tap(number, _stack(layers, stack, x, extent)), stack.dim
        outputs.append(x)
    for earlier, dim in zip(reversed(outputs), reversed(encoder.stage_dims), strict=True):
        if dim > width:
            x, width = x.op("Concat", earlier.slice(1, width, dim), axis=1), dim
    return _downsample(encoder.downsample, x, extent, width) if encoder.downsample else Stream(x, extent)


def _convnext_front_end(layers: Layers, module: ConvNeXtFrontEnd, features: Value, extent: Extent) -> Value:
    hidden = Scaled(features.unsqueeze(1))
    for convolution in module.convolutions:
        assert isinstance(convolution, nn.Conv2d)
        layer = layers.before_swoosh(hidden.folded_into(Weights.of(convolution)), module.activation)
        convolved = hidden.value.op("Conv", *layer, strides=convolution.stride, pads=convolution.padding * 2)
        if convolution is module.convolutions[-1]:
            convolved = convolved.transpose(0, 2, 3, 1)
        hidden = layers.swoosh(convolved, module.activation)
    x = hidden.applied() * extent.valid().unsqueeze(2, 3)
    mixed = convolve(x, Weights.of(module.depthwise), group=CHANNELS, pads=module.depthwise.padding * 2)
    hidden = layers.activated(mixed.reshape(-1, CHANNELS), Weights.of(module.expand), module.hidden_activation)
    x = x.reshape(-1, CHANNELS) + layers.linear(hidden, Weights.of(module.contract))
    return _norm(module.norm, layers.linear(x.reshape(-1, BANDS * CHANNELS), Weights.of(module.output)))


def _light_front_end(layers: Layers, module: LightFrontEnd, features: Value) -> Value:
    hidden = Scaled((features.transpose(0, 2, 1) + 6.0) / 4.0)
    for convolution in (module.first, module.second):
        layer = layers.before_swoosh(hidden.folded_into(Weights.of(convolution)), module.activation)
        hidden = layers.swoosh(hidden.value.op("Conv", *layer, strides=convolution.stride), module.activation)
    x = hidden.value.op("Conv", *hidden.folded_into(Weights.of(module.third)))
    return _norm(module.norm, x.transpose(0, 2, 1).reshape(-1, module.third.out_channels))


def _stack(layers: Layers, stack: Stack, entering: Value, outer: Extent) -> Value:
    x, extent = _downsample(stack.downsample, entering, outer, stack.dim) if stack.factor > 1 else (entering, outer)
    positions = _relative_positions(extent.frames, stack.position_dim)
    for layer in stack.layers:
        assert isinstance(layer, Layer)
        x = _layer(layers, layer, x, extent, positions)
    if stack.factor == 1:
        return x
    sources = x.graph.range(0, outer.frames) / stack.factor
    return _bypass(stack.bypass, entering, _gather_frames(x, extent, sources.unsqueeze(0)).reshape(-1, stack.dim))


def _downsample(module: Downsample, x: Value, extent: Extent, dim: int) -> Stream:
    factor = module.factor
    fewer = Extent(extent.batch, (extent.frames + (factor - 1)) / factor, (extent.lengths + (factor - 1)) / factor)
    times = x.graph.range(0, fewer.frames * factor).op("Min", extent.lengths.unsqueeze(1) - 1)
    groups = _gather_frames(x, extent, times).reshape(-1, factor, dim)
    return Stream((groups * array(module.logits.softmax(0))[:, None]).op("ReduceSum", (1,), keepdims=0), fewer)


def _gather_frames(x: Value, extent: Extent, times: Value) -> Value:
    """For each utterance, its frames at `times`, which is (batch or 1, count)."""
    firsts = x.graph.range(0, extent.batch) * extent.frames
    return x.op("Gather", firsts.unsqueeze(1) + times)


def _relative_positions(frames: Value, dim: int) -> Value:
    """(dim, 2 × frames), for the offsets from `1 - frames` to `frames`."""
    offsets = frames.graph.range(frames.op("Neg") + 1, frames + 1).to_float()
    compressed = offsets.op("Sign") * (offsets.op("Abs") / math.sqrt(dim) + 1.0).op("Log")
    angles = (compressed * (2 * math.pi / math.sqrt(dim))).op("Atan") * np.arange(1.0, dim // 2 + 1)[:, None, None]
    waves = angles.op("Cos").op("Concat", angles.op("Sin"), axis=1).reshape(dim, -1)
    return waves.slice(0, 0, -1).op("Pad", (0, 0, 1, 0), 1.0)


def _layer(layers: Layers, layer: Layer, x: Value, extent: Extent, positions: Value) -> Value:
    entering = x
    weights = _attention_weights(layers, layer.attention_weights, x, extent, positions)
    x = x + _feed_forward(layers, layer.feed_forward1, x)
    x = x + _nonlinear_attention(layers, layer.nonlinear_attention, x, extent, weights)
    x = x + _self_attention(layers, layer.attention1, x, extent, weights, layer.attention_weights.heads)
    x = x + _convolution(layers, layer.convolution1, x, extent)
    x = x + _feed_forward(layers, layer.feed_forward2, x)
    x = _bypass(layer.middle_bypass, entering, x)
    x = x + _self_attention(layers, layer.attention2, x, extent, weights, layer.attention_weights.heads)
    x = x + _convolution(layers, layer.convolution2, x, extent)
    x = x + _feed_forward(layers, layer.feed_forward3, x)
    return _bypass(layer.bypass, entering, _norm(layer.norm, x))


def _attention_weights(layers: Layers, module: AttentionWeights, x: Value, extent: Extent, positions: Value) -> Value:
    """(batch, head, query, key)."""
    heads, frames = module.heads, extent.frames
    projected = (layers.linear(x, part) for part in Weights.of(module.input).split(*module.widths))
    queries, keys, position_queries = (extent.unfold(part, heads, -1).transpose(0, 2, 1, 3) for part in projected)
    by_head = array(module.position.weight).reshape(heads, -1, module.position.in_features)
    by_offset = position_queries @ x.graph.op("MatMul", by_head, positions)
    # Read back with rows that are one shorter, each query's offsets begin one place further left than the last's.
    shifted = by_offset.reshape(0, 0, -1).slice(2, frames - 1, -1)
    by_key = shifted.reshape(0, 0, frames, -1).slice(3, 0, frames)
    padding = (extent.valid() - 1.0) * 1e4
    return (queries @ keys.transpose(0, 1, 3, 2) + by_key + padding.unsqueeze(1, 2)).op("Softmax")


def _feed_forward(layers: Layers, module: FeedForward, x: Value) -> Value:
    return layers.linear(layers.activated(x, Weights.of(module.input), module.activation), Weights.of(module.output))


def _nonlinear_attention(layers: Layers, module: NonlinearAttention, x: Value, extent: Extent, weights: Value) -> Value:
    width = module.output.in_features
    gate, values, output_gate = (layers.linear(x, part) for part in Weights.of(module.input).split(*[width] * 3))
    attended = weights.op("Gather", 0, axis=1) @ extent.unfold(values * gate.op("Tanh"), width)
    return layers.linear(attended.reshape(-1, width) * output_gate, Weights.of(module.output))


def _self_attention(
    layers: Layers, module: SelfAttention, x: Value, extent: Extent, weights: Value, heads: int
) -> Value:
    values = extent.unfold(layers.linear(x, Weights.of(module.input)), heads, -1).transpose(0, 2, 1, 3)
    attended = (weights @ values).transpose(0, 2, 1, 3).reshape(-1, module.output.in_features)
    return layers.linear(attended, Weights.of(module.output))


def _convolution(layers: Layers, module: Convolution, x: Value, extent: Extent) -> Value:
    dim, reach = module.output.in_features, int(module.depthwise.padding[0])
    values, gate = (layers.linear(x, part) for part in Weights.of(module.input).split(dim, dim))
    gated = values * gate.op("Sigmoid") * extent.valid().reshape(-1, 1)
    taps, bias = layers.before_swoosh(Weights.of(module.depthwise), module.activation)
    image = gated.reshape(extent.batch, 1, extent.frames, dim)
    mixed = convolve(image, Weights(taps[:, :, None], bias), group=dim, pads=(0, reach, 0, reach))
    return layers.linear(layers.swoosh(mixed.reshape(-1, dim), module.activation), Weights.of(module.output))


def _norm(module: BiasNorm, x: Value) -> Value:
    centred = x - array(module.bias)
    root_mean_square = (centred * centred).op("ReduceMean", axes=(1,)).op("Sqrt")
    return x * (math.exp(module.log_scale.item()) / root_mean_square)


def _bypass(module: Bypass, before: Value, after: Value) -> Value:
    return before + (after - before) * array(module.scale)
