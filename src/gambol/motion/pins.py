"""Brings hands, feet and hips to their pins."""

from dataclasses import replace

import numpy as np

from gambol.arrays import Array
from gambol.motion.blending import POSE_FADE_S, meet_rotations, spread
from gambol.motion.body import SIDES
from gambol.motion.clip import Clip
from gambol.motion.constraints import Pin, frames_at
from gambol.motion.humanoid import Humanoid
from gambol.motion.ik import limb_joints, reach
from gambol.motion.rotations import between, from_rotation_vectors, length, to_rotation_vectors
from gambol.motion.signals import linear, runs

# Distances are for our body, and scale with the rig.
COMFORTABLE_REACH_M = 0.4  # on the floor's plane, from the shoulder or hip
_HIP_SHIFT_RANGE_M = np.array(
    [
        [-COMFORTABLE_REACH_M, -0.7, -COMFORTABLE_REACH_M],
        [COMFORTABLE_REACH_M, 0.45, COMFORTABLE_REACH_M],
    ]
)
_LEAN_PER_METRE, _MAX_LEAN = 0.7, 0.45  # shares of the angle between the shoulder and the pin
_STEPPING_M = 0.04  # a pin this near the foot's height moves its footprint


def limb_of(pin: Pin) -> tuple[str, int]:
    return "arm" if pin.joint.endswith("Hand") else "leg", int(pin.joint.startswith(SIDES[1]))


def _goals(clip: Clip, rig: Humanoid, pins: list[Pin], limb: str) -> tuple[Array, Array]:
    """(T, 2, 3) where each wrist or ankle must be, and (T, 2) where that is demanded."""
    ends = limb_joints(rig, limb, clip.positions)[2]
    goals, pinned = ends.copy(), np.zeros((len(clip), 2), bool)
    for pin in (pin for pin in pins if pin.joint != "Hips" and limb_of(pin)[0] == limb):
        at, side = frames_at(pin.times, clip.fps, len(clip)), limb_of(pin)[1]
        goals[at, side] = ends[at, side] + pin.positions - clip.positions[at, rig.joints[pin.joint]]
        pinned[at, side] = True
    return goals, pinned


def _excess(joints: Array, goals: Array) -> Array:
    """The part of the way to each goal that a straight limb does not cover."""
    gap = goals - joints[0]
    excess: Array = gap * np.maximum(
        1 - 0.99 * length(np.diff(joints, axis=0)).sum(axis=0) / length(gap), 0
    )
    return excess


def _lean(clip: Clip, rig: Humanoid, goals: Array, pinned: Array) -> Clip:
    """Bend the spine towards the hands' pins that are too low or too far."""
    frames = pinned[:, 0] | pinned[:, 1]
    posed, waist = clip[frames], rig.spine[1]
    arms, pivot = limb_joints(rig, "arm", posed.positions), posed.positions[:, waist, None]
    shares = np.minimum(
        _LEAN_PER_METRE * length(_excess(arms, goals[frames])) / rig.scale, _MAX_LEAN
    )
    if shares.max() < 1e-3:
        return clip
    turns = shares * to_rotation_vectors(between(arms[0] - pivot, goals[frames] - pivot))
    mean_turn = turns.sum(axis=1) / pinned[frames].sum(axis=1, keepdims=True, dtype=np.float32)
    return meet_rotations(
        clip, posed.bent(waist, from_rotation_vectors(mean_turn)).rotations, frames
    )


def _hip_shift(
    clip: Clip, rig: Humanoid, pins: list[Pin], limbs: dict[str, tuple[Array, Array]]
) -> Array:
    shift, known = np.zeros((len(clip), 3), np.float32), np.zeros(len(clip), bool)
    for limb, (goals, pinned) in limbs.items():
        joints = limb_joints(rig, limb, clip.positions)
        for side in np.flatnonzero(pinned.any(axis=0)).tolist() * 2:
            shift += _excess(joints[:, :, side], goals[:, side] - shift) * pinned[:, side, None]
            known |= pinned[:, side]
    shift[:] = np.clip(shift, *_HIP_SHIFT_RANGE_M * rig.scale)
    for pin in (pin for pin in pins if pin.joint == "Hips"):
        at = frames_at(pin.times, clip.fps, len(clip))
        shift[at], known[at] = pin.positions - clip.positions[at, rig.hips], True
    return spread(shift, known, clip.fps, 1.5 * POSE_FADE_S)


def _ankle_tracks(clip: Clip, rig: Humanoid, goals: Array, pinned: Array) -> Array:
    """The ankles' paths through their pins. A planted foot moves for its whole contact."""
    ankles = limb_joints(rig, "leg", clip.positions)[2]
    shifts = goals - ankles
    for side in np.flatnonzero(pinned.any(axis=0)).tolist():
        known = pinned[:, side].copy()
        for start, stop in runs(clip.planted[:, side]):
            at = start + np.flatnonzero(known[start:stop])
            if len(at) and abs(shifts[at, side, 1]).max() < _STEPPING_M * rig.scale:
                shifts[start:stop, side] = linear(np.arange(start, stop), at, shifts[at, side])
                known[start:stop] = True
        shifts[:, side] = spread(shifts[:, side], known, clip.fps, POSE_FADE_S)
    tracks: Array = ankles + shifts
    return tracks


def _reach_hands(clip: Clip, rig: Humanoid, goals: Array, pinned: Array) -> Clip:
    """Solved only where pinned and blended as rotations, which cannot flip the elbow on the way."""
    frames = pinned[:, 0] | pinned[:, 1]
    posed, hands = clip[frames], rig.pair("Hand")
    arms = limb_joints(rig, "arm", posed.positions)
    goals = np.where(pinned[frames, :, None], goals[frames], arms[2])
    # Swung whole first, so the elbow keeps its side.
    for side, shoulder in enumerate(rig.pair("Arm")):
        posed = posed.bent(shoulder, between(arms[2] - arms[0], goals - arms[0])[:, side])
    world = posed.world_rotations.copy()
    reach(rig, "arm", world, limb_joints(rig, "arm", posed.positions), goals)
    rotations = clip.skeleton.to_local(world)
    rotations[:, hands] = posed.rotations[:, hands]
    return meet_rotations(clip, rotations, frames)


def meet_pins(clip: Clip, rig: Humanoid, pins: list[Pin]) -> Clip:
    """Limbs reach; where they are too short, the spine and hips go along and the feet stay."""
    if not pins:
        return clip
    limbs = {limb: _goals(clip, rig, pins, limb) for limb in ("leg", "arm")}
    ankles, hands_pinned = _ankle_tracks(clip, rig, *limbs["leg"]), limbs["arm"][1].any()
    clip = _lean(clip, rig, *limbs["arm"]) if hands_pinned else clip
    clip = clip.shifted(_hip_shift(clip, rig, pins, limbs), rig.hips)
    world = clip.world_rotations.copy()
    reach(rig, "leg", world, limb_joints(rig, "leg", clip.positions), ankles)
    clip = replace(clip, world_rotations=world)
    return _reach_hands(clip, rig, *limbs["arm"]) if hands_pinned else clip
