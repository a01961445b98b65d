"""Moves the body to its key poses and near its pins, and says when one cannot be met."""

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.motion.blending import (
    meet_headings,
    meet_heights,
    meet_places,
    meet_rotations,
)
from gambol.motion.clip import Clip
from gambol.motion.constraints import Constraints, KeyPose, frames_at, on_frames
from gambol.motion.contacts import clearance
from gambol.motion.heading import headings
from gambol.motion.humanoid import Humanoid
from gambol.motion.ik import limb_joints
from gambol.motion.pins import COMFORTABLE_REACH_M, limb_of
from gambol.motion.rotations import about_axis, length
from gambol.motion.routes import MAX_SPEED_M_S
from gambol.motion.signals import neighbours

TOLERANCE_M = 0.02
_PATH_TOLERANCE_M = 0.1
_TOLERANCE_RAD = np.radians(2)


def _pose_frames(poses: list[KeyPose], clip: Clip) -> Array:
    return frames_at(np.array([pose.time for pose in poses]), clip.fps, len(clip))


def posed_frames(poses: list[KeyPose], clip: Clip) -> Array | None:
    frames = _pose_frames(poses, clip)
    return on_frames(frames, frames, len(clip))[1] if poses else None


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
            limb, side = limb_of(pin)
            gap = (
                pin.positions[:, ::2] - limb_joints(rig, limb, clip.positions[at])[0, :, side, ::2]
            )
            pulls[at] += (
                gap
                * np.maximum(1 - COMFORTABLE_REACH_M * rig.scale / np.hypot(*gap.T).clip(1e-6), 0)[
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
        after.positions[:, rig.hips, 1] + clearance(before, rig).clip(0) - clearance(after, rig)
    )
    return meet_heights(
        meet_rotations(clip, rotations, known),
        rig,
        np.where(np.isnan(heights), standing, heights),
        known,
    )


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
