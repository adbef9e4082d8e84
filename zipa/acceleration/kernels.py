"""The fast path on a CPU, which needs no compiler but numba's own."""

import sys

from torch import nn

from zipa.acceleration.twin import twin


def with_kernels[M: nn.Module](model: M) -> M | None:
    """None where numba and torch cannot share one pool of threads. The first call takes a moment to load numba."""
    if sys.platform != "linux":
        return None
    from zipa.acceleration import fused, loops

    return twin(model, fused.FUSED) if loops.USABLE else None
