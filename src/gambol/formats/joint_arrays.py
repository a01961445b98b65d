"""Joint positions in the orders that research datasets use."""

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.motion.body import BODY, JOINT
from gambol.motion.clip import Clip
from gambol.motion.fitting import fit_clip
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.retarget import transfer


def _paired(*parts: str) -> tuple[str, ...]:
    return tuple(
        name
        for part in parts
        for name in ((part,) if part in JOINT else ("Left" + part, "Right" + part))
    )


# HumanML3D's joints are the first 22 of SMPL's 24.
SMPL_NAMES = _paired(
    "Hips", "UpLeg", "Spine", "Leg", "Spine1", "Foot", "Spine2", "ToeBase", "Neck",
    "Shoulder", "Head", "Arm", "ForeArm", "Hand"
)  # fmt: skip
SMPL_PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)
TO_OUR_ORDER = [SMPL_NAMES.index(name) for name in BODY.names]
KIT_NAMES = (
    *("Hips", "Spine", "Spine2", "Neck", "Head"),
    *(side + part for side in ("Right", "Left") for part in ("Arm", "ForeArm", "Hand")),
    *(
        side + part
        for side in ("Right", "Left")
        for part in ("UpLeg", "Leg", "Foot", "ToeBase", "ToeEnd")
    ),
)
KIT_METRES_PER_UNIT = 0.001


def _smpl_rest_directions() -> Array:
    """SMPL's head joint is in front of its neck, so that bone leans when the head is level."""
    directions = BODY.offsets.copy()
    directions[JOINT["Head"]] = (0, 0.09, 0.035)
    return directions


def clip_from_positions(positions: Array, fps: float) -> Clip:
    """From (T, 22 or 24, 3) SMPL joints in metres, or (T, 21, 3) KIT joints in millimetres."""
    if not (abs(positions) < 1e7).all():
        raise GambolError("the positions hold NaN or absurdly large values")
    if positions.shape[1] != len(KIT_NAMES):
        return fit_clip(positions[:, TO_OUR_ORDER], fps, _smpl_rest_directions())
    at = dict(zip(KIT_NAMES, positions.swapaxes(0, 1) * KIT_METRES_PER_UNIT, strict=True))
    at["Spine1"] = (at["Spine"] + at["Spine2"]) / 2
    for side in ("Left", "Right"):
        at[side + "Shoulder"] = 0.7 * at["Neck"] + 0.3 * at[side + "Arm"]
    return fit_clip(np.stack([at[name] for name in BODY.names], axis=1), fps)


def has_our_joints(clip: Clip) -> bool:
    return set(BODY.names) <= set(clip.skeleton.names)


def joint_positions(clip: Clip, names: tuple[str, ...] = SMPL_NAMES) -> Array:
    """(T, J, 3) in metres; a skeleton without all our joints is replaced by ours."""
    if not has_our_joints(clip):
        clip = transfer(clip, Humanoid(clip.skeleton, motion=clip), OURS)
    return clip.positions[
        :, [clip.skeleton.names.index(name.replace("ToeEnd", "ToeBase")) for name in names]
    ]
