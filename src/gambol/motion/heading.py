"""The way a body faces: an angle about Y, 0 along +Z and growing to the left."""

import numpy as np

from gambol.arrays import Array, Tensor, namespace
from gambol.motion.clip import Clip
from gambol.motion.rotations import FLAT, about_axis
from gambol.motion.signals import accumulate, smooth

_SMOOTHING_S = 0.15


def headings(hip_rotations: Array, fps: float) -> Array:
    """(T,) unwrapped headings from the (T, 3, 3) world rotations of our hips.

    This is the rotation's twist about Y, which stays defined when bending, lying or cartwheeling.
    Its vector shrinks to nothing upside down, so smoothing carries the heading through a flip.
    """
    r = hip_rotations
    twist = np.stack([r[:, 0, 2] - r[:, 2, 0], r[:, 0, 0] + r[:, 2, 2]], axis=-1)
    sine, cosine = smooth(twist, _SMOOTHING_S * fps).T
    return np.unwrap(np.arctan2(sine, cosine)).astype(np.float32)


def turn_xz(xz: Tensor, angles: Tensor | float) -> Tensor:
    """Turn (..., 2) floor vectors about Y."""
    xp = namespace(xz)
    cos, sin, x, z = xp.cos(angles), xp.sin(angles), xz[..., 0], xz[..., 1]
    return xp.stack([cos * x + sin * z, cos * z - sin * x], axis=-1)


def floor_path(steps_xz: Tensor, step_headings: Tensor) -> Tensor:
    """(..., T, 2) places from the origin on, for steps that are each in a heading's frame."""
    return accumulate(turn_xz(steps_xz, step_headings), axis=-2)


def to_world(points: Tensor, heading: Tensor, floor_xz: Tensor) -> Tensor:
    """(..., T, J, 3) points in the frame of a (..., T) heading over (..., T, 2) places."""
    xz = turn_xz(points[..., ::2], heading[..., None]) + floor_xz[..., None, :]
    return namespace(points).stack([xz[..., 0], points[..., 1], xz[..., 1]], axis=-1)


def at_origin(clip: Clip) -> Clip:
    """A clip with our joints, moved and turned to start over the origin, facing +Z."""
    start = clip.positions[0, 0] * FLAT
    return clip.shifted(-start).turned(
        about_axis(1, -headings(clip.world_rotations[:, 0], clip.fps)[0])
    )
