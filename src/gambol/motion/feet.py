"""Foot clean-up: plant the feet that touch the floor, and keep the body out of it."""

from dataclasses import replace

import numpy as np

from gambol.arrays import Array
from gambol.motion.clip import Clip
from gambol.motion.contacts import body_clearance, sole_points
from gambol.motion.humanoid import Humanoid
from gambol.motion.ik import limb_joints, reach
from gambol.motion.rotations import FLAT, from_rotation_vectors, length, rotate
from gambol.motion.signals import bridge, ease, neighbours, smooth

# Distances are for our body, and scale with the rig.
_HEEL_GIVE_M = 0.015  # a nearly flat foot stands on its toe, and its heel may press in this far
_MAX_HOLD_M = 0.2  # beyond this a held leg would look wrenched, so the foot lets go
_SWING_HEIGHT_M = 0.053  # a toe moving at _SWING_SPEED_M_S clears the floor by this much
_SWING_SPEED_M_S = 0.5
_MAX_STRETCH = 0.995  # of the leg's length; nearer to straight, the knee would pop
_STILL_M_S = 0.04
_ROOT_SMOOTHING_S = 0.1
_RELEASE_S = 0.25


def plant_feet(
    clip: Clip, rig: Humanoid, *, kept: Array | None = None, solve_travel: bool = True
) -> Clip:
    """Hold each foot still through its `clip.contacts`, on the floor at y = 0.

    Frames marked in `kept` (T,) stay exactly as they are. With `solve_travel` the root's path
    is corrected to suit the steps; without it the legs alone take up the difference.
    """
    assert clip.contacts is not None
    if len(clip) < 2:
        return clip
    planted = clip.planted
    points = sole_points(clip, rig)
    heel_y, toe_y = points[:, :, 0, 1] + _HEEL_GIVE_M * rig.scale, points[:, :, 1, 1]
    clearance = np.minimum(heel_y, toe_y)
    stance = np.zeros_like(planted)  # planted since the frame before
    stance[1:] = planted[1:] & planted[:-1]
    # A toe leaves and meets the floor vertically, in the first and last frames of its contact,
    # unless that is too brief. Only the other frames say where the floor is.
    inner = np.zeros_like(planted)
    inner[:-1] = stance[:-1] & stance[1:]
    brief = planted & ~(inner | np.roll(inner, 1, axis=0) | np.roll(inner, -1, axis=0))
    down = inner | brief
    steps = np.zeros_like(points)
    steps[1:] = (points[1:] - points[:-1]) * FLAT
    on_toe = toe_y < heel_y + _HEEL_GIVE_M * rig.scale
    slip = np.where(on_toe[..., None], steps[:, :, 1], steps[:, :, 0])
    freedom = np.ones(len(clip), np.float32) if kept is None else _freedom(kept, clip.fps)
    sigma_frames = _ROOT_SMOOTHING_S * clip.fps

    root_shift = np.zeros((len(clip), 3), np.float32)
    if solve_travel and kept is None:
        # With both feet down, the stiller one is the better witness.
        trust = stance / (length(slip)[..., 0] * clip.fps + _STILL_M_S * rig.scale)
        root_slip = smooth(_over_feet(slip, trust), sigma_frames)
        root_slip[0] = 0
        root_shift -= np.cumsum(root_slip, axis=0)
        slip = slip - root_slip[:, None]
    sinking = _over_feet(-clearance[..., None], down)[:, 0]
    root_shift[:, 1] = (
        _envelope(smooth(sinking, 2 * sigma_frames), -body_clearance(clip, rig), sigma_frames)
        * freedom
    )
    clearance = clearance + root_shift[:, 1:2]

    # A folded leg's knee swings far when its foot is moved, as off the floor in a kneel.
    legs = limb_joints(rig, "leg", clip.positions)
    says = (rig.leg_length_m / length(legs[2] - legs[0])[..., 0].clip(1e-3)) ** 4
    says = says if kept is None else np.where(kept[:, None], 1e9, says)
    foot_shift, planted = _holds(slip, planted, stance, says, rig.scale)
    for side in range(2):
        foot_shift[:, side, 1] = bridge(-clearance[:, side], down[:, side] & planted[:, side])
    toes = points[:, :, 1] + root_shift[:, None] + foot_shift
    lowest = clearance + foot_shift[..., 1]
    lift = _swing_lift(toes, rig, clip.fps) * ~(brief & planted)
    foot_shift[..., 1] += np.maximum(lift, -lowest).clip(0)
    foot_shift *= freedom[:, None, None]

    legs = legs + root_shift[:, None]
    goals = legs[2] + foot_shift
    dip = _hip_dip(legs, goals, planted, rig, sigma_frames) * freedom
    root_shift[:, 1] -= dip
    legs[..., 1] -= dip[:, None]
    world = clip.world_rotations.copy()
    reach(rig, "leg", world, legs, goals)
    toe_heights = toe_y + rig.toe_height_m + foot_shift[..., 1] + (root_shift[:, 1] + dip)[:, None]
    _roll_toes(rig, world, toe_heights, freedom)
    if kept is not None:
        world[kept] = clip.world_rotations[kept]
    return replace(
        clip, world_rotations=world, contacts=clip.contacts & planted[..., None]
    ).shifted(root_shift, rig.hips)


def _freedom(kept: Array, fps: float) -> Array:
    """0 on kept frames, easing to 1 away from them."""
    before, after = neighbours(kept)
    frames, far = np.arange(len(kept)), len(kept) + _RELEASE_S * fps
    since = np.where(before < 0, far, frames - before)
    until = np.where(after == len(kept), far, after - frames)
    return ease(np.minimum(since, until) / (_RELEASE_S * fps)).astype(np.float32)


def _over_feet(values: Array, weights: Array) -> Array:
    """The weighted mean of (T, 2, C) values over the feet, bridged where neither has weight."""
    weights = weights.astype(np.float32)[..., None]
    total, count = values * weights, weights[:, 0] + weights[:, 1]
    return bridge((total[:, 0] + total[:, 1]) / np.maximum(count, 1e-9), count[:, 0] > 0)


def _holds(
    slip: Array, planted: Array, stance: Array, says: Array, scale: float
) -> tuple[Array, Array]:
    """(T, 2, 3) shifts that undo each contact's slip, eased through the swings; and
    the (T, 2) contacts that could be held."""
    drift = np.cumsum(slip * stance[..., None], axis=0)
    shifts, held = np.empty_like(drift), planted.copy()
    for side in range(2):
        # A contact is held at its mean place, weighted by each frame's say.
        weights = planted[:, side] * says[:, side].astype(float)
        starts = np.flatnonzero(~stance[:, side])
        totals = np.add.reduceat(drift[:, side] * weights[:, None], starts)
        anchors = totals / np.maximum(np.add.reduceat(weights, starts), 1e-9)[:, None]
        shift = anchors[np.cumsum(~stance[:, side]) - 1].astype(np.float32) - drift[:, side]
        held[:, side] &= length(shift)[:, 0] < _MAX_HOLD_M * scale
        shifts[:, side] = bridge(shift, held[:, side])
    return shifts, held


def _swing_lift(toes: Array, rig: Humanoid, fps: float) -> Array:
    """(T, 2) how much higher each toe must be so as not to scuff the floor at its speed."""
    steps = np.zeros((len(toes) + 1, 2), np.float32)
    steps[1:-1] = length((toes[1:] - toes[:-1]) * FLAT)[..., 0]
    pace = np.minimum(np.maximum(steps[1:], steps[:-1]) * (fps / _SWING_SPEED_M_S), 1)
    headroom = max(_SWING_HEIGHT_M * max(rig.scale, 1) - rig.toe_height_m, 0)
    lift: Array = pace * headroom - toes[..., 1]
    return lift


def _hip_dip(
    legs: Array, goals: Array, planted: Array, rig: Humanoid, sigma_frames: float
) -> Array:
    """(T,) how far the hips must drop for the planted feet to be in reach."""
    limit = np.maximum(length(legs[2] - legs[0]), _MAX_STRETCH * rig.leg_length_m)
    excess = (length(goals - legs[0]) - limit)[..., 0] * planted
    return _envelope(
        np.zeros(len(excess), np.float32), np.maximum(excess[:, 0], excess[:, 1]), sigma_frames
    )


def _envelope(curve: Array, least: Array, sigma_frames: float) -> Array:
    """The curve, raised smoothly to about `least` wherever it is under that."""
    lacking = np.maximum(least - curve, 0)
    if not lacking.any():
        return curve
    # Smoothing flattens peaks, so what is still lacking is added, twice over, and smoothed too.
    raised = smooth(lacking, sigma_frames)
    enveloping: Array = (
        curve + raised + 2 * smooth(np.maximum(lacking - raised, 0), sigma_frames / 2)
    )
    return enveloping


def _roll_toes(rig: Humanoid, world_rotations: Array, toe_heights: Array, freedom: Array) -> None:
    """Bend toes up, in place, where their tips would pierce the floor."""
    if "LeftToeBase" not in rig.joints or "RightToeBase" not in rig.joints:
        return
    toes = rig.pair("ToeBase")
    alignments = np.array([rig.alignments["LeftToeBase"], rig.alignments["RightToeBase"]])
    forward = rotate(world_rotations[:, toes], alignments[..., 2])
    allowed = np.maximum((rig.toe_height_m - toe_heights) / (0.06 * rig.scale), -1)
    pitch = np.arcsin(np.minimum(allowed, 0)) - np.arcsin(forward[..., 1].clip(-1, 1))
    # Not lying down.
    upright = ease(rotate(world_rotations[:, toes], alignments[..., 1])[..., 1] / 0.3)
    angles = pitch.clip(0, 1) * upright * freedom[:, None]
    turns = from_rotation_vectors(-angles[..., None] * alignments[..., 0])
    moved, side = np.nonzero(rig.skeleton.lineage[:, toes])
    world_rotations[:, moved] = world_rotations[:, moved] @ turns[:, side]
