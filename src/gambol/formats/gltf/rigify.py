"""Rigify's deform bones follow each other by constraints, which an export loses. This gives
them the hierarchy that they act as."""

import re
from dataclasses import replace

import numpy as np

from gambol.formats.gltf.character import Character
from gambol.motion.naming import DEFORM_PREFIX, side_and_stem
from gambol.motion.skeleton import Skeleton

_PARENT_BY_STEM = {
    "thigh": "spine",
    "shoulder": "spine.003",
    "upperarm$": "shoulder.{side}",
    "palm|thumb|f(index|middle|ring|pinky)": "hand.{side}",
}


def _acting_parents(skeleton: Skeleton) -> list[int]:
    deforming = {
        name.removeprefix(DEFORM_PREFIX): j
        for j, name in enumerate(skeleton.names)
        if name.startswith(DEFORM_PREFIX)
    }
    spine = [deforming[name] for name in sorted(deforming) if re.fullmatch(r"spine(\.\d+)?", name)]
    parents, rest = list(skeleton.parents), skeleton.rest_positions
    for name, joint in deforming.items() if spine else ():
        if joint == spine[0] or skeleton.names[parents[joint]].startswith(DEFORM_PREFIX):
            continue
        side, stem = side_and_stem(name)
        named = (
            parent.format(side=side[:1])
            for pattern, parent in _PARENT_BY_STEM.items()
            if re.match(pattern, stem)
        )
        nearest = spine[int(np.linalg.norm(rest[spine] - rest[joint], axis=-1).argmin())]
        parents[joint] = (
            spine[spine.index(joint) - 1]
            if joint in spine
            else deforming.get(next(named, ""), nearest)
        )
    return parents


def with_acting_hierarchy(character: Character) -> Character:
    skeleton = character.skeleton
    parents, order = _acting_parents(skeleton), [0]
    for joint in order:  # grows as it goes, parents first
        order += [child for child, parent in enumerate(parents) if parent == joint]
    if tuple(parents) == skeleton.parents or len(order) < len(skeleton):
        return character
    rest = skeleton.rest_positions
    offsets = np.vstack([rest[:1], (rest - rest[parents])[order[1:]]])
    acting = Skeleton(
        tuple(skeleton.names[j] for j in order),
        (-1, *(order.index(parents[j]) for j in order[1:])),
        offsets,
    )
    return replace(character, acting=(acting, order))
