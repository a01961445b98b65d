"""Filters along the first (time) axis of any array."""

import numpy as np

from gambol.arrays import Array, Tensor, namespace

_TAPS = np.arange(-2, 4)
# Row k holds the coefficients of fraction**k in each tap's Lagrange weight.
_TAP_POLYNOMIALS = np.linalg.inv(np.vander(_TAPS, increasing=True))


def per_frame(weights: Array, like: Array) -> Array:
    """Append axes to `weights` so that they broadcast against `like`."""
    return weights.reshape(weights.shape + (1,) * (like.ndim - weights.ndim))


def interpolate(values: Array, frames: Array) -> Array:
    """Values at fractional frame numbers, by six-point Lagrange interpolation.

    It passes through every sample and, unlike straight lines, adds no jerk to slow captures.
    """
    count = len(values)
    flat = values.reshape(count, -1)
    # Mirroring through the end points carries the end velocities on.
    reach = np.minimum(np.arange(1, 5), count - 1)
    lead, tail = 2 * flat[0] - flat[reach[1::-1]], 2 * flat[-1] - flat[-1 - reach]
    padded = np.concatenate([lead, flat, tail])
    frames = np.clip(frames, 0, count)
    whole = frames.astype(np.intp)
    weights = np.vander(frames - whole, 6, increasing=True) @ _TAP_POLYNOMIALS
    mixed = weights.astype(flat.dtype)[:, None] @ padded[whole[:, None] + (_TAPS + 2)]
    return np.reshape(mixed, (len(frames), *values.shape[1:]))


def linear(x: Array, known_x: Array, points: Array) -> Array:
    """(N, C) points on the straight lines between (K, C) known ones."""
    return np.stack([np.interp(x, known_x, column) for column in points.T], axis=-1)


def smooth(values: Array, sigma_frames: float, reach_sigmas: float = 2.5) -> Array:
    """Gaussian smoothing, with the end values repeated."""
    radius = max(1, int(sigma_frames * reach_sigmas + 0.5))
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma_frames) ** 2)
    kernel = (kernel / kernel.sum()).astype(values.dtype)
    count = len(values)
    padded = values.reshape(count, -1).take(np.arange(-radius, count + radius), 0, mode="clip")
    # One convolution over the channels laid end to end; the padding keeps them apart.
    joined = np.convolve(padded.T.ravel(), kernel, "same").reshape(-1, len(padded))
    return joined[:, radius:-radius].T.reshape(values.shape)


def ease(fraction: Array) -> Array:
    """0 to 1, with no speed at either end."""
    fraction = np.minimum(np.maximum(fraction, 0), 1)
    eased: Array = fraction * fraction * (3 - 2 * fraction)
    return eased


def neighbours(known: Array) -> tuple[Array, Array]:
    """Each frame's nearest known frame at or before it (or -1), and at or after it (or T)."""
    frames = per_frame(np.arange(len(known)), known)
    before = np.maximum.accumulate(np.where(known, frames, -1))
    after = np.minimum.accumulate(np.where(known, frames, len(known))[::-1])[::-1]
    return before, after


def bridge(values: Array, known: Array) -> Array:
    """Fill the frames not `known` (T,) by easing between their known neighbours; 0 if none."""
    frames = np.flatnonzero(known)
    if not len(frames):
        return np.zeros_like(values)
    place = np.interp(np.arange(len(known)), frames, np.arange(len(frames)))
    before = place.astype(np.intp)
    start, end = values[frames[before]], values[frames.take(before + 1, mode="clip")]
    weight = per_frame(ease(place - before).astype(values.dtype), values)
    bridged: Array = start + weight * (end - start)
    return bridged


def runs(flags: Array) -> list[tuple[int, int]]:
    """The (start, stop) of each stretch of true frames."""
    edges = np.flatnonzero(np.diff(flags.astype(np.int8), prepend=0, append=0)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def ramp(values: Tensor, off: float, on: float) -> Tensor:
    """0 at `off` and 1 at `on`, with a straight line between and level beyond."""
    return ((values - off) / (on - off)).clip(0, 1)


def accumulate(steps: Tensor, axis: int = 0) -> Tensor:
    """The sum of all earlier steps at each frame, so that the first frame is 0."""
    return namespace(steps).cumulative_sum(steps, axis=axis) - steps
