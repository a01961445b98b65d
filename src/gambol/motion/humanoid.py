"""How any humanoid skeleton corresponds to ours."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.motion.body import BODY, JOINT, SIDES
from gambol.motion.clip import Clip
from gambol.motion.fitting import fit_world_rotations
from gambol.motion.heading import headings
from gambol.motion.naming import match_joints
from gambol.motion.rotations import (
    between,
    from_axes,
    inverse,
    length,
    nearest_rotation,
    rotate,
    unit,
)
from gambol.motion.skeleton import Skeleton

_LIMB_BONES = {"Arm": "ForeArm", "ForeArm": "Hand", "UpLeg": "Leg", "Leg": "Foot"}
_BODY_LEG_M = float(length(BODY.offsets[[JOINT["LeftLeg"], JOINT["LeftFoot"]]]).sum())
_BODY_TOE_HEIGHT_M = float(BODY.rest_positions[JOINT["LeftToeBase"], 1])
_HEEL_BEHIND_ANKLE_M = 0.04


class Humanoid:
    """A skeleton with our joints found in it.

    `alignments[name]` turns our T-posed bone onto that bone at rest, so our world rotation is
    the skeleton's world rotation times it. `motion` settles rests that are no standing pose.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        bones: Mapping[str, str] | None = None,
        motion: Clip | None = None,
        *,
        character: Any = None,
    ) -> None:
        self.skeleton = replace(skeleton, bones=bones) if bones else skeleton
        self.character = character if motion is None else motion.character  # see `Clip`
        self.joints = match_joints(skeleton, self.skeleton.bones)
        self.hips = self.joints["Hips"]
        self.spine = [self.hips, *skeleton.chain(self.hips, self.joints["Spine2"])]
        self._motion = motion
        leg = skeleton.rest_positions[[self.pair(part) for part in ("UpLeg", "Leg", "Foot")]]
        self.leg_length_m = float(length(np.diff(leg, axis=0)).sum() / 2)
        if not self.leg_length_m > 1e-6:
            raise GambolError("the skeleton's legs have no length")
        self.scale = self.leg_length_m / _BODY_LEG_M

    def pair(self, part: str) -> list[int]:
        return [self.joints[side + part] for side in SIDES]

    def rest_bone(self, name: str) -> Array | None:
        """From the joint to the next of ours, or to the bone's end; None if there is none."""
        joint, rest = self.joints[name], self.skeleton.rest_positions
        ours = [BODY.names[child] for child in BODY.children(JOINT[name])[:1]]
        ends = [self.joints[child] for child in ours if child in self.joints]
        ends = ends or self.skeleton.children(joint)
        bone = rest[ends].mean(axis=0) - rest[joint] if ends else self.skeleton.tips.get(joint)
        return bone if bone is not None and length(bone) > 1e-4 * self.scale else None

    @cached_property
    def rest_facing(self) -> Array:
        """Turns our rest pose to stand and face as this skeleton's does."""
        rest = self.skeleton.rest_positions
        hips = rest[self.pair("UpLeg")]
        facing: Array = from_axes(hips[0] - hips[1], rest[self.pair("Arm")].mean(0) - hips.mean(0))
        squared: Array = np.round(facing)
        # A rest pose leans a little by design; the rig itself was built square to the axes.
        return squared if abs(facing - squared).max() < 0.3 else facing

    @cached_property
    def stands_at_rest(self) -> bool:
        """False for rests such as every bone along X, where each joint has axes of its own."""
        rest = rotate(inverse(self.rest_facing), self.skeleton.rest_positions)
        shoulders = np.subtract(*rest[self.pair("Arm")])
        legs = rest[self.pair("Foot")] - rest[self.pair("UpLeg")]
        feet = [self.rest_bone(side + "Foot") for side in SIDES]
        forward = self.rest_facing[:, 2]
        return bool(
            unit(shoulders)[0] > 0.9
            and (unit(legs)[:, 1] < -0.7).all()
            and all(foot is None or unit(foot) @ forward > 0.3 for foot in feet)
        )

    @cached_property
    def alignments(self) -> dict[str, Array]:
        alignments: dict[str, Array] = {}
        for name in (name for name in BODY.names if name in self.joints):
            part = name.removeprefix("Left").removeprefix("Right")
            parent = alignments.get(BODY.names[BODY.parents[JOINT[name]]], self.rest_facing)
            if self._measured:
                guess, aimed = self._measured[self.joints[name]], name not in ("Hips", "Spine2")
            else:  # Trunk and feet rest as ours do, whatever the joints' places inside them.
                guess = parent if part in ("ForeArm", "Hand", "Leg") else self.rest_facing
                aimed = part in _LIMB_BONES
            bone = self.rest_bone(name)
            if aimed and bone is not None:
                guess = between(rotate(guess, _body_bone(name)), bone) @ guess
            alignments[name] = guess
        return alignments

    @cached_property
    def _measured(self) -> dict[int, Array]:
        """Alignments from rotations fitted to the motion's positions, if the rest gives none."""
        if self._motion is None or self.stands_at_rest:
            return {}
        clip = self._motion
        positions = clip.positions[:, [self.joints.get(name, self.hips) for name in BODY.names]]
        for side in SIDES:
            toe = self.rest_bone(side + "Foot")
            if side + "ToeBase" not in self.joints and toe is not None:
                foot = self.joints[side + "Foot"]
                tip = clip.positions[:, foot] + rotate(clip.world_rotations[:, foot], toe)
                positions[:, JOINT[side + "ToeBase"]] = tip
        pelvis = clip.positions[:, self.pair("UpLeg")].mean(axis=1)
        shoulders = clip.positions[:, self.pair("Arm")].mean(axis=1)
        positions[:, JOINT["Spine1"]] = (pelvis + shoulders + 2 * positions[:, JOINT["Spine2"]]) / 4
        positions[:, JOINT["Spine"]] = (pelvis + positions[:, JOINT["Spine1"]]) / 2
        fitted = fit_world_rotations(positions, clip.fps)
        wanted = {joint: fitted[:, JOINT[name]] for name, joint in self.joints.items()}
        for joint in self.spine[1:-1]:
            wanted[joint] = fitted[:, JOINT["Hips"]] + fitted[:, JOINT["Spine2"]]
        return {
            joint: nearest_rotation((inverse(clip.world_rotations[:, joint]) @ rotations).mean(0))
            for joint, rotations in wanted.items()
        }

    def alignment(self, joint: int) -> Array:
        """The alignment of a matched joint, or of one along the spine."""
        name = next((name for name, index in self.joints.items() if index == joint), None)
        if name is not None:
            return self.alignments[name]
        return self._measured[joint] if self._measured else self.rest_facing

    def headings(self, clip: Clip) -> Array:
        return headings(clip.world_rotations[:, self.hips] @ self.alignments["Hips"], clip.fps)

    def part_joints(self, names: Collection[str]) -> list[int]:
        """This skeleton's joints for some of ours."""
        spine = self.spine[1:] if "Spine" in names else []
        return sorted({*spine, *(self.joints[name] for name in names if name in self.joints)})

    @cached_property
    def toe_height_m(self) -> float:
        """Height of the toe joint above the floor when the foot is flat."""
        usual = _BODY_TOE_HEIGHT_M * self.scale
        if "LeftToeBase" not in self.joints:
            return usual
        # A rig that was modelled standing on y = 0 says where its soles are.
        height = float(self.skeleton.rest_positions[self.joints["LeftToeBase"], 1])
        return max(height, 0.0) if -0.2 * usual <= height <= 2.5 * usual else usual

    @cached_property
    def soles(self) -> Array:
        """(2, 2, 3) each foot's heel (under the sole) and toe joint, in that foot's frame."""
        points = []
        for side in SIDES:
            alignment, toe = self.alignments[side + "Foot"], self.rest_bone(side + "Foot")
            if toe is None:
                toe = rotate(alignment, _body_bone(side + "Foot") * self.scale)
            depth = toe @ alignment[:, 1] - self.toe_height_m
            heel = np.array([0, depth, -_HEEL_BEHIND_ANKLE_M * self.scale], np.float32)
            points.append([rotate(alignment, heel), toe])
        return np.array(points, np.float32)

    @cached_property
    def hip_height_m(self) -> float:
        """Height of the hip joints when standing straight."""
        up = self.alignments["LeftFoot"][:, 1]
        return self.leg_length_m - float(self.soles[0, 0] @ up)


def _body_bone(name: str) -> Array:
    children = BODY.children(JOINT[name])
    bone: Array = BODY.offsets[children[0]] if children else BODY.tips[JOINT[name]]
    return bone


OURS = Humanoid(BODY)
