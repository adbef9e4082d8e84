"""Linear layers in 8-bit integers, for inference on a CPU."""

import platform

import torch
from torch import Tensor, nn

from zipa.acceleration.products import round_rows
from zipa.errors import ZipaError

_LEAST_WEIGHTS = 8192
"""A smaller layer gains nothing."""


class Int8Linear(nn.Module):
    """Each output has its own scale, and so has each frame: no frame's result depends on the rest of its batch."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        # Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow.
        top = 127 if torch.cpu._is_vnni_supported() else 63
        weight = layer.weight.detach()
        self._scales = weight.abs().amax(1).clamp(min=1e-20) / top
        whole = (weight / self._scales[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(whole.char(), None)
        # Inputs have 128 added. Told so, oneDNN would work this out again in every call.
        self._offsets = -128 * whole.sum(1) * self._scales
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach()

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        count = rows.shape[0]
        quantised, scales = self.as_bytes(rows, round_rows(count))
        y = torch.ops.onednn.qlinear_pointwise.default(
            quantised,
            1.0,
            0,
            self._packed,
            self._scales,
            self._zeros,
            self._offsets,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )[:count]
        return torch.addcmul(self._bias, y, scales, out=y).view(*x.shape[:-1], -1)

    def as_bytes(self, x: Tensor, rows: int) -> tuple[Tensor, Tensor]:
        """Each row with 128 for zero, and its scale. There may be further rows, up to `rows`, that hold anything."""
        scales = x.abs().amax(1, keepdim=True).clamp(min=1e-20) / 127
        return (x / scales).add_(128.5).byte(), scales


def quantise(module: nn.Module) -> None:
    """Replace the linear layers inside `module`."""
    if platform.machine() not in ("x86_64", "AMD64"):
        raise ZipaError("int8 needs an x86-64 processor; on others, run a model made by zipa export --precision int8")
    for parent in list(module.modules()):
        if not hasattr(parent, "rel_attn_embed") and not hasattr(parent, "gru_rel_pos_linear"):  # WavLM reads weights
            for name, child in parent.named_children():
                if isinstance(child, nn.Linear) and child.weight.numel() >= _LEAST_WEIGHTS:
                    setattr(parent, name, Int8Linear(child))
