"""A second model on the same weights."""

from collections.abc import Mapping
from typing import Any

from torch import nn

Replacements = Mapping[type[nn.Module], type[nn.Module]]
"""For a class of module, the subclass that takes its place."""


def twin[M: nn.Module](module: M, replacements: Replacements | None = None) -> M:
    """It shares the parameters and buffers of `module`, but has its own submodules and its own training mode."""
    kind: Any = (replacements or {}).get(type(module), type(module))
    other = object.__new__(kind)  # `copy` refuses a module with a parametrisation, such as weight norm
    other.__dict__.update(module.__dict__)
    other._modules = {
        name: None if child is None else twin(child, replacements) for name, child in module._modules.items()
    }
    return other
