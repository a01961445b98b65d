"""The HumanML3D and KIT feature rows (Guo et al., 2022), to and from joint positions."""

from dataclasses import dataclass

import numpy as np

from gambol.arrays import Array, Tensor, namespace
from gambol.formats.joint_arrays import KIT_METRES_PER_UNIT, KIT_NAMES, SMPL_NAMES, SMPL_PARENTS
from gambol.motion.heading import floor_path, to_world
from gambol.motion.rotations import (
    FLAT,
    IDENTITY,
    X,
    Y,
    Z,
    between,
    cross,
    inverse,
    length,
    rotate,
    to_6d,
    to_quaternions,
    unit,
)
from gambol.motion.signals import accumulate, smooth


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    fps: float
    metres_per_unit: float
    names: tuple[str, ...]
    parents: tuple[int, ...]
    axes: str  # each joint's raw offset; upper case is the positive direction
    chain_starts: tuple[int, ...]
    across: tuple[int, int, int, int]  # right hip, left hip, right shoulder, left shoulder
    leg_bones: tuple[int, int]
    contact_joints: tuple[int, ...]
    contact_threshold: float  # on the squared step
    bone_lengths: tuple[float, ...] | None  # KIT's come with the dataset, so its takes keep theirs

    @property
    def blocks(self) -> dict[str, tuple[int, tuple[int, ...]]]:
        joints = tuple(range(len(self.parents)))
        return {
            "turn": (1, (0,)),  # half the angle
            "travel": (2, (0,)),
            "height": (1, (0,)),
            "positions": (3, joints[1:]),
            "rotations": (6, joints[1:]),  # not local rotations: see `encode`
            "velocities": (3, joints),
            "contacts": (1, self.contact_joints),
        }

    @property
    def width(self) -> int:
        return sum(size * len(joints) for size, joints in self.blocks.values())


HUMANML3D = Benchmark(
    "humanml3d", 20.0, 1.0, SMPL_NAMES,
    SMPL_PARENTS[:22],
    "yXxYyyYyyYZZYXxZyyyyyy", (1, 2, 3, 13, 14), (2, 1, 17, 16), (5, 8), (7, 10, 8, 11), 0.002,
    (0.10307, 0.10988, 0.13157, 0.39362, 0.39019, 0.14319, 0.43243, 0.42564, 0.05736,
     0.14338, 0.14942, 0.21936, 0.13749, 0.14338, 0.10304, 0.13161, 0.12298, 0.25684,
     0.26309, 0.26601, 0.26988),
)  # fmt: skip
KIT = Benchmark(
    "kit", 12.5, KIT_METRES_PER_UNIT, KIT_NAMES,
    (-1, 0, 1, 2, 3, 3, 5, 6, 3, 8, 9, 0, 11, 12, 13, 14, 0, 16, 17, 18, 19),
    "yYYYYXyyxyyXyyZZxyyZZ", (1, 5, 8, 11, 16), (11, 16, 5, 8), (17, 18),
    (19, 20, 14, 15), 0.05, None,
)  # fmt: skip
BENCHMARKS = (HUMANML3D, KIT)
_AXES = {"X": X, "Y": Y, "Z": Z, "x": -X, "y": -Y}


def canonical(positions: Array, benchmark: Benchmark) -> Array:
    """On the benchmark's bone lengths and floor, starting at the origin and facing +Z."""
    p, parents = positions.astype(np.float64), list(benchmark.parents)
    if benchmark.bone_lengths:
        bones, lengths, legs = (
            p - p[:, parents],
            np.array([0, *benchmark.bone_lengths]),
            list(benchmark.leg_bones),
        )
        p[:, 0] *= lengths[legs].sum() / length(bones[0, legs]).sum()
        for joint, parent in enumerate(parents[1:], 1):
            p[:, joint] = p[:, parent] + unit(bones[:, joint]) * lengths[joint]
    p -= p[0, 0] * FLAT + p[..., 1].min() * Y
    right_hip, left_hip, right_shoulder, left_shoulder = p[0, list(benchmark.across)]
    aligned: Array = rotate(
        between(cross(Y, right_hip - left_hip + right_shoulder - left_shoulder), Z), p
    )
    return aligned


def encode(positions: Array, benchmark: Benchmark) -> Array:
    """(T, J, 3) positions in the benchmark's unit to (T - 1, D) rows, quirks included."""
    p, parents = canonical(positions, benchmark), list(benchmark.parents)
    right_hip, left_hip, right_shoulder, left_shoulder = p[:, list(benchmark.across)].swapaxes(0, 1)
    # Swapped hips, as published.
    across = unit(left_hip - right_hip + right_shoulder - left_shoulder)
    unturn = between(smooth(cross(Y, across), 20, reach_sigmas=4), Z)
    unturn[0] = IDENTITY

    # Each rotation aims the bone that ends at its joint, from an axis, with no twist.
    aims = between(
        np.array([_AXES[axis] for axis in benchmark.axes[1:]]), (p - p[:, parents])[:, 1:]
    )
    aims = np.concatenate([unturn[:, None], aims], axis=1)
    above = [
        0 if joint in benchmark.chain_starts else parent for joint, parent in enumerate(parents)
    ]
    # The published quaternions all have w >= 0, so the turn changes sign as the heading passes
    # 180°.
    _, y, _, w = to_quaternions(unturn).T
    steps = np.diff(p, axis=0)
    blocks = [
        np.arcsin(np.clip(y[1:] * w[:-1] - w[1:] * y[:-1], -1, 1)),
        rotate(unturn[1:], steps[:, 0])[:, ::2],
        p[:-1, 0, 1],
        rotate(unturn[:, None], p - p[:, :1] * FLAT)[:-1, 1:],
        to_6d(inverse(aims[:, above]) @ aims)[:-1, 1:],
        rotate(unturn[:-1, None], steps),
        np.square(steps[:, benchmark.contact_joints]).sum(axis=-1) < benchmark.contact_threshold,
    ]
    return np.concatenate(
        [block.reshape(len(steps), -1) for block in blocks], axis=1, dtype=np.float32
    )


def decode(features: Tensor, benchmark: Benchmark) -> Tensor:
    """(..., T, D) rows to (..., T, J, 3) positions in the benchmark's unit."""
    xp, joints = namespace(features), len(benchmark.parents)
    turns = -2 * features[..., 0]
    heading = accumulate(turns, axis=-1)
    # A step is stored in the frame of the heading that it ends on.
    floor_xz = floor_path(features[..., 1:3], heading + turns)
    still = 0 * features[..., :1]
    points = xp.concat(
        [still, features[..., 3:4], still, features[..., 4 : 1 + 3 * joints]], axis=-1
    )
    return to_world(xp.reshape(points, (*points.shape[:-1], joints, 3)), heading, floor_xz)
