"""Typed settings, and their dotted names."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import inspect

from zipa.errors import ZipaError, unknown

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings. A `ValueError` from `__post_init__` reaches the user as one line."""


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Turn `{"a": {"b": 1}}` into `{"a.b": 1}`."""
    flat = {}
    for key, value in nested.items():
        if isinstance(value, Mapping) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _names(kind: inspect.Type, prefix: str = "") -> Iterator[str]:
    if isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from _names(member, prefix)
    elif isinstance(kind, inspect.StructType):
        if kind.tag_field:
            yield prefix + kind.tag_field
        for field in kind.fields:
            yield prefix + field.name
            yield from _names(field.type, f"{prefix}{field.name}.")


def build[S: Settings](kind: type[S], dotted: Mapping[str, Any]) -> S:
    """Make settings from dotted names and values. A later entry overrides an earlier one."""
    valid = list(_names(inspect.type_info(kind)))
    nested: dict[str, Any] = {}
    for name, value in dotted.items():
        if name not in valid:
            in_other_groups = [other for other in valid if other.endswith("." + name.rpartition(".")[2])]
            raise unknown("setting", name, in_other_groups or valid)
        *groups, leaf = name.split(".")
        group = nested
        for part in groups:
            if not isinstance(group.get(part), dict):
                group[part] = {}
            group = group[part]
        group[leaf] = dict(value) if isinstance(value, Mapping) else value
    try:
        return msgspec.convert(nested, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ZipaError(f"bad setting: {str(error).replace('`$.', '`')}") from None
