"""Checkpoints of XEUS and PhoneticXEUS. ESPnet's names for things are confined to this file."""

import re
from collections.abc import Mapping

from torch import Tensor

from zipa.models.branchformer import BranchformerConfig
from zipa.models.model import IntermediateConfig, ModelConfig

_CONDITIONED = (4, 8, 12)
"""No tensor shows this, nor the number of heads. Both are as released."""
_RENAMES = {
    r"^frontend\.layers\.(\d+)\.conv": r"encoder.front_end.convolutions.\1",
    r"^frontend\.layers\.(\d+)\.layer_norm": r"encoder.front_end.norms.\1",
    r"^preencoder\.linear_out": "encoder.projection",
    r"embed\.0\.convs\.0\.bias": "position.bias",
    r"embed\.0\.convs\.0\.(parametrizations\.weight\.original0|weight_g)": "position.size",
    r"embed\.0\.convs\.0\.(parametrizations\.weight\.original1|weight_v)": "position.direction",
    r"\.encoders\.": ".layers.",
    r"attn\.linear_q": "query",
    r"attn\.linear_k": "key",
    r"attn\.linear_v": "value",
    r"attn\.linear_out": "attention_output",
    r"cgmlp\.channel_proj1\.0": "local_input",
    r"cgmlp\.channel_proj2": "local_output",
    r"cgmlp\.csgu\.norm": "gate_norm",
    r"cgmlp\.csgu\.conv": "gate",
    r"norm_ff_macaron": "feed_forward1.0",
    r"norm_ff": "feed_forward2.0",
    r"feed_forward_macaron\.": "feed_forward1.",
    r"feed_forward\.": "feed_forward2.",
    r"\.w_1\.": ".1.",
    r"\.w_2\.": ".4.",
    r"norm_mha": "attention_norm",
    r"norm_mlp": "local_norm",
    r"norm_final|after_norm": "norm",
    r"depthwise_conv_fusion": "mix",
    r"merge_proj": "merge",
    r"^encoder\.conditioning_layer": "conditioning",
    r"^ctc\.ctc_lo": "ctc",
}


def is_xeus(state: Mapping[str, Tensor]) -> bool:
    return "preencoder.linear_out.weight" in state


def convert(state: Mapping[str, Tensor]) -> tuple[ModelConfig, dict[str, Tensor]]:
    """The architecture, and the weights under our names. Raises `KeyError` if a tensor is missing."""
    weights = {}
    for key, tensor in state.items():
        for old, new in _RENAMES.items():
            key = re.sub(old, new, key)
        weights[key] = tensor
    dim, group_width, position_kernel = weights["encoder.position.direction"].shape
    gated_dim, _, kernel = weights["encoder.layers.0.gate.weight"].shape
    encoder = BranchformerConfig(
        layers=sum(key.endswith(".merge.weight") for key in weights),
        dim=dim,
        feedforward_dim=len(weights["encoder.layers.0.feed_forward1.1.bias"]),
        gated_dim=gated_dim,
        kernel=kernel,
        merge_kernel=weights["encoder.layers.0.mix.weight"].shape[-1],
        front_end_dim=weights["encoder.projection.weight"].shape[1],
        position_kernel=position_kernel,
        position_groups=dim // group_width,
    )
    intermediate = IntermediateConfig(_CONDITIONED, conditioning=True) if "conditioning.bias" in weights else None
    return ModelConfig(encoder, intermediate=intermediate), weights
