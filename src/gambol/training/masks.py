"""Random choices of known values, of each kind that editing asks for."""

import numpy as np

from gambol.arrays import Array
from gambol.features import Layout
from gambol.motion.body import PARTS
from gambol.motion.signals import smooth

_KINDS = {"between": 22, "start": 24, "end": 4, "keys": 14, "part": 14, "path": 22}
_PINNED = ("LeftHand", "RightHand", "LeftFoot", "RightFoot")


def random_mask(layout: Layout, frames: int, rng: np.random.Generator) -> Array:
    """(frames, D) bool. One in five mixes two kinds, as a path in a timeline does."""
    known = np.zeros((frames, layout.width), bool)
    path = layout.path_channels
    odds = np.array(list(_KINDS.values()))

    def edge() -> int:
        return int(rng.integers(2, max(3, min(frames * 2 // 5, 40))))

    for kind in rng.choice(list(_KINDS), 1 + (rng.random() < 0.2), p=odds / odds.sum()):
        if kind in ("between", "start"):
            known[: edge()] = True
        if kind in ("between", "end"):
            known[-edge() :] = True
        if kind == "keys":
            pins = rng.random() < 0.35
            for frame in rng.integers(frames, size=rng.integers(1, 5)):
                known[frame] |= (
                    layout.channels("positions", joints=[rng.choice(_PINNED)])
                    if pins
                    else layout.channels("height", "rotations", "positions")
                )
        if kind == "part":
            known |= ~layout.channels(joints=PARTS[rng.choice(["upper", *PARTS])])
        if kind == "path":
            known |= path if rng.random() < 0.8 else layout.channels("turn")
    return known


def given_values(layout: Layout, motion: Array, known: Array, rng: np.random.Generator) -> Array:
    """The (B, T, D) motion as a user would give it: a drawn path has none of a walk's sway."""
    if not known.any():
        return motion
    given, path = motion.copy(), np.flatnonzero(layout.path_channels)
    path_only = known[..., path[0]] & ~known[..., layout.slices["height"].start]
    for row in np.flatnonzero(path_only.any(axis=1)):
        smoothed = smooth(motion[row][:, path], rng.uniform(0.1, 0.4) * layout.fps)
        given[row][:, path] = np.where(path_only[row, :, None], smoothed, motion[row][:, path])
    return given
