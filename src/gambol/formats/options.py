"""What a motion file may leave unsaid."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    unit: str | None = None  # of a BVH file: m, cm, mm, dm, in or cmu
    up: str | None = None  # y or z
    fps: float | None = None  # the file's true rate, if its header is wrong or it has none
    bones: Mapping[str, str] | None = None  # our joint names to the file's
    animation: str | None = None  # a glTF animation's name or number
