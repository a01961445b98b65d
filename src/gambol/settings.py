"""Fills a dataclass of settings from untrusted values."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Literal, get_args, get_origin

from gambol.errors import GambolError


def setting_names(kind: Any) -> set[str]:
    return {field.name for field in fields(kind)}


def updated[Settings](settings: Settings, values: Mapping[str, Any]) -> Settings:
    """A copy with those of `values` that it has fields for. Numbers are never negative."""
    kinds: dict[str, Any] = {field.name: field.type for field in fields(settings)}  # type: ignore[arg-type]
    checked = {name: _checked(name, kinds[name], values[name]) for name in kinds if name in values}
    return replace(settings, **checked)  # type: ignore[type-var]


def _checked(name: str, kind: Any, value: Any) -> Any:
    if get_origin(kind) is Literal:
        valid, wanted = value in get_args(kind), "one of " + ", ".join(get_args(kind))
    elif get_origin(kind) is tuple:
        if isinstance(value, list | tuple):
            return tuple(_checked(name, get_args(kind)[0], entry) for entry in value)
        valid, wanted = False, "a list"
    elif kind in (int, float):
        valid = type(value) in (int, kind) and 0 <= value < math.inf
        wanted = f"a {'whole ' * (kind is int)}number, 0 or more"
    else:
        valid, wanted = type(value) is kind, "true or false" if kind is bool else "text"
    if not valid:
        raise GambolError(f"the setting {name} must be {wanted}, not {value!r}")
    return value
