"""The shape of a Zipformer."""

from typing import Literal

from zipa.settings import Count, Settings, Share


class ZipformerConfig(Settings, frozen=True, tag="zipformer", tag_field="kind"):
    """The defaults are ZIPA-small's. Each tuple has a value for each stack."""

    layers: tuple[Count, ...] = (2, 2, 3, 4, 3, 2)
    dims: tuple[Count, ...] = (192, 256, 384, 512, 384, 256)
    downsampling: tuple[Count, ...] = (1, 2, 4, 8, 4, 2)
    """By how much a stack runs below 50 Hz."""
    feedforward_dims: tuple[Count, ...] = (512, 768, 1024, 1536, 1024, 768)
    unmasked_dims: tuple[Count, ...] = (192, 192, 256, 256, 256, 192)
    """The channels beyond these are sometimes zeroed in training, for a whole utterance."""
    heads: tuple[Count, ...] = (4, 4, 4, 8, 4, 4)
    kernels: tuple[Count, ...] = (31, 31, 15, 15, 15, 31)
    query_dim: Count = 32
    value_dim: Count = 12
    position_head_dim: Count = 4
    position_dim: Count = 48
    output_downsampling: Count = 1
    """1 gives 50 frames a second, and 2 gives 25."""
    front_end: Literal["convnext", "light"] = "convnext"
    dropout: Share = 1.0
    """Multiplies every rate of dropout and of skipping modules and layers. 1 is the paper's."""
    constraints: bool = True
    """Balancers, Whiteners, and the limits on attention scores and bypass scales."""

    def __post_init__(self) -> None:
        for name in ("dims", "downsampling", "feedforward_dims", "unmasked_dims", "heads", "kernels"):
            if not self.layers or len(getattr(self, name)) != len(self.layers):
                raise ValueError(f"{name} needs a value for each of the {len(self.layers)} stacks in layers")
        if any(kernel % 2 == 0 for kernel in self.kernels):
            raise ValueError("kernels must be odd")
        if self.position_dim % 2:
            raise ValueError("position_dim must be even")
