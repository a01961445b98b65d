"""The product's own skeleton: 22 Mixamo-named joints in a T-pose, facing +Z, left along +X."""

import numpy as np

from gambol.motion.skeleton import Skeleton

SIDES = ("Left", "Right")
ARM = ("Shoulder", "Arm", "ForeArm", "Hand")
LEG = ("UpLeg", "Leg", "Foot", "ToeBase")
TRUNK = ("Hips", "Spine", "Spine1", "Spine2", "Neck", "Head")

# Each chain's parent, and its offsets in metres on the left side; the last is the bone's tip.
_TRUNK = [(0, 0.955, 0), (0, 0.1, 0), (0, 0.12, 0), (0, 0.12, 0), (0, 0.17, 0), (0, 0.09, 0)]
_CHAINS = {
    TRUNK: (None, [*_TRUNK, (0, 0.19, 0)]),
    ARM: ("Spine2", [(0.04, 0.12, 0), (0.12, 0, 0), (0.28, 0, 0), (0.25, 0, 0), (0.16, 0, 0)]),
    LEG: (
        "Hips",
        [(0.09, -0.06, 0), (0, -0.405, 0), (0, -0.41, 0), (0, -0.055, 0.13), (0, 0, 0.06)],
    ),
}


def _build() -> Skeleton:
    names: list[str] = []
    parents, offsets, tips = [], [], {}
    for parts, (attached_to, left_offsets) in _CHAINS.items():
        for side in SIDES if attached_to else ("",):
            chain = np.array(left_offsets, np.float32) * np.array(
                [-1 if side == "Right" else 1, 1, 1], np.float32
            )
            parents.append(names.index(attached_to) if attached_to else -1)
            parents += range(len(names), len(names) + len(parts) - 1)
            names += [side + part for part in parts]
            offsets += list(chain[:-1])
            tips[len(names) - 1] = chain[-1]
    return Skeleton(tuple(names), tuple(parents), np.array(offsets), tips)


BODY = _build()
JOINT = {name: index for index, name in enumerate(BODY.names)}


def pair(part: str) -> list[int]:
    """The left and right joints of a part, such as "Hand"."""
    return [JOINT[side + part] for side in SIDES]


def opposite(name: str) -> str:
    if name.startswith("Left"):
        return name.replace("Left", "Right")
    return name.replace("Right", "Left")


def _limb(side: str, parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(side + part for part in parts)


_ARMS, _LEGS = (_limb("Left", parts) + _limb("Right", parts) for parts in (ARM, LEG))
PARTS = {
    "upper": TRUNK[1:] + _ARMS,
    "lower": TRUNK[:1] + _LEGS,
    "arms": _ARMS,
    "head": ("Neck", "Head"),
    **{f"{side.lower()}-arm": _limb(side, ARM) for side in SIDES},
    **{f"{side.lower()}-leg": _limb(side, LEG) for side in SIDES},
}
