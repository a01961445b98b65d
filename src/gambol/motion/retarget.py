"""Moves a motion from one humanoid skeleton to another."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from gambol.arrays import Array
from gambol.motion import cycles
from gambol.motion.body import BODY
from gambol.motion.clip import Clip
from gambol.motion.contacts import detect_contacts, floor_height
from gambol.motion.feet import plant_feet
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.naming import side_and_stem
from gambol.motion.rotations import IDENTITY, Y, about_axis, inverse, slerp

_FINGERS = ("index", "middle", "ring", "pinky", "little", "mid")
_MAX_FOOT_TILT_RAD = np.radians(17)
_RELAXED_CURL_RAD = np.radians(18)


def _times(rotations: Array, constant: Array) -> Array:
    """`rotations @ constant` as one large product, which is far quicker than many small ones."""
    return np.reshape(rotations.reshape(-1, 3) @ constant, rotations.shape)


def transfer(clip: Clip, source: Humanoid, target: Humanoid, base: Clip | None = None) -> Clip:
    """Point the target's bones as the source's point, with travel scaled to its legs.

    The target's other joints move as in `base`, a clip of the same length, or else rest.
    """
    if source is target:
        return clip

    def ours(joint: int) -> Array:
        return _times(clip.world_rotations[:, joint], source.alignment(joint))

    driven = {
        target.joints[name]: ours(j) for name, j in source.joints.items() if name in target.joints
    }
    # Spines differ in their number of joints, so the bend is shared out along the chain.
    for step, joint in enumerate(target.spine[1:-1], 1):
        below, share = divmod(step * (len(source.spine) - 1) / (len(target.spine) - 1), 1)
        rotations = ours(source.spine[int(below)])
        if share > 1e-6:
            rotations = slerp(rotations, ours(source.spine[int(below) + 1]), share)
        driven.setdefault(joint, rotations)

    skeleton, curls = target.skeleton, _relaxed_fingers(target)
    world = np.empty((len(clip), len(skeleton), 3, 3), np.float32)
    for joint, parent in enumerate(skeleton.parents):
        if joint in driven:
            world[:, joint] = _times(driven[joint], inverse(target.alignment(joint)))
        elif base is not None:
            world[:, joint] = (world[:, parent] if parent >= 0 else IDENTITY) @ base.rotations[
                :, joint
            ]
        elif joint in curls:
            world[:, joint] = world[:, parent] @ curls[joint]
        else:
            world[:, joint] = world[:, parent] if parent >= 0 else IDENTITY

    translations = (
        np.tile(skeleton.offsets, (len(clip), 1, 1)) if base is None else base.translations
    )
    ratio, info = target.leg_length_m / source.leg_length_m, clip.info
    if isinstance(info.get("speed"), float):
        info = info | {"speed": round(info["speed"] * ratio, 4)}
    posed = Clip(skeleton, clip.fps, world, translations, clip.contacts, info, target.character)
    pelvis = clip.positions[:, source.pair("UpLeg")].mean(axis=1) * ratio
    pelvis[:, 1] += target.hip_height_m - ratio * source.hip_height_m
    shift = pelvis - posed.positions[:, target.pair("UpLeg")].mean(axis=1)
    return posed.shifted(shift, target.hips)


@lru_cache(maxsize=8)
def _relaxed_fingers(rig: Humanoid) -> dict[int, Array]:
    """Local rotations that curl each finger joint a little towards the palm."""
    curls = {}
    for side, sign in (("Left", -1), ("Right", 1)):
        alignment = rig.alignments[side + "Hand"]
        curl = alignment @ about_axis(2, sign * _RELAXED_CURL_RAD) @ inverse(alignment)
        for joint in rig.skeleton.subtree(rig.joints[side + "Hand"])[1:].tolist():
            stem = side_and_stem(rig.skeleton.names[joint])[1]
            if "carpal" not in stem and any(finger in stem for finger in _FINGERS):
                curls[joint] = curl
    return curls


def to_body(clip: Clip, source: Humanoid) -> tuple[Clip, float]:
    """The clip on our skeleton and floor, with contacts, and the floor's height before that."""
    if clip.skeleton is BODY and clip.contacts is not None:
        return clip, 0.0
    copied = transfer(clip, source, OURS)
    standing, floor = grounded(_level_feet(grounded(copied)[0], copied))
    return standing, floor * source.scale


def grounded(clip: Clip) -> tuple[Clip, float]:
    """A clip on our skeleton, lowered onto y = 0 and given contacts; and by how much."""
    floor = floor_height(clip, OURS)
    lowered = clip.shifted(-floor * Y)
    return replace(lowered, contacts=detect_contacts(lowered, OURS)), floor


def _level_feet(standing: Clip, clip: Clip) -> Clip:
    """Remove the constant pitch of standing feet that capture calibration leaves."""
    assert standing.contacts is not None
    world = clip.world_rotations.copy()
    for side, foot in enumerate(OURS.pair("Foot")):
        pitch = np.arcsin(world[:, foot, 1, 2].clip(-1, 1))
        flat = standing.contacts[:, side].all(axis=-1) & (abs(pitch) < _MAX_FOOT_TILT_RAD)
        if flat.sum() > 0.5 * clip.fps:
            # The heel lifts in part of every contact, so flat is on the toe-up side of the median.
            world[:, foot] = world[:, foot] @ about_axis(0, np.quantile(pitch[flat], 0.6))
            toe_pitch = np.arcsin(world[flat, foot + 1, 1, 2].clip(-1, 1))
            world[:, foot + 1] = world[:, foot + 1] @ about_axis(0, np.median(toe_pitch))
    return replace(clip, world_rotations=world)


def retarget(clip: Clip, source: Humanoid, target: Humanoid) -> Clip:
    """The clip on the target's skeleton, standing on y = 0 with its feet planted."""
    ours = to_body(clip, source)[0]
    # The source's travel stands, and feet that slide in it, as in a cycle in place, slide on.
    contacts = np.asarray(ours.contacts)
    still = contacts & (2 * (contacts & detect_contacts(ours, OURS)).sum() > contacts.sum())
    moved = plant_feet(
        transfer(replace(ours, contacts=still), OURS, target), target, solve_travel=False
    )
    moved = replace(moved, contacts=ours.contacts)
    if clip.is_closed:
        moved = cycles.close(moved, target, len(moved) - 1)
    if target.hips and cycles.has_root_motion(clip, source):
        return cycles.with_root_motion(moved, target, clip.is_closed)
    return moved
