"""A joint hierarchy and its rest pose."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gambol.arrays import Array, Tensor, namespace
from gambol.motion.rotations import rotate

MAX_JOINTS = 2000


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Joints, parents first, with a single root. At rest every joint's axes are the world's."""

    names: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for the root
    offsets: Array  # (J, 3) metres from the parent, at rest
    tips: dict[int, Array] = field(default_factory=dict)  # where a childless joint's bone ends
    bones: Mapping[str, str] | None = None  # our joint names to these, where the user gave them

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def lineage(self) -> Array:
        """(J, J) with 1 at [j, k] where k is j or one of its ancestors."""
        lineage = np.eye(len(self), dtype=np.float32)
        for joint, parent in enumerate(self.parents[1:], 1):
            lineage[joint] += lineage[parent]
        return lineage

    @cached_property
    def rest_positions(self) -> Array:
        positions: Array = self.lineage @ self.offsets
        return positions

    def children(self, joint: int) -> list[int]:
        return [child for child, parent in enumerate(self.parents) if parent == joint]

    def subtree(self, joint: int) -> Array:
        return np.flatnonzero(self.lineage[:, joint])

    def chain(self, top: int, bottom: int) -> list[int]:
        """The joints below `top`, down to and including `bottom`."""
        return np.flatnonzero(self.lineage[bottom] > self.lineage[top]).tolist()

    def common_ancestor(self, *joints: int) -> int:
        return int(np.flatnonzero(self.lineage[list(joints)].all(axis=0))[-1])

    def transformed(self, matrix: Array) -> Skeleton:
        """The skeleton with its rest pose turned or scaled by a 3x3 matrix."""
        tips = {joint: rotate(matrix, tip) for joint, tip in self.tips.items()}
        return replace(self, offsets=rotate(matrix, self.offsets), tips=tips)

    def to_world(self, local_rotations: Tensor) -> Tensor:
        """(..., J, 3, 3) rotations relative to each parent, to world rotations."""
        world = [local_rotations[..., 0, :, :]]
        for joint, parent in enumerate(self.parents[1:], 1):
            world.append(world[parent] @ local_rotations[..., joint, :, :])
        return namespace(local_rotations).stack(world, axis=-3)

    def to_local(self, world_rotations: Array) -> Array:
        """(T, J, 3, 3) world rotations, to rotations relative to each parent."""
        # With the frames last, this is five times as fast as many 3x3 products.
        world = np.ascontiguousarray(np.moveaxis(world_rotations, 0, -1))
        local = np.einsum("jkit,jklt->jilt", world[list(self.parents)], world)
        local[0] = world[0]
        return np.ascontiguousarray(np.moveaxis(local, -1, 0))

    def place_joints(self, world_rotations: Tensor, translations: Tensor) -> Tensor:
        """World positions from (..., J, 3) translations, each in its parent's frame."""
        xp = namespace(world_rotations)
        bones = rotate(world_rotations[..., self.parents[1:], :, :], translations[..., 1:, :])
        lineage = xp.asarray(self.lineage[:, 1:], dtype=bones.dtype, device=bones.device)
        return lineage @ bones + translations[..., :1, :]
