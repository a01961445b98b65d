"""Finds our joints in a skeleton named by Mixamo, Unreal, Unity, Rigify, VRM, Daz, CMU or SMPL."""

import re
from collections.abc import Mapping
from itertools import pairwise

from gambol.errors import GambolError
from gambol.motion.body import JOINT, SIDES
from gambol.motion.skeleton import Skeleton

# Best name first. Order matters between parts too: SMPL's "shoulder" is the upper arm and its
# "foot" the toe, so those words go to Shoulder and Foot only when nothing else claims them.
_STEMS = {
    "Hand": ("wrist", "hand"),
    "ForeArm": ("forearm", "lowerarm", "forearmbend", "lowarm", "elbow", "radius"),
    "Arm": ("upperarm", "uparm", "arm", "shldr", "shldrbend", "humerus", "shoulder"),
    "Shoulder": ("clavicle", "collar", "shoulder"),
    "Foot": ("ankle", "foot"),
    "ToeBase": ("toebase", "ball", "toes", "toe", "foot"),
    "Leg": ("lowerleg", "lowleg", "calf", "shin", "knee", "tibia", "leg"),
    "UpLeg": ("upleg", "upperleg", "thigh", "thighbend", "femur", "hip", "leg"),
}
DEFORM_PREFIX = "DEF-"
_LIMBS = (("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot"))
_KNOWN_STEMS = {stem for stems in _STEMS.values() for stem in stems}
_PREFIX = re.compile(
    r"^(?:.*[:|])?(?:mixamorig\d*|def-|j_bip_c?|bip0*1|cc_base|[mf]_avg|character\d)?", re.I
)
_SIDE_WORDS = {"l": "Left", "left": "Left", "r": "Right", "right": "Right"}


def side_and_stem(name: str) -> tuple[str, str]:
    """("Left", "upperarm") for `upper_arm.L`, `LeftUpperArm` or `rig:l_upperarm`."""
    bare = _PREFIX.sub("", name)
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", bare)]
    side = next((_SIDE_WORDS[word] for word in words if word in _SIDE_WORDS), "")
    stem = "".join(word for word in words if word not in _SIDE_WORDS)
    for word, joined_side in _SIDE_WORDS.items():  # run together, as in CMU's lfemur
        if not side and stem.startswith(word) and stem[len(word) :] in _KNOWN_STEMS:
            return joined_side, stem[len(word) :]
    return side, stem


def _named_by_user(skeleton: Skeleton, bones: Mapping[str, str]) -> dict[str, int]:
    for ours, theirs in bones.items():
        if ours not in JOINT:
            raise GambolError(f"the bone map names {ours!r}; our joints are {', '.join(JOINT)}")
        if theirs not in skeleton.names:
            raise GambolError(f"the bone map gives {theirs!r} for {ours}; the rig has no such bone")
    return {ours: skeleton.names.index(theirs) for ours, theirs in bones.items()}


def _parsed_names(skeleton: Skeleton) -> list[tuple[str, str]]:
    names = list(skeleton.names)
    # Rigify's controls share their names.
    if sum(name.startswith(DEFORM_PREFIX) for name in names) >= 12:
        names = [name if name.startswith(DEFORM_PREFIX) else "left control" for name in names]
    parsed = [side_and_stem(name) for name in names]
    # Some exporters number every bone.
    if not any(side and stem in _STEMS["Hand"] for side, stem in parsed):
        parsed = [side_and_stem(re.sub(r"[_.]\d+$", "", name)) for name in names]
    return parsed


def match_joints(skeleton: Skeleton, bones: Mapping[str, str] | None = None) -> dict[str, int]:
    """Our joint names to the skeleton's indices. Spine and Spine1 are left to `Humanoid`.

    Limbs are found by name, and the trunk from where the limbs meet.
    """
    found = _named_by_user(skeleton, bones or {})
    parsed = _parsed_names(skeleton)
    by_name = {key: joint for joint, key in reversed(list(enumerate(parsed)))}
    for side in SIDES:
        for part, stems in _STEMS.items():
            options = (by_name.get((side, stem)) for stem in stems)
            free = [joint for joint in options if joint is not None and joint not in found.values()]
            if free:
                found.setdefault(side + part, free[0])

    limbs = [[side + part for part in limb] for limb in _LIMBS for side in SIDES]
    if missing := [name for limb in limbs for name in limb if name not in found]:
        raise GambolError(
            f"not a humanoid skeleton that we recognise: found no bone for {', '.join(missing)}; "
            "name them with --bones"
        )
    for upper, lower in (link for limb in limbs for link in pairwise(limb)):
        if not skeleton.lineage[found[lower], found[upper]]:
            names = skeleton.names[found[lower]], skeleton.names[found[upper]]
            raise GambolError("bone {!r} must hang below {!r}; check --bones".format(*names))

    chest = found.setdefault(
        "Spine2", skeleton.common_ancestor(found["LeftArm"], found["RightArm"])
    )
    fork = skeleton.common_ancestor(found["LeftUpLeg"], found["RightUpLeg"], chest)
    # A 3ds Max biped's thighs hang from its spine, one above the pelvis.
    below_pelvis = (
        fork and parsed[fork][1] == "spine" and parsed[skeleton.parents[fork]][1] == "pelvis"
    )
    if found.setdefault("Hips", skeleton.parents[fork] if below_pelvis else fork) == chest:
        raise GambolError("the rig has no spine: its arms and legs hang from the same bone")
    above = [int(joint) for joint in skeleton.subtree(chest)[1:] if not parsed[joint][0]]
    heads = [joint for joint in above if parsed[joint][1] == "head"]
    # Rigify.
    heads = heads or [joint for joint in above if parsed[joint][1].startswith("spine")][-1:]
    if heads:
        found.setdefault("Head", heads[0])
    if "Head" in found and (neck := skeleton.chain(chest, found["Head"])[:-1]):
        found.setdefault("Neck", neck[0])
    return found
