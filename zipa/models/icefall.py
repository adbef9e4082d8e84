"""Checkpoints of ZIPA and icefall. Their names for things are confined to this file."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from zipa.errors import ZipaError
from zipa.models.model import ModelConfig, PhoneModel
from zipa.models.transducer import TransducerConfig
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.front_end import BANDS, CHANNELS

_UNUSED = re.compile(r"layers\.\d+\.bypass_scale$")
"""Every layer stores this parameter, and none reads it."""

_RENAMES = [
    (re.compile(old), new)
    for old, new in {
        r"^encoder_embed\.": "encoder.front_end.",
        r"\.conv\.0\.": ".convolutions.0.",
        r"\.conv\.4\.": ".convolutions.1.",
        r"\.conv\.7\.": ".convolutions.2.",
        r"convnext\.pointwise_conv1": "expand",
        r"convnext\.pointwise_conv2": "contract",
        r"(convnext\.)?depthwise_conv": "depthwise",
        r"\.out_norm\.": ".norm.",
        r"\.encoders\.(\d+)(\.encoder)?\.": r".stacks.\1.",
        r"downsample(_output)?\.bias": "downsample.logits",
        r"out_combiner": "bypass",
        r"bypass_mid": "middle_bypass",
        r"bypass_scale": "scale",
        r"self_attn_weights": "attention_weights",
        r"self_attn(\d)": r"attention\1",
        r"nonlin_attention": "nonlinear_attention",
        r"conv_module": "convolution",
        r"linear_pos": "position",
        r"\.in_proj\.": ".input.",
        r"\.(out|out_proj|output_linear)\.": ".output.",
        r"^ctc_output\.1": "ctc",
        r"^decoder\.conv": "decoder.mix",
        r"^(decoder|joiner)\.": "transducer.",
        r"(encoder|decoder)_proj": r"from_\1",
        r"^simple_am_proj": "transducer.simple_from_encoder",
        r"^simple_lm_proj": "transducer.simple_from_decoder",
    }.items()
]

_RENAMES_BACK = {
    r"^encoder\.front_end\.(.*)depthwise": r"encoder_embed.\1convnext.depthwise",
    r"^encoder\.front_end\.": "encoder_embed.",
    **{rf"convolutions\.{ours}": f"conv.{theirs}" for ours, theirs in enumerate((0, 4, 7))},
    r"expand": "convnext.pointwise_conv1",
    r"contract": "convnext.pointwise_conv2",
    r"depthwise": "depthwise_conv",
    r"embed\.norm": "embed.out_norm",
    r"embed\.output": "embed.out",
    r"stacks\.(\d+)\.bypass": r"stacks.\1.out_combiner",
    r"stacks": "encoders",
    r"^encoder\.downsample": "encoder.downsample_output",
    r"logits": "bias",
    r"middle_bypass": "bypass_mid",
    r"\.scale$": ".bypass_scale",
    r"\.attention": ".self_attn",
    r"nonlinear_attention": "nonlin_attention",
    r"convolution": "conv_module",
    r"position": "linear_pos",
    r"^ctc": "ctc_output.1",
    r"^transducer\.embedding": "decoder.embedding",
    r"^transducer\.mix": "decoder.conv",
    r"^transducer\.output": "joiner.output_linear",
    r"^transducer\.from_(encoder|decoder)": r"joiner.\1_proj",
    r"^transducer\.simple_from_encoder": "simple_am_proj",
    r"^transducer\.simple_from_decoder": "simple_lm_proj",
    r"\.input\.": ".in_proj.",
    r"\.output\.": ".out_proj.",
}


def state_dict(model: PhoneModel) -> dict[str, Tensor]:
    """The weights as the original code has them."""
    shape = model.config.encoder
    if not isinstance(shape, ZipformerConfig) or shape.front_end != "convnext" or model.conditioning:
        raise ZipaError(
            "icefall has only the Zipformer with the convnext front end and no conditioning; export to onnx"
        )
    state = {"encoder.downsample_output.bias": torch.zeros(1)}
    for key, tensor in model.state_dict().items():
        if key.startswith(("spelling.", "decoder.")):  # the other heads do without these
            continue
        for old, new in _RENAMES_BACK.items():
            key = re.sub(old, new, key)
        if (stack := re.match(r"encoder\.encoders\.(\d+)\.(?=layers)", key)) and shape.downsampling[int(stack[1])] > 1:
            key = f"{stack[0]}encoder.{key[stack.end() :]}"
        if "pointwise_conv" in key and tensor.ndim == 2:
            tensor = tensor[..., None, None]
        elif key == "encoder_embed.out.weight":
            tensor = tensor.unflatten(1, (BANDS, CHANNELS)).mT.flatten(1)
        elif key.endswith(".bypass.bypass_scale"):
            state[key.replace(".bypass.", ".")] = torch.full_like(tensor, 0.5)  # see _UNUSED
        state[key] = tensor.clone()
    return state


def convert(state: Mapping[str, Tensor], settings: Mapping[str, Any]) -> tuple[ModelConfig, dict[str, Tensor]]:
    """The architecture, and the weights under our names. Raises `KeyError` if a tensor is missing."""
    return _architecture(state, settings), _weights(state)


def _weights(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    converted = {}
    for key, tensor in state.items():
        # At 50 Hz the last downsampling is a mean of one frame.
        if _UNUSED.search(key) or (key == "encoder.downsample_output.bias" and len(tensor) == 1):
            continue
        if "pointwise_conv" in key and tensor.ndim == 4:
            tensor = tensor.flatten(1)
        elif key == "encoder_embed.out.weight":  # our front end keeps channels last
            tensor = tensor.unflatten(1, (CHANNELS, BANDS)).mT.flatten(1)
        for old, new in _RENAMES:
            key = old.sub(new, key)
        converted[key] = tensor
    return converted


def _architecture(state: Mapping[str, Tensor], settings: Mapping[str, Any]) -> ModelConfig:
    """Tensor shapes show all but the position dimensions of a head, for which stored settings or 4 are used."""
    stacks = [f"encoder.encoders.{i}." for i in range(len({k.split(".")[2] for k in state if ".encoders." in k}) or 1)]
    downsampling = [len(state.get(f"{stack}downsample.bias", [0])) for stack in stacks]
    layers = [
        stack + ("encoder.layers." if n > 1 else "layers.") for stack, n in zip(stacks, downsampling, strict=True)
    ]

    def sizes(name: str, axis: int = 0) -> tuple[int, ...]:
        return tuple(state[f"{prefix}0.{name}"].shape[axis] for prefix in layers)

    position_head_dim = int(str(settings.get("pos_head_dim", 4)).split(",")[0])
    heads = tuple(size // position_head_dim for size in sizes("self_attn_weights.linear_pos.weight"))

    def for_each_head(name: str) -> int:
        (width, *others) = {size // count for size, count in zip(sizes(name), heads, strict=True)}
        if others:
            raise ValueError("its stacks differ in the size of their attention heads")
        return width

    dims = sizes("norm.bias")
    released = ZipformerConfig().unmasked_dims if len(dims) == len(ZipformerConfig().dims) else dims
    unmasked = [int(n) for n in str(settings.get("encoder_unmasked_dim", "")).split(",") if n] or released
    encoder = ZipformerConfig(
        layers=tuple(sum(key.startswith(prefix) and key.endswith(".norm.bias") for key in state) for prefix in layers),
        dims=dims,
        downsampling=tuple(downsampling),
        feedforward_dims=sizes("feed_forward2.in_proj.bias"),
        unmasked_dims=tuple(unmasked) * (len(dims) // len(unmasked)),
        heads=heads,
        kernels=sizes("conv_module1.depthwise_conv.weight", -1),
        query_dim=(for_each_head("self_attn_weights.in_proj.bias") - position_head_dim) // 2,
        value_dim=for_each_head("self_attn1.in_proj.bias"),
        position_head_dim=position_head_dim,
        position_dim=sizes("self_attn_weights.linear_pos.weight", 1)[0],
        output_downsampling=len(state["encoder.downsample_output.bias"]),
    )
    transducer = None
    if "joiner.output_linear.weight" in state:
        decoder_dim, _, context = state["decoder.conv.weight"].shape
        transducer = TransducerConfig(decoder_dim, state["joiner.output_linear.weight"].shape[1], context)
    return ModelConfig(encoder, "ctc_output.1.weight" in state, transducer)
