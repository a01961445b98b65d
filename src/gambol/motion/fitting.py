"""True joint rotations from joint positions, in closed form."""

from dataclasses import replace

import numpy as np

from gambol.arrays import Array
from gambol.motion.body import BODY, JOINT, SIDES, pair
from gambol.motion.clip import Clip
from gambol.motion.rotations import (
    X,
    Y,
    between,
    cross,
    dot,
    from_axes,
    inverse,
    length,
    rotate,
    unit,
)
from gambol.motion.signals import smooth

# A straight limb shows no bend, so its twist falls back on the parent's. This is the squared
# sine of the bend at which the two count alike, about 15 degrees.
_STRAIGHT_LIMB_WEIGHT = 0.07
_HINGE_SMOOTHING_S = 0.06
_CLOSE_ENOUGH_M = 0.002
_SPINE = [JOINT["Spine"], JOINT["Spine2"]]
_SHOULDER_GIRDLE = [JOINT["Neck"], *pair("Shoulder"), *pair("Arm")]
_CORE = [*_SPINE, *_SHOULDER_GIRDLE, *pair("UpLeg"), *pair("Foot")]
_ONLY_CHILD = {j: BODY.children(j)[0] for j in range(len(BODY)) if len(BODY.children(j)) == 1}


def fit_world_rotations(positions: Array, fps: float, rest_offsets: Array = BODY.offsets) -> Array:
    """(T, 22, 3, 3) rotations that point each bone as (T, 22, 3) positions in our order do."""
    world = np.empty((*positions.shape, 3), np.float32)

    def bone(joint: int) -> Array:
        direction: Array = unit(positions[:, _ONLY_CHILD[joint]] - positions[:, joint])
        return direction

    def across(part: str) -> Array:
        span: Array = np.subtract(*positions[:, pair(part)].swapaxes(0, 1))
        return span

    def aim(joint: int, rest_axis: Array, axis: Array) -> None:
        rest = from_axes(rest_offsets[_ONLY_CHILD[joint]], rest_axis)
        world[:, joint] = from_axes(bone(joint), axis) @ inverse(rest)

    def swung(joint: int) -> Array:
        parent = world[:, BODY.parents[joint]]
        swing: Array = (
            between(rotate(parent, rest_offsets[_ONLY_CHILD[joint]]), bone(joint)) @ parent
        )
        return swing

    def hinge_limb(upper: int, rest_hinge: Array) -> Array:
        bend = cross(bone(upper), bone(upper + 1))
        fallback = rotate(swung(upper), rest_hinge)
        # A slightly overstretched joint bends the wrong way; that must not flip the limb.
        backwards = (dot(bend, fallback) < 0) & (length(bend) < 0.3)
        evidence = bend * length(bend) * np.where(backwards, np.float32(0.1), np.float32(1))
        hinge = smooth(unit(evidence + _STRAIGHT_LIMB_WEIGHT * fallback), _HINGE_SMOOTHING_S * fps)
        aim(upper, rest_hinge, hinge)
        aim(upper + 1, rest_hinge, hinge)
        return hinge

    hips, spine, spine1, chest, neck, head = range(6)
    pelvis_up = positions[:, spine1] - positions[:, pair("UpLeg")].mean(axis=1)
    world[:, hips] = from_axes(across("UpLeg"), pelvis_up)
    chest_up = positions[:, neck] - positions[:, spine1]
    world[:, chest] = from_axes(across("Shoulder") + 0.1 * across("Arm"), chest_up)
    for joint, share in ((spine, 1 / 3), (spine1, 2 / 3)):
        aim(joint, X, (1 - share) * world[:, hips, :, 0] + share * world[:, chest, :, 0])
    world[:, neck] = world[:, head] = swung(neck)
    for side, elbow_hinge in zip(SIDES, (-Y, Y), strict=True):
        shoulder, thigh = JOINT[side + "Shoulder"], JOINT[side + "UpLeg"]
        world[:, shoulder] = swung(shoulder)
        hinge_limb(shoulder + 1, elbow_hinge)
        world[:, shoulder + 3] = world[:, shoulder + 2]
        aim(thigh + 2, X, hinge_limb(thigh, X))
        world[:, thigh + 3] = world[:, thigh + 2]
    return world


def _mean_offsets(world: Array, positions: Array) -> Array:
    parents = list(BODY.parents)
    offsets: Array = rotate(inverse(world[:, parents]), positions - positions[:, parents]).mean(
        axis=0
    )
    toe = JOINT["LeftToeBase"]
    offsets[0] = Y * (BODY.rest_positions[toe, 1] - offsets[BODY.chain(0, toe), 1].sum())
    return offsets


def fit_clip(positions: Array, fps: float, rest_directions: Array = BODY.offsets) -> Clip:
    """A clip with our joint names, and the bone lengths of (T, 22, 3) positions in our order."""
    positions = positions.astype(np.float32)
    world = fit_world_rotations(positions, fps, rest_directions)
    skeleton = replace(BODY, offsets=_mean_offsets(world, positions))
    placed = Clip.from_world(skeleton, fps, world, positions[:, 0]).positions
    if length(positions - placed).mean() < _CLOSE_ENOUGH_M:
        return Clip.from_world(skeleton, fps, world, positions[:, 0])
    # Generated bones change length, so a bone may hang from slightly the wrong place: each is
    # aimed again, from where it really starts. The spine aims for the whole upper body.
    root = positions[:, 0] + (positions - placed)[:, _CORE].mean(axis=1)
    for joint in [*_SPINE, *(joint for joint in _ONLY_CHILD if joint not in _SPINE)]:
        placed = Clip.from_world(skeleton, fps, world, root).positions
        ends = _SHOULDER_GIRDLE if joint in _SPINE else [_ONLY_CHILD[joint]]
        turn = between(
            *(points[:, ends].mean(axis=1) - placed[:, joint] for points in (placed, positions))
        )
        turned = BODY.subtree(joint) if joint in _SPINE else [joint]
        world[:, turned] = turn[:, None] @ world[:, turned]
    clip = Clip.from_world(skeleton, fps, world, root)
    return clip.shifted((positions - clip.positions).mean(axis=1))
