"""An animation: a skeleton and its pose in every frame."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.files import PathLike
from gambol.motion.rotations import from_quaternions, inverse, quaternion_track, rotate
from gambol.motion.signals import interpolate
from gambol.motion.skeleton import Skeleton

MAX_FPS = 1000
MAX_POSES = 30_000_000  # frames times joints: 3 hours of our skeleton at 120 fps


def check_size(frames: float, joints: int, fps: float) -> None:
    if not 1 <= fps <= MAX_FPS:
        raise GambolError(f"the frame rate must be from 1 to {MAX_FPS} fps, not {fps:g}")
    if frames * joints > MAX_POSES:
        raise GambolError(
            f"{frames:,.0f} frames of {joints} joints is over the limit of "
            f"{MAX_POSES:,} joint poses"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    """Frame k shows the time k / fps. Distances are in metres, and Y is up."""

    skeleton: Skeleton
    fps: float
    world_rotations: Array  # (T, J, 3, 3)
    translations: Array  # (T, J, 3) in the parent's frame; the root's is its world position
    contacts: Array | None = None  # (T, 2, 2) bool: left and right foot, heel and toe
    info: dict[str, Any] = field(default_factory=dict)  # prompt, seed and the like
    character: Any = None  # the glTF character that the skeleton belongs to, if any

    @classmethod
    def from_world(
        cls, skeleton: Skeleton, fps: float, world_rotations: Array, root_positions: Array
    ) -> Clip:
        translations = np.repeat(skeleton.offsets[None], len(root_positions), axis=0)
        translations[:, 0] = root_positions
        return cls(skeleton, fps, world_rotations, translations)

    @classmethod
    def from_joints(
        cls, skeleton: Skeleton, fps: float, world_rotations: Array, positions: Array
    ) -> Clip:
        """From every joint's world rotation and position."""
        parents = list(skeleton.parents)
        translations = rotate(
            inverse(world_rotations[:, parents]), positions - positions[:, parents]
        )
        translations[:, 0] = positions[:, 0]
        return cls(
            skeleton, fps, world_rotations.astype(np.float32), translations.astype(np.float32)
        )

    def __len__(self) -> int:
        return len(self.translations)

    def __repr__(self) -> str:
        return f"Clip({len(self)} frames at {self.fps:g} fps, {len(self.skeleton)} joints)"

    def __getitem__(self, frames: slice | Array) -> Clip:
        return replace(
            self,
            world_rotations=self.world_rotations[frames],
            translations=self.translations[frames],
            contacts=None if self.contacts is None else self.contacts[frames],
        )

    @property
    def seconds(self) -> float:
        return len(self) / self.fps

    @cached_property
    def rotations(self) -> Array:
        """(T, J, 3, 3) rotation of each joint relative to its parent."""
        return self.skeleton.to_local(self.world_rotations)

    @cached_property
    def positions(self) -> Array:
        """(T, J, 3) world position of each joint."""
        positions: Array = self.skeleton.place_joints(self.world_rotations, self.translations)
        return positions

    @property
    def is_closed(self) -> bool:
        """Whether it moves, and ends in exactly the pose that it starts in."""
        first, middle, last = self.world_rotations[[0, len(self) // 3, -1]]
        return bool(abs(last - first).max() < 1e-4 < abs(middle - first).max())

    @property
    def planted(self) -> Array:
        """(T, 2) whether the left and the right foot touch the floor."""
        assert self.contacts is not None
        planted: Array = self.contacts[..., 0] | self.contacts[..., 1]
        return planted

    def held_to(self, frames: int) -> Clip:
        """Cut to that many frames, or with the last pose held until then."""
        return (
            self[:frames]
            if frames <= len(self)
            else self[np.minimum(np.arange(frames), len(self) - 1)]
        )

    def with_rotations(self, local_rotations: Array) -> Clip:
        return replace(self, world_rotations=self.skeleton.to_world(local_rotations))

    def shifted(self, world_shift: Array, joint: int = 0) -> Clip:
        """Move `joint` and all below it by a (3,) or (T, 3) shift."""
        translations = self.translations.copy()
        if joint:
            parent = self.world_rotations[:, self.skeleton.parents[joint]]
            world_shift = rotate(inverse(parent), world_shift)
        translations[:, joint] += world_shift
        return replace(self, translations=translations)

    def turned(self, rotation: Array) -> Clip:
        """Turn the whole clip about the origin by a (3, 3) or (T, 3, 3) rotation."""
        translations = self.translations.copy()
        translations[:, 0] = rotate(rotation, translations[:, 0])
        turned = rotation[..., None, :, :] @ self.world_rotations
        return replace(self, world_rotations=turned, translations=translations)

    def bent(self, joint: int, world_turns: Array) -> Clip:
        """Turn `joint` and all below it, about that joint, by (T, 3, 3) rotations."""
        world, below = self.world_rotations.copy(), self.skeleton.subtree(joint)
        world[:, below] = world_turns[:, None] @ world[:, below]
        return replace(self, world_rotations=world)

    def at_frames(self, frames: Array, fps: float) -> Clip:
        """The poses at fractional frame numbers, to be played at `fps`."""
        track = interpolate(quaternion_track(self.rotations), frames)
        nearest = np.rint(frames).astype(np.intp)
        moves = np.flatnonzero(np.ptp(self.translations, axis=0).any(axis=-1))
        translations = np.repeat(self.translations[:1], len(frames), axis=0)
        translations[:, moves] = interpolate(self.translations[:, moves], frames)
        return replace(
            self,
            fps=fps,
            world_rotations=self.skeleton.to_world(from_quaternions(track)),
            translations=translations,
            contacts=None if self.contacts is None else self.contacts.take(nearest, 0, mode="clip"),
        )

    def resampled(self, fps: float) -> Clip:
        """The same motion, over the same time, at another frame rate."""
        if fps == self.fps:
            return self
        check_size(self.seconds * fps, len(self.skeleton), fps)
        count = max(1, round(self.seconds * fps))
        if self.is_closed:  # a loop's last frame must stay its first
            count = max(2, round((len(self) - 1) * fps / self.fps) + 1)
            return self.at_frames(np.linspace(0, len(self) - 1, count), fps)
        return self.at_frames(np.arange(count) * (self.fps / fps), fps)

    def save(self, path: PathLike) -> None:
        """Write the clip in the format that the suffix names, replacing the file atomically."""
        from gambol.formats import write  # the one import against the layer order

        write(self, path)

    def _repr_html_(self) -> str:
        from gambol.formats import notebook_view

        return notebook_view(self)
