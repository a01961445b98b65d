"""Where the floor is, and when the feet are on it."""

import numpy as np

from gambol.arrays import Array
from gambol.motion.body import BODY
from gambol.motion.clip import Clip
from gambol.motion.humanoid import Humanoid
from gambol.motion.rotations import length, rotate
from gambol.motion.signals import smooth

# Distances are for our body, and scale with the rig.
BODY_RADIUS_M = 0.03  # no joint above the ankles comes nearer to the floor
_FLOOR_BAND_M = 0.04
_CONTACT_HEIGHT_M = 0.05
_CONTACT_SPEED_M_S = 0.2
_CONTACT_SHARE_OF_TRAVEL = 0.2  # a runner's foot is down too briefly to be seen at rest
_FLESH = [name for name in BODY.names if not name.endswith(("Foot", "ToeBase"))]


def sole_points(clip: Clip, rig: Humanoid) -> Array:
    """(T, 2, 2, 3) each foot's heel and toe, lowered so that y is 0 when they touch the floor."""
    feet = rig.pair("Foot")
    points: Array = rotate(clip.world_rotations[:, feet, None], rig.soles)
    points += clip.positions[:, feet, None]
    points[:, :, 1, 1] -= rig.toe_height_m
    return points


def body_clearance(clip: Clip, rig: Humanoid) -> Array:
    """(T,) height above the floor of the lowest part other than the feet."""
    joints = [rig.joints[name] for name in _FLESH if name in rig.joints]
    clearance: Array = clip.positions[:, joints, 1].min(axis=1) - BODY_RADIUS_M * rig.scale
    return clearance


def clearance(clip: Clip, rig: Humanoid) -> Array:
    """(T,) height above the floor of the lowest part."""
    soles = sole_points(clip, rig)[..., 1].min(axis=(1, 2))
    lowest: Array = np.minimum(soles, body_clearance(clip, rig))
    return lowest


def floor_height(clip: Clip, rig: Humanoid) -> float:
    """The level that the body comes back to: stairs and jumps are above it, glitches below."""
    soles = sole_points(clip, rig)[..., 1].min(axis=(1, 2))
    upright = body_clearance(clip, rig) - soles > 0.15 * rig.scale
    lowest = soles[upright] if upright.mean() > 0.1 else clearance(clip, rig)
    return float(np.median(lowest[lowest <= np.quantile(lowest, 0.1) + _FLOOR_BAND_M * rig.scale]))


def detect_contacts(clip: Clip, rig: Humanoid) -> Array:
    """(T, 2, 2) whether each heel and toe is low and still. The floor is y = 0."""
    points = sole_points(clip, rig)
    low = points[..., 1] < _CONTACT_HEIGHT_M * rig.scale
    if len(clip) < 2:
        return low

    def speed(track: Array) -> Array:
        steps = length(np.diff(smooth(track, 0.015 * clip.fps), axis=0))[..., 0] * clip.fps
        slower: Array = np.minimum(np.r_[steps[:1], steps], np.r_[steps, steps[-1:]])
        return slower

    travel = smooth(speed(clip.positions[:, rig.hips]), 0.2 * clip.fps)
    limit = _CONTACT_SPEED_M_S * rig.scale + _CONTACT_SHARE_OF_TRAVEL * travel
    touching: Array = low & (speed(points) < limit[:, None, None])
    return touching
