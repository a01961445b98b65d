"""The mannequin's shape, as capsules on the bones of any skeleton."""

from typing import NamedTuple

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.motion.humanoid import Humanoid
from gambol.motion.rotations import length
from gambol.motion.skeleton import Skeleton

Colour = tuple[float, float, float]  # sRGB
_TRUNK, _LEFT, _RIGHT, _VISOR = (
    (0.86, 0.83, 0.78),
    (0.93, 0.56, 0.33),
    (0.33, 0.6, 0.8),
    (0.16, 0.18, 0.22),
)
# A limb bone's radius at its start and end, in metres on our body.
_LIMB_RADII = {
    "Shoulder": (0.045, 0.052),
    "Arm": (0.048, 0.038),
    "ForeArm": (0.038, 0.027),
    "Hand": (0.03, 0.022),
    "UpLeg": (0.078, 0.055),
    "Leg": (0.055, 0.036),
    "Foot": (0.042, 0.025),
    "ToeBase": (0.025, 0.022),
}


class Capsule(NamedTuple):
    joint: int
    start: Array  # from the joint, at rest
    end: Array
    radii: tuple[float, float]
    colour: Colour


def _plain_bones(skeleton: Skeleton, joints: list[int], thickest: float) -> list[Capsule]:
    capsules = []
    for joint in joints:
        ends = [skeleton.offsets[child] for child in skeleton.children(joint)] or [
            skeleton.tips.get(joint, np.zeros(3))
        ]
        for end in ends:
            radius = float(np.clip(length(end)[0] / 4, thickest / 4, thickest))
            capsules.append(Capsule(joint, np.zeros(3), end, (radius, radius), _TRUNK))
    return capsules


def capsules(skeleton: Skeleton) -> list[Capsule]:
    try:
        rig = Humanoid(skeleton)
    except GambolError:
        size = float(np.ptp(skeleton.rest_positions, axis=0).max()) or 1.0
        return _plain_bones(skeleton, list(range(len(skeleton))), size / 50)

    def shaped(
        name: str,
        start: tuple[float, ...],
        end: tuple[float, ...],
        radii: tuple[float, float],
        colour: Colour,
    ) -> Capsule:
        """From points given on our T-posed body."""
        near, far = np.array([start, end]) * rig.scale @ rig.alignments[name].T
        return Capsule(
            rig.joints[name], near, far, (radii[0] * rig.scale, radii[1] * rig.scale), colour
        )

    rest, scale = skeleton.rest_positions, rig.scale
    left, right = rest[rig.pair("UpLeg")] - rest[rig.hips]
    parts = [
        Capsule(
            rig.hips, 0.7 * left + 0.3 * right, 0.3 * left + 0.7 * right, (0.1 * scale,) * 2, _TRUNK
        )
    ]
    for below, above in zip(rig.spine, rig.spine[1:], strict=False):
        parts.append(
            Capsule(
                below, np.zeros(3), rest[above] - rest[below], (0.098 * scale, 0.1 * scale), _TRUNK
            )
        )
    parts.append(shaped("Spine2", (-0.045, 0.045, 0), (0.045, 0.045, 0), (0.108, 0.108), _TRUNK))
    if "Neck" in rig.joints and (neck := rig.rest_bone("Neck")) is not None:
        parts.append(Capsule(rig.joints["Neck"], -0.3 * neck, neck, (0.042 * scale,) * 2, _TRUNK))
    if "Head" in rig.joints:
        parts.append(shaped("Head", (0, 0.05, 0.02), (0, 0.105, 0.005), (0.07, 0.088), _TRUNK))
        parts.append(
            shaped("Head", (-0.035, 0.095, 0.066), (0.035, 0.095, 0.066), (0.028, 0.028), _VISOR)
        )
    for side, colour, sign in (("Left", _LEFT, 1), ("Right", _RIGHT, -1)):
        for part, radii in _LIMB_RADII.items():
            name = side + part
            if name not in rig.joints:
                continue
            if part == "Hand":
                parts.append(shaped(name, (0.02 * sign, 0, 0), (0.12 * sign, 0, 0), radii, colour))
            elif part == "ToeBase":
                parts.append(shaped(name, (0, 0, 0), (0, -0.003, 0.045), radii, colour))
            elif (bone := rig.rest_bone(name)) is not None:
                parts.append(
                    Capsule(
                        rig.joints[name],
                        np.zeros(3),
                        bone,
                        (radii[0] * scale, radii[1] * scale),
                        colour,
                    )
                )
        parts.append(
            shaped(side + "Foot", (0, -0.046, -0.025), (0, -0.055, 0.12), (0.034, 0.025), colour)
        )
    return parts
