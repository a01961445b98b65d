"""Rotation maths on (..., 3, 3) matrices that act on column vectors.

SciPy has most of this, but importing it takes longer than a whole generate command.
"""

import numpy as np

from gambol.arrays import Array, Tensor, namespace

X, Y, Z = IDENTITY = np.eye(3, dtype=np.float32)
FLAT = X + Z  # multiplies a point to the one on the floor under it


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Dot product over the last axis, which is kept. Spelled out: reducing 3 values is slow."""
    product = a * b
    return product[..., 0:1] + product[..., 1:2] + product[..., 2:3]


def cross(a: Tensor, b: Tensor) -> Tensor:
    ax, ay, az, bx, by, bz = a[..., 0], a[..., 1], a[..., 2], b[..., 0], b[..., 1], b[..., 2]
    return namespace(a).stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], axis=-1)


def length(vectors: Tensor) -> Tensor:
    return namespace(vectors).sqrt(dot(vectors, vectors) + 1e-20)


def unit(vectors: Tensor) -> Tensor:
    return vectors / length(vectors)


def rotate(rotations: Tensor, vectors: Tensor) -> Tensor:
    return (
        rotations[..., 0] * vectors[..., 0:1]
        + rotations[..., 1] * vectors[..., 1:2]
        + rotations[..., 2] * vectors[..., 2:3]
    )


def inverse(rotations: Tensor) -> Tensor:
    return rotations.mT


def from_axes(x_axis: Tensor, towards_y: Tensor) -> Tensor:
    """The rotation whose X axis is along `x_axis` and whose Y axis is nearest `towards_y`."""
    x = unit(x_axis)
    y = unit(towards_y - dot(x, towards_y) * x)
    return namespace(x).stack([x, y, cross(x, y)], axis=-1)


def from_6d(columns: Tensor) -> Tensor:
    """From a matrix's first column followed by its second (Zhou et al., 2019)."""
    return from_axes(columns[..., :3], columns[..., 3:])


def to_6d(rotations: Array) -> Array:
    return np.concatenate([rotations[..., 0], rotations[..., 1]], axis=-1)


def about_axis(axis: int, angles: Array | float) -> Array:
    """Right-handed turns about X (0), Y (1) or Z (2)."""
    angles = np.asarray(angles)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    rotations = np.zeros((*angles.shape, 3, 3), np.float32)
    rotations[..., axis, axis] = 1
    rotations[..., first, first] = rotations[..., second, second] = np.cos(angles)
    rotations[..., second, first] = np.sin(angles)
    rotations[..., first, second] = -rotations[..., second, first]
    return rotations


def from_quaternions(xyzw: Array) -> Array:
    """Quaternions need not have unit length."""
    x, y, z, w = np.moveaxis(xyzw, -1, 0)
    scale = 2 / (x * x + y * y + z * z + w * w + 1e-30)
    sx, sy, sz = scale * x, scale * y, scale * z
    xx, yy, zz, xy, xz, yz = sx * x, sy * y, sz * z, sx * y, sx * z, sy * z
    wx, wy, wz = sx * w, sy * w, sz * w
    rows = [
        *(1 - yy - zz, xy - wz, xz + wy),
        *(xy + wz, 1 - xx - zz, yz - wx),
        *(xz - wy, yz + wx, 1 - xx - yy),
    ]
    return np.stack(rows, axis=-1).reshape(*x.shape, 3, 3)


def to_quaternions(rotations: Array) -> Array:
    """Unit (x, y, z, w) with w >= 0."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(rotations, (-2, -1), (0, 1))
    # Each row is the quaternion times one of its components; the largest is the best conditioned.
    diagonal = [1 + a - e - i, 1 - a + e - i, 1 - a - e + i, 1 + a + e + i]
    rows = np.array(
        [
            [diagonal[0], b + d, c + g, h - f],
            [b + d, diagonal[1], f + h, c - g],
            [c + g, f + h, diagonal[2], d - b],
            [h - f, c - g, d - b, diagonal[3]],
        ]
    )
    best = np.take_along_axis(rows, np.argmax(diagonal, axis=0)[None, None], axis=0)[0]
    best = best / np.copysign(np.sqrt((best * best).sum(0)), best[3])
    return np.moveaxis(best, 0, -1)


def quaternion_track(rotations: Array) -> Array:
    """Quaternions whose sign never flips along the first axis, so that they interpolate."""
    track = to_quaternions(rotations)
    flips = np.einsum("...i,...i->...", track[1:], track[:-1]) < 0
    track[1:] *= np.cumprod(np.where(flips, -1, 1), axis=0, dtype=np.float32)[..., None]
    return track


def between(start: Array, end: Array) -> Array:
    """The shortest rotation that takes the direction `start` to the direction `end`."""
    start, end = unit(start), unit(end)
    axis, w = cross(start, end), 1 + dot(start, end)
    opposite = w < 1e-6
    if opposite.any():
        axis = np.where(opposite, cross(start, np.where(abs(start[..., :1]) < 0.9, X, Y)), axis)
    return from_quaternions(np.concatenate([axis, w], axis=-1))


def from_rotation_vectors(vectors: Array) -> Array:
    angles = length(vectors)
    parts = [vectors * (np.sin(angles / 2) / angles), np.cos(angles / 2)]
    return from_quaternions(np.concatenate(parts, axis=-1))


def to_rotation_vectors(rotations: Array) -> Array:
    quaternions = to_quaternions(rotations)
    sines = length(quaternions[..., :3])
    vectors: Array = quaternions[..., :3] * (2 * np.arctan2(sines, quaternions[..., 3:]) / sines)
    return vectors


def slerp(start: Array, end: Array, fraction: Array | float) -> Array:
    turn = to_rotation_vectors(inverse(start) @ end)
    blended: Array = start @ from_rotation_vectors(
        turn * np.asarray(fraction, np.float32)[..., None]
    )
    return blended


def nearest_rotation(matrices: Array) -> Array:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    rotations: Array = left @ right
    return rotations


def to_euler_zxy(rotations: Array) -> Array:
    """Angles (z, x, y) with R = Rz·Rx·Ry."""
    r = rotations
    z = np.arctan2(-r[..., 0, 1], r[..., 1, 1])
    cos_x = np.hypot(r[..., 0, 1], r[..., 1, 1])
    x = np.arctan2(r[..., 2, 1], cos_x)
    # Solving y with z already undone stays exact at gimbal lock, whatever z came out as.
    cos, sin = np.cos(z), np.sin(z)
    y = np.arctan2(cos * r[..., 0, 2] + sin * r[..., 1, 2], cos * r[..., 0, 0] + sin * r[..., 1, 0])
    return np.stack([z, x, y], axis=-1)
