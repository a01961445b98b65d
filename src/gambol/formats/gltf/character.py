"""A glTF scene's bones as a `Skeleton`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.formats.gltf.document import Document
from gambol.motion.rotations import from_quaternions, nearest_rotation, to_quaternions
from gambol.motion.skeleton import MAX_JOINTS, Skeleton

REST = {"translation": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0, 1.0, 1.0)}


def unhidden(scale: Array) -> Array:
    """A scale of 0 hides a prop, but would leave its bone with no rotation."""
    return np.where(abs(scale) < 1e-9, 1, scale)


def node_transform(node: dict[str, Any]) -> dict[str, Array]:
    """The node's translation, rotation and scale, even if it gives a matrix."""
    if "matrix" not in node:
        transform = {
            path: np.array(node.get(path, rest), float).reshape(len(rest))
            for path, rest in REST.items()
        }
        return transform | {"scale": unhidden(transform["scale"])}
    matrix = np.array(node["matrix"], float).reshape(4, 4).T
    scale = np.linalg.norm(matrix[:3, :3], axis=0) * np.sign(np.linalg.det(matrix[:3, :3]))
    return {
        "translation": matrix[:3, 3],
        "rotation": to_quaternions(matrix[:3, :3] / scale),
        "scale": scale,
    }


class RestFrames(NamedTuple):
    """What relates each joint's world-aligned rest to its node's own axes."""

    own: Array  # (J, 3, 3) the node's world rotation
    above: Array  # (J, 3, 3) its parent's
    into_parent: Array  # (J, 3, 3) from world vectors to the parent's scaled frame
    origin: Array  # (3,) the position of the top joint's parent


@dataclass(frozen=True, eq=False)
class Character:
    """`nodes` lists the ancestors that are no joints, top first, and then the skeleton's joints."""

    document: Document
    skeleton: Skeleton
    nodes: list[int]
    parents: list[int]  # places in `nodes`; -1 for the top
    kept_animations: tuple[int, ...] = ()  # those that a saved clip does not replace
    source_animation: int | None = None  # the one that it does, whose other channels are kept
    source_start_s: float = 0  # its first key; those channels share its clock
    source_pace: float = 1  # how much slower it plays, where its rate was corrected
    # A hierarchy for clips to use in place of the nodes' own, and each of its joints' index there.
    acting: tuple[Skeleton, list[int]] | None = None

    @property
    def clip_skeleton(self) -> Skeleton:
        return self.acting[0] if self.acting else self.skeleton

    @property
    def first_joint(self) -> int:
        return len(self.nodes) - len(self.skeleton)

    def rest_transforms(self) -> list[dict[str, Array]]:
        return [node_transform(self.document.json["nodes"][node]) for node in self.nodes]

    @cached_property
    def is_stretched(self) -> bool:
        """Whether a node's scale differs by axis, so that bones change length as they turn."""
        scales = abs(np.array([transform["scale"] for transform in self.rest_transforms()]))
        return bool((scales.max(axis=1) > 1.001 * scales.min(axis=1)).any())

    @cached_property
    def rest_frames(self) -> RestFrames:
        matrices, positions = world_transforms(self.parents, self.rest_transforms())
        matrices, positions = [*matrices, np.eye(3)], [*positions, np.zeros(3)]  # for parent -1
        parents = self.parents[self.first_joint :]
        own, above = (
            np.array(matrices[self.first_joint : -1]),
            np.array([matrices[p] for p in parents]),
        )
        parts = (
            rotation_part(own),
            rotation_part(above),
            np.linalg.inv(above),
            positions[parents[0]],
        )
        return RestFrames._make(part.astype(np.float32) for part in parts)


def world_transforms(
    parents: list[int], transforms: list[dict[str, Array]]
) -> tuple[list[Array], list[Array]]:
    """Each node's world matrix (3x3, scale included) and position. Any part may have frames."""
    matrices: list[Array] = []
    positions: list[Array] = []
    for parent, transform in zip(parents, transforms, strict=True):
        matrix = from_quaternions(transform["rotation"]) * transform["scale"][..., None, :]
        position = transform["translation"]
        if parent >= 0:
            position = positions[parent] + (matrices[parent] @ position[..., None])[..., 0]
            matrix = matrices[parent] @ matrix
        matrices.append(matrix)
        positions.append(position)
    return matrices, positions


def rotation_part(matrices: Array) -> Array:
    """Without scale or mirroring. Only shear needs the slow decomposition."""
    rotations = matrices / np.linalg.norm(matrices, axis=-2, keepdims=True)
    rotations = rotations * np.sign(np.linalg.det(rotations))[..., None, None]
    sheared = abs(rotations.mT @ rotations - np.eye(3)).max() > 1e-3
    return nearest_rotation(rotations) if sheared else rotations


def _lineages(document: Document) -> list[list[int]]:
    """For each bone, the nodes from the scene's top down to it."""
    nodes = document.json["nodes"]
    parent_of = {
        child: index for index, node in enumerate(nodes) for child in node.get("children", [])
    }
    bones = {joint for skin in document.json.get("skins", []) for joint in skin["joints"]}
    bones = bones or {
        i
        for i, node in enumerate(nodes)
        if "children" in node or not {"mesh", "camera"} & set(node)
    }
    if not bones or len(bones) > MAX_JOINTS:
        raise GambolError(f"the file has {len(bones)} bones; from 1 to {MAX_JOINTS} are supported")
    lineages = []
    for bone in sorted(bones):
        lineage = [bone]
        while lineage[-1] in parent_of:
            lineage.append(parent_of[lineage[-1]])
            if len(lineage) > MAX_JOINTS:
                raise GambolError(f"the node hierarchy loops, or is over {MAX_JOINTS} deep")
        lineages.append(lineage[::-1])
    return lineages


def character_of(document: Document) -> Character:
    """The scene's largest tree of bones: the skins' joints, or every node if nothing is skinned."""
    lineages = _lineages(document)
    tops = [lineage[0] for lineage in lineages]
    top = max(sorted(set(tops)), key=tops.count)
    lineages = sorted(lineage for lineage in lineages if lineage[0] == top)
    first_joint = sum(a == b for a, b in zip(lineages[0], lineages[-1], strict=False)) - 1
    links = {
        node: above for line in lineages for above, node in zip([-1, *line], line, strict=False)
    }
    places = {node: place for place, node in enumerate(links)}
    nodes, parents = list(links), [places.get(above, -1) for above in links.values()]

    described = [document.json["nodes"][node] for node in nodes]
    matrices, all_positions = world_transforms(
        parents, [node_transform(node) for node in described]
    )
    positions = np.array(all_positions[first_joint:], np.float32)
    if not (
        np.isfinite(positions).all() and (abs(np.linalg.det(np.array(matrices))) > 1e-30).all()
    ):
        raise GambolError("a bone has zero scale or a transform that is not a number")
    joint_parents = (-1, *(parent - first_joint for parent in parents[first_joint + 1 :]))
    offsets = positions - np.vstack([positions, np.zeros((1, 3), np.float32)])[list(joint_parents)]
    names = tuple(
        str(node.get("name", f"node{i}")) for i, node in zip(nodes, described, strict=True)
    )
    return Character(
        document, Skeleton(names[first_joint:], joint_parents, offsets), nodes, parents
    )
