"""A second model on the same weights."""

import copy
from collections.abc import Mapping
from typing import TypeVar

from torch import nn

M = TypeVar("M", bound=nn.Module)
Replacements = Mapping[type[nn.Module], type[nn.Module]]
"""For a class of module, the subclass that takes its place."""


def twin(module: M, replacements: Replacements | None = None) -> M:
    """It shares the parameters and buffers of `module`, but has its own submodules and its own training mode."""
    other = copy.copy(module)
    other.__class__ = (replacements or {}).get(type(module), type(module))  # type: ignore[assignment]
    other._modules = {
        name: None if child is None else twin(child, replacements) for name, child in module._modules.items()
    }
    return other
