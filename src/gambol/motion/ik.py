"""Two-bone inverse kinematics, for all frames at once."""

import numpy as np

from gambol.arrays import Array
from gambol.motion.humanoid import Humanoid
from gambol.motion.rotations import between, dot, length, rotate, unit

# Each limb's joints, and where its middle joint points in our T-pose.
LIMBS = {
    "leg": (("UpLeg", "Leg", "Foot"), np.array([0, 0, 1], np.float32)),
    "arm": (("Arm", "ForeArm", "Hand"), np.array([0, 0, -1], np.float32)),
}
_POLE_BIAS_M = 0.02  # decides the bend of a straight limb


def reach(rig: Humanoid, limb: str, world_rotations: Array, joints: Array, goals: Array) -> None:
    """Bend both legs or both arms, in place, so that their ends are at (T, 2, 3) goals.

    `joints` holds the (3, T, 2, 3) world positions of the limbs' three joints. Hands and feet
    keep their world rotation, and a goal out of reach gets a straight limb.
    """
    parts, rest_pole = LIMBS[limb]
    upper, lower, end = (rig.pair(part) for part in parts)
    bones = joints[1:] - joints[:-1]
    upper_m, lower_m = length(bones)
    old_axis, to_goal = unit(joints[2] - joints[0]), goals - joints[0]
    distance = length(to_goal)
    axis = to_goal / distance
    distance = np.minimum(np.maximum(distance, abs(upper_m - lower_m) + 1e-4), upper_m + lower_m)

    poles = np.array([rig.alignments[side + parts[0]] @ rest_pole for side in ("Left", "Right")])
    bend = bones[0] - dot(bones[0], old_axis) * old_axis
    # The bias fades as the goal nears the old end, so that no change asked is no change made.
    bias = np.minimum(length(goals - joints[2]), _POLE_BIAS_M * rig.scale) + 1e-6
    bend = bend + bias * rotate(world_rotations[:, upper], poles)
    bend = unit(bend - dot(bend, axis) * axis)
    along = (upper_m**2 - lower_m**2 + distance**2) / (2 * distance)
    new_upper = along * axis + np.sqrt(np.maximum(upper_m**2 - along**2, 0)) * bend
    turns = between(bones, np.stack([new_upper, distance * axis - new_upper]))

    lineage = rig.skeleton.lineage
    for turn, top, bottom in ((turns[0], upper, lower), (turns[1], lower, end)):
        moved, side = np.nonzero(lineage[:, top] > lineage[:, bottom])  # with any twist bones
        world_rotations[:, moved] = turn[:, side] @ world_rotations[:, moved]


def limb_joints(rig: Humanoid, limb: str, positions: Array) -> Array:
    """The (3, T, 2, 3) positions that `reach` takes."""
    return positions[:, [rig.pair(part) for part in LIMBS[limb][0]]].swapaxes(0, 1)
