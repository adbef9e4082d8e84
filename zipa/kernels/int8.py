"""Linear layers in 8-bit integers, for inference on a CPU."""

import platform

import torch
from torch import Tensor, nn

from zipa.errors import ZipaError
from zipa.kernels.linear import round_rows

_LEAST_WEIGHTS = 8192
"""A smaller layer gains nothing."""


class Int8Linear(nn.Module):
    """Each output has its own scale, and so has each frame: no frame's result depends on the rest of its batch."""

    def __init__(self, layer: nn.Linear) -> None:
        from zipa.kernels import on_cpu

        super().__init__()
        self._kernels = on_cpu
        # Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow.
        top = 127 if torch.cpu._is_vnni_supported() else 63
        weight = layer.weight.detach()
        self._scales = weight.abs().amax(1).clamp(min=1e-20) / top
        self._packed = torch.ops.onednn.qlinear_prepack((weight / self._scales[:, None]).round_().char(), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach()

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        count = rows.shape[0]
        quantised, scales = self._kernels.quantise(rows.contiguous(), round_rows(count))
        y = torch.ops.onednn.qlinear_pointwise.default(
            quantised, 1.0, 128, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )[:count]
        return torch.addcmul(self._bias, y, scales, out=y).view(*x.shape[:-1], -1)


def quantise(module: nn.Module) -> None:
    """Replace the linear layers inside `module`."""
    if platform.machine() != "x86_64":
        raise ZipaError("int8 needs an x86-64 processor; on others, run a model made by zipa export --precision int8")
    for parent in list(module.modules()):
        if not hasattr(parent, "rel_attn_embed") and not hasattr(parent, "gru_rel_pos_linear"):  # WavLM reads weights
            for name, child in parent.named_children():
                if isinstance(child, nn.Linear) and child.weight.numel() >= _LEAST_WEIGHTS:
                    setattr(parent, name, Int8Linear(child))
