"""Turns a sentence into character animation."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gambol.errors import GambolError

if TYPE_CHECKING:
    from gambol.formats import ReadOptions, read, read_all, read_rig
    from gambol.generator import Model, load, retarget
    from gambol.motion.clip import Clip
    from gambol.motion.skeleton import Skeleton

# ONNX Runtime reports usage to Microsoft unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that `gambol --help` and file conversion start no ONNX Runtime.
_HOMES = {
    **dict.fromkeys(("ReadOptions", "read", "read_all", "read_rig"), "formats"),
    **dict.fromkeys(("Model", "load", "retarget"), "generator"),
    "Clip": "motion.clip",
    "Skeleton": "motion.skeleton",
}
__all__ = [
    "Clip",
    "GambolError",
    "Model",
    "ReadOptions",
    "Skeleton",
    "load",
    "read",
    "read_all",
    "read_rig",
    "retarget",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gambol' has no attribute {name!r}")
    return getattr(import_module(f"gambol.{_HOMES[name]}"), name)
