"""Meets key poses and pins exactly, and says so when they cannot be met."""

from dataclasses import replace

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.motion.blending import (
    POSE_FADE_S,
    meet_headings,
    meet_heights,
    meet_places,
    meet_rotations,
    spread,
)
from gambol.motion.body import SIDES
from gambol.motion.clip import Clip
from gambol.motion.constraints import Constraints, KeyPose, Pin, frames_at, on_frames
from gambol.motion.contacts import body_clearance, sole_points
from gambol.motion.heading import headings
from gambol.motion.humanoid import Humanoid
from gambol.motion.ik import limb_joints, reach
from gambol.motion.rotations import about_axis, length
from gambol.motion.routes import MAX_SPEED_M_S
from gambol.motion.signals import neighbours, runs

TOLERANCE_M = 0.02
_PATH_TOLERANCE_M = 0.1
_TOLERANCE_RAD = np.radians(2)
_COMFORTABLE_REACH_M = 0.4  # on the floor's plane, from the shoulder or hip
_MAX_HIP_SHIFT_M = (0.7, 0.45)  # down and up, to bring a pin within reach


def _pose_frames(poses: list[KeyPose], clip: Clip) -> Array:
    return frames_at(np.array([pose.time for pose in poses]), clip.fps, len(clip))


def posed_frames(poses: list[KeyPose], clip: Clip) -> Array | None:
    frames = _pose_frames(poses, clip)
    return on_frames(frames, frames, len(clip))[1] if poses else None


def _limb(pin: Pin) -> tuple[str, int]:
    return "arm" if pin.joint.endswith("Hand") else "leg", int(pin.joint.startswith(SIDES[1]))


def _pose_heading(pose: KeyPose, rig: Humanoid) -> float:
    return float(headings(pose.rotations[None, rig.hips] @ rig.alignments["Hips"], 1)[0])


def approach(clip: Clip, rig: Humanoid, constraints: Constraints) -> Clip:
    """Turn and move the hips to where the poses are, and to within reach of the pins."""
    facing = [pose for pose in constraints.poses if pose.given[rig.hips] and not pose.free_heading]
    if facing and not constraints.path:
        wanted = np.array([*(_pose_heading(pose, rig) for pose in facing), rig.headings(clip)[0]])
        clip = meet_headings(
            clip, rig, *on_frames(np.append(_pose_frames(facing, clip), 0), wanted, len(clip))
        )

    hips = clip.positions[:, rig.hips, ::2]
    placed = [pose for pose in constraints.poses if not np.isnan(pose.hips[0])]
    frames, places = (
        [_pose_frames(placed, clip)],
        [np.reshape([pose.hips[::2] for pose in placed], (-1, 2))],
    )
    if constraints.path is None:
        pulls, counts = np.zeros_like(hips), np.zeros(len(clip))
        for pin in sorted(constraints.pins, key=lambda pin: pin.joint != "Hips"):
            at = frames_at(pin.times, clip.fps, len(clip))
            if pin.joint == "Hips":
                frames, places = [*frames, at], [*places, pin.positions[:, ::2]]
                continue
            limb, side = _limb(pin)
            gap = (
                pin.positions[:, ::2] - limb_joints(rig, limb, clip.positions[at])[0, :, side, ::2]
            )
            pulls[at] += (
                gap
                * np.maximum(1 - _COMFORTABLE_REACH_M * rig.scale / np.hypot(*gap.T).clip(1e-6), 0)[
                    :, None
                ]
            )
            counts[at] += 1
        pulled = np.flatnonzero(counts)
        frames, places = (
            [*frames, pulled],
            [*places, hips[pulled] + pulls[pulled] / counts[pulled, None]],
        )
    if not sum(map(len, frames)):
        return clip
    if constraints.path is None:  # the start stays, unless something above is at frame 0
        frames, places = [*frames, np.zeros(1, np.intp)], [*places, hips[:1]]
    else:  # the path holds, a second away from each pose
        before, after = neighbours(np.isin(np.arange(len(clip)), frames[0]))
        now = np.arange(len(clip))
        away = np.flatnonzero(
            ((before < 0) | (now - before > clip.fps))
            & ((after == len(clip)) | (after - now > clip.fps))
        )
        frames, places = [*frames, away], [*places, hips[away]]
    targets, known = on_frames(np.concatenate(frames), np.concatenate(places), len(clip))
    times = np.flatnonzero(known) / clip.fps
    too_far = (
        np.hypot(*np.diff(targets, axis=0).T) > 2 * MAX_SPEED_M_S * rig.scale * np.diff(times) + 0.1
    )
    if too_far.any():
        first, second = times[too_far.argmax() :][:2]
        raise GambolError(
            "the constraints contradict each other: no one can get from the place at "
            f"{first:.2f} s to the one at {second:.2f} s"
        )
    return meet_places(clip, rig, targets, known)


def _clearance(clip: Clip, rig: Humanoid) -> Array:
    lowest: Array = np.minimum(
        sole_points(clip, rig)[..., 1].min(axis=(1, 2)), body_clearance(clip, rig)
    )
    return lowest


def meet_poses(clip: Clip, rig: Humanoid, poses: list[KeyPose]) -> Clip:
    known = posed_frames(poses, clip)
    if known is None:
        return clip
    before, rows = clip[known], np.cumsum(known)[_pose_frames(poses, clip)] - 1
    rotations, heights = before.rotations.copy(), np.full(len(before), np.nan)
    facing = rig.headings(clip)[known]
    for pose, row in zip(poses, rows, strict=True):
        rotations[row, pose.given] = pose.rotations[pose.given]
        heights[row] = np.fmax(pose.hips[1], heights[row])
        if pose.free_heading:
            turn = facing[row] - _pose_heading(pose, rig)
            rotations[row, rig.hips] = about_axis(1, turn) @ pose.rotations[rig.hips]
    # A pose with no height stands as far off the floor as the motion did.
    after = before.with_rotations(rotations)
    standing = (
        after.positions[:, rig.hips, 1] + _clearance(before, rig).clip(0) - _clearance(after, rig)
    )
    return meet_heights(
        meet_rotations(clip, rotations, known),
        rig,
        np.where(np.isnan(heights), standing, heights),
        known,
    )


def _pin_shifts(clip: Clip, rig: Humanoid, pins: list[Pin], limb: str) -> tuple[Array, Array]:
    """(T, 2, 3) how far each hand or foot must move, and (T, 2) where that is demanded."""
    shifts, pinned = np.zeros((len(clip), 2, 3), np.float32), np.zeros((len(clip), 2), bool)
    for pin in (pin for pin in pins if pin.joint != "Hips" and _limb(pin)[0] == limb):
        at, side = frames_at(pin.times, clip.fps, len(clip)), _limb(pin)[1]
        shifts[at, side], pinned[at, side] = (
            pin.positions - clip.positions[at, rig.joints[pin.joint]],
            True,
        )
    for side in np.flatnonzero(pinned.any(axis=0)).tolist():
        known = pinned[:, side].copy()
        if (
            limb == "leg" and clip.contacts is not None
        ):  # a planted foot moves for its whole contact
            for start, stop in runs(clip.planted[:, side]):
                at = start + np.flatnonzero(known[start:stop])
                if len(at) and abs(shifts[at, side, 1]).max() < 0.04 * rig.scale:
                    columns = [
                        np.interp(np.arange(start, stop), at, column)
                        for column in shifts[at, side].T
                    ]
                    shifts[start:stop, side], known[start:stop] = np.transpose(columns), True
        shifts[:, side] = spread(shifts[:, side], known, clip.fps, POSE_FADE_S)
    return shifts, pinned


def meet_pins(clip: Clip, rig: Humanoid, pins: list[Pin]) -> Clip:
    """Limbs reach for their pins; where they are too short, the hips go along and the feet stay."""
    if not pins:
        return clip
    joints = {limb: limb_joints(rig, limb, clip.positions) for limb in ("leg", "arm")}
    goals, hip_shift, moved = {}, np.zeros((len(clip), 3), np.float32), np.zeros(len(clip), bool)
    for limb, points in joints.items():
        shifts, pinned = _pin_shifts(clip, rig, pins, limb)
        goals[limb], moved = points[2] + shifts, moved | pinned.any(axis=1)
        span = length(np.diff(points[:, :1], axis=0)).sum(axis=0)[0]
        for side in [*np.flatnonzero(pinned.any(axis=0))] * 2:
            gap = goals[limb][:, side] - points[0, :, side] - hip_shift
            hip_shift += (
                gap * np.maximum(1 - 0.99 * span[side] / length(gap), 0) * pinned[:, side, None]
            )
    hip_shift[:, 1] = np.clip(
        hip_shift[:, 1], -_MAX_HIP_SHIFT_M[0] * rig.scale, _MAX_HIP_SHIFT_M[1] * rig.scale
    )
    hip_shift[:, ::2] = np.clip(
        hip_shift[:, ::2], -_COMFORTABLE_REACH_M * rig.scale, _COMFORTABLE_REACH_M * rig.scale
    )
    for pin in (pin for pin in pins if pin.joint == "Hips"):
        at = frames_at(pin.times, clip.fps, len(clip))
        hip_shift[at], moved[at] = pin.positions - clip.positions[at, rig.hips], True
    hip_shift = spread(hip_shift, moved, clip.fps, 1.5 * POSE_FADE_S)

    world = clip.world_rotations.copy()
    for limb, points in joints.items():
        free = (goals[limb] == points[2]).all(axis=(0, 2)) & (
            limb == "arm"
        )  # these go with the body
        goals[limb][:, free] += hip_shift[:, None]
        if not free.all():
            reach(rig, limb, world, points + hip_shift[:, None], goals[limb])
    return replace(clip, world_rotations=world).shifted(hip_shift, rig.hips)


def verify(clip: Clip, rig: Humanoid, constraints: Constraints) -> None:
    """Whatever is still unmet was out of reach, or contradicted by another constraint."""

    def check(what: str, times: Array, misses: Array, tolerance: float) -> None:
        if misses.max() > tolerance:
            raise GambolError(
                f"cannot meet the {what} at {times[misses.argmax()]:.2f} s: it is out of reach, "
                "or contradicts another constraint"
            )

    for pin in constraints.pins:
        reached = clip.positions[frames_at(pin.times, clip.fps, len(clip)), rig.joints[pin.joint]]
        check(f"pin on {pin.joint}", pin.times, length(reached - pin.positions), TOLERANCE_M)
    for pose, frame in zip(constraints.poses, _pose_frames(constraints.poses, clip), strict=True):
        joints = pose.given & ~(pose.free_heading & (np.arange(len(pose.given)) == rig.hips))
        turned = abs(clip[frame : frame + 1].rotations[0, joints] - pose.rotations[joints]).max(
            initial=0
        )
        moved = np.nan_to_num(clip.positions[frame, rig.hips] - pose.hips)
        check(
            "key pose",
            np.full(2, pose.time),
            np.array([turned / _TOLERANCE_RAD, length(moved)[0] / TOLERANCE_M]),
            1,
        )
    if (path := constraints.path) and path.times is not None:
        reached = clip.positions[frames_at(path.times, clip.fps, len(clip)), rig.hips, ::2]
        check("path", path.times, np.hypot(*(reached - path.places_xz).T), _PATH_TOLERANCE_M)
