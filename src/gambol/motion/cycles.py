"""Loops, motion in place, and root motion."""

from dataclasses import replace

import numpy as np

from gambol.arrays import Array
from gambol.motion.blending import meet_headings, meet_heights, meet_places, meet_rotations
from gambol.motion.clip import Clip
from gambol.motion.heading import turn_xz
from gambol.motion.humanoid import Humanoid
from gambol.motion.rotations import FLAT, about_axis
from gambol.motion.signals import per_frame, smooth
from gambol.motion.skeleton import Skeleton

ROOT_NAME = "Root"
_TREND_S = 0.45  # slower than the sway of a step


def straighten(clip: Clip, rig: Humanoid, period: int) -> Clip:
    """Start facing +Z, and face that way again after `period` frames."""
    known = np.isin(np.arange(len(clip)), (0, period))
    return meet_headings(clip, rig, np.zeros(2), known)


def close(
    clip: Clip, rig: Humanoid, period: int, turn: float = 0, held: Array | None = None
) -> Clip:
    """Make the frames from `period` on repeat the first ones, turned by `turn` about Y.

    The frames listed in `held` do not move.
    """
    known, overlap = np.arange(len(clip)) >= period, len(clip) - period
    known[[] if held is None else held] = True
    rotations, hips = clip.rotations.copy(), clip.positions[:, rig.hips].copy()
    rotations[period:] = rotations[:overlap]
    rotations[period:, rig.hips] = about_axis(1, turn) @ rotations[period:, rig.hips]
    hips[period:, ::2] = hips[period, ::2] + turn_xz(hips[:overlap, ::2] - hips[0, ::2], turn)
    hips[period:, 1] = hips[:overlap, 1]
    closed = meet_heights(meet_rotations(clip, rotations[known], known), rig, hips[known, 1], known)
    closed = meet_places(closed, rig, hips[known, ::2], known)
    if clip.contacts is None:
        return closed
    return replace(
        closed, contacts=np.concatenate([clip.contacts[:period], clip.contacts[:overlap]])
    )


def _trend(values: Array, fps: float, loops: bool) -> Array:
    """The values without the sway of single steps, from the same first to the same last value."""
    ramp = per_frame(np.linspace(0, 1, len(values), dtype=np.float32), values)
    line = values[0] + ramp * (values[-1] - values[0])
    sway = values - line
    before, after = (sway[:-1], sway[1:]) if loops else (-sway[:0:-1], -sway[-2::-1])
    slow = smooth(np.concatenate([before, sway, after]), _TREND_S * fps)[len(before) :][: len(sway)]
    trend: Array = line + slow - slow[0]
    return trend


def travel(clip: Clip, rig: Humanoid, loops: bool) -> Array:
    """(T, 3) the hips' steady path on the floor."""
    return _trend(clip.positions[:, rig.hips] * FLAT, clip.fps, loops)


def turning(clip: Clip, rig: Humanoid, loops: bool) -> Array:
    """(T,) the steady change of heading since the first frame."""
    headings = rig.headings(clip)
    return _trend(headings - headings[0], clip.fps, loops)


def mean_speed(clip: Clip, rig: Humanoid, loops: bool) -> float:
    metres = np.linalg.norm(np.diff(travel(clip, rig, loops), axis=0), axis=-1).sum()
    return float(metres * clip.fps / max(len(clip) - 1, 1))


def in_place(clip: Clip, rig: Humanoid, loops: bool) -> Clip:
    staying = clip.shifted(-travel(clip, rig, loops), rig.hips)
    if loops and not clip.is_closed:  # it turned along a path, and in place that must go too
        return staying.turned(about_axis(1, -turning(clip, rig, loops)))
    return staying


def has_root_motion(clip: Clip, rig: Humanoid) -> bool:
    return bool(rig.hips and np.ptp(clip.translations[:, 0], axis=0).max() > 0.05 * rig.scale)


def with_root_motion(clip: Clip, rig: Humanoid, loops: bool) -> Clip:
    """The same motion, with its travel and heading on a root bone. One is added if need be."""
    path, turns = travel(clip, rig, loops), turning(clip, rig, loops)
    hips_positions, hips = clip.positions[:, rig.hips], rig.hips
    skeleton, world, translations = (
        clip.skeleton,
        clip.world_rotations.copy(),
        clip.translations.copy(),
    )
    if hips == 0:
        skeleton, hips = _under_root(skeleton), 1
        world = np.concatenate([world[:, :1], world], axis=1)
        translations = np.concatenate([0 * translations[:, :1], translations], axis=1)
    world[:, skeleton.lineage[:, hips] == 0] = about_axis(1, turns)[:, None]
    translations[:, 0] = skeleton.offsets[0] + path
    rooted = replace(clip, skeleton=skeleton, world_rotations=world, translations=translations)
    return rooted.shifted(hips_positions - rooted.positions[:, hips], hips)


def _under_root(skeleton: Skeleton) -> Skeleton:
    return Skeleton(
        (ROOT_NAME + "Motion" * (ROOT_NAME in skeleton.names), *skeleton.names),
        (-1, *(parent + 1 for parent in skeleton.parents)),
        np.concatenate([0 * skeleton.offsets[:1], skeleton.offsets]),
        {joint + 1: tip for joint, tip in skeleton.tips.items()},
        skeleton.bones,
    )
