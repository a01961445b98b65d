"""What every feature layout provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from gambol.arrays import Array, Tensor
from gambol.motion.clip import Clip


class Layout(ABC):
    """A motion as one row of numbers per frame.

    `blocks` declares the row: each block's name, its channels per joint, and its joints.
    """

    name: str
    fps: float
    parents: tuple[int, ...]
    joint_names: tuple[str, ...]  # ours, for those joints that we have
    blocks: dict[str, tuple[int, tuple[int, ...]]]
    foot_joints: tuple[int, ...]  # left ankle, left toe, right ankle, right toe

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum(
            [0, *(size * len(joints) for size, joints in self.blocks.values())]
        ).tolist()
        return {name: slice(*ends[index : index + 2]) for index, name in enumerate(self.blocks)}

    @cached_property
    def channel_joints(self) -> Array:
        """(D,) the joint that each channel describes."""
        return np.concatenate([np.repeat(joints, size) for size, joints in self.blocks.values()])

    @property
    def width(self) -> int:
        return len(self.channel_joints)

    @cached_property
    def group_starts(self) -> list[int]:
        """The first channel of each joint in each block; masks never split such a group."""
        return [
            channel
            for name, (size, _) in self.blocks.items()
            for channel in range(self.width)[self.slices[name]][::size]
        ]

    def channels(self, *blocks: str, joints: Iterable[str] | None = None) -> Array:
        """(D,) bool: the channels of the named blocks (or all), for the named joints (or all)."""
        chosen = np.full(self.width, not blocks)
        for block in set(blocks) & set(self.blocks):
            chosen[self.slices[block]] = True
        if joints is not None:
            named = [self.joint_names.index(name) for name in joints if name in self.joint_names]
            chosen &= np.isin(self.channel_joints, named)
        return chosen

    @cached_property
    def path_channels(self) -> Array:
        """(D,) bool: the channels that say where the root goes on the floor."""
        return self.channels("turn", "travel", "translation")

    def pool_deviation(self, mean: Array, deviation: Array) -> tuple[Array, Array]:
        """The statistics that a model normalises by: one deviation for each block."""
        pooled = np.empty_like(deviation)
        for block in self.slices.values():
            pooled[block] = max(deviation[block].mean(), 1e-3)
        return mean, pooled

    def crop(self, features: Array) -> Array:
        """Rows cut from a longer motion, as a motion of their own."""
        return features

    @abstractmethod
    def encode(self, clip: Clip) -> Array:
        """(T, D) features of a clip on our skeleton, with contacts, at this layout's rate."""

    @abstractmethod
    def decode(self, features: Array, fps: float) -> Clip:
        """A clip with our joint names that starts at the origin."""

    @abstractmethod
    def joint_positions(self, features: Tensor) -> Tensor:
        """(..., T, J, 3) positions, differentiable for tensors, for the geometric losses."""
