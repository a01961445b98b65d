"""A skinned mannequin for any skeleton, so that a clip can be seen in every viewer."""

from functools import lru_cache

import numpy as np

from gambol.arrays import Array
from gambol.formats.figure import Capsule, capsules
from gambol.formats.gltf.character import Character
from gambol.formats.gltf.document import INDICES, VERTICES, Document
from gambol.motion.rotations import Y, between
from gambol.motion.skeleton import Skeleton

_AROUND, _RINGS_PER_CAP = 14, 5


def _unit_capsule() -> tuple[Array, Array, Array]:
    """Normals of two half spheres about Y, which half each is in, and the triangles."""
    quarter = np.linspace(0, np.pi / 2 - 0.02, _RINGS_PER_CAP)
    latitudes = np.concatenate([-quarter[::-1], quarter])[:, None]
    longitudes = np.linspace(0, 2 * np.pi, _AROUND, endpoint=False)
    axes = (
        np.cos(latitudes) * np.sin(longitudes),
        np.sin(latitudes),
        np.cos(latitudes) * np.cos(longitudes),
    )
    normals = np.stack(np.broadcast_arrays(*axes), axis=-1).reshape(-1, 3)
    grid = np.arange(len(normals)).reshape(-1, _AROUND)
    beside = np.roll(grid, -1, axis=1)
    corners = [grid[:-1], beside[:-1], beside[1:], grid[:-1], beside[1:], grid[1:]]
    return (
        normals,
        (grid.ravel() >= len(normals) // 2).astype(int),
        np.stack(corners, axis=-1).ravel(),
    )


def _primitive(document: Document, skeleton: Skeleton, parts: list[Capsule]) -> dict[str, object]:
    directions, halves, triangles = _unit_capsule()
    joints = np.array([part.joint for part in parts])
    ends = (
        np.array([(part.start, part.end) for part in parts]) + skeleton.rest_positions[joints, None]
    )
    normals = directions @ between(Y, ends[:, 1] - ends[:, 0] + 1e-9 * Y).mT
    positions = (
        ends[:, halves] + normals * np.array([part.radii for part in parts])[:, halves, None]
    )
    first = np.array([1, 0, 0, 0])
    attributes = {
        "POSITION": positions.reshape(-1, 3).astype(np.float32),
        "NORMAL": normals.reshape(-1, 3).astype(np.float32),
        "JOINTS_0": (np.repeat(joints, len(directions))[:, None] * first).astype(np.uint16),
        "WEIGHTS_0": np.tile(first, (len(joints) * len(directions), 1)).astype(np.float32),
    }
    indices = (triangles + len(directions) * np.arange(len(parts))[:, None]).reshape(-1, 1)
    linear = [channel**2.2 for channel in parts[0].colour]
    surface = {"baseColorFactor": [*linear, 1], "metallicFactor": 0, "roughnessFactor": 0.6}
    return {
        "attributes": {
            n: document.add_array(a, VERTICES, bounds=n == "POSITION")
            for n, a in attributes.items()
        },
        "indices": document.add_array(
            indices.astype(np.uint16 if indices.max() < 65535 else np.uint32), INDICES
        ),
        "material": document.add("materials", {"pbrMetallicRoughness": surface}),
    }


@lru_cache(maxsize=4)
def mannequin(skeleton: Skeleton) -> Character:
    joints = list(range(len(skeleton)))
    nodes = [
        {"name": skeleton.names[joint], "translation": skeleton.offsets[joint].tolist()}
        | ({"children": children} if (children := skeleton.children(joint)) else {})
        for joint in joints
    ]
    document = Document(
        {"asset": {"version": "2.0", "generator": "gambol"}, "scene": 0, "nodes": nodes},
        bytearray(),
    )
    parts = capsules(skeleton)
    colours = dict.fromkeys(part.colour for part in parts)
    primitives = [
        _primitive(document, skeleton, [p for p in parts if p.colour == colour])
        for colour in colours
    ]
    binds = np.tile(np.eye(4, dtype=np.float32), (len(joints), 1, 1))  # column-major
    binds[:, 3, :3] = -skeleton.rest_positions
    skin = {
        "name": "Armature",
        "joints": joints,
        "inverseBindMatrices": document.add_array(binds.reshape(-1, 16)),
    }
    body = {
        "name": "Mannequin",
        "mesh": document.add("meshes", {"primitives": primitives}),
        "skin": document.add("skins", skin),
    }
    document.add("scenes", {"nodes": [0, document.add("nodes", body)]})
    return Character(document, skeleton, joints, list(skeleton.parents))
