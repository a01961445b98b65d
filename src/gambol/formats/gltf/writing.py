"""A `Clip` as a glTF character with one animation."""

from dataclasses import replace
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.formats.gltf.character import Character, character_of, node_transform
from gambol.formats.gltf.document import Document
from gambol.formats.gltf.mannequin import mannequin
from gambol.motion.clip import Clip
from gambol.motion.rotations import inverse, quaternion_track, rotate
from gambol.motion.signals import runs

_MOVED_M = 1e-5


def node_tracks(clip: Clip, character: Character) -> tuple[Array, Array]:
    """(T, J, 4) rotations and (T, J, 3) translations of the nodes, in the nodes' own frames."""
    own, above, into_parent, origin = character.rest_frames
    translations = clip.translations.copy()
    translations[:, 0] -= origin
    return quaternion_track(inverse(above) @ clip.rotations @ own), rotate(
        into_parent, translations
    )


def _without_matrix(node: dict[str, Any]) -> dict[str, Any]:
    transform = {path: values.tolist() for path, values in node_transform(node).items()}
    return {key: value for key, value in node.items() if key != "matrix"} | transform


def _extras(clip: Clip) -> dict[str, Any]:
    extras = {name: value for name, value in clip.info.items() if name != "name"} | {
        "fps": float(clip.fps)
    }
    if clip.contacts is not None:
        planted = clip.planted
        extras["foot_contacts"] = {
            side: [
                [float(start / clip.fps), float((stop - 1) / clip.fps)]
                for start, stop in runs(planted[:, foot])
            ]
            for foot, side in enumerate(("left", "right"))
        }
    return extras


def _insert_root(character: Character, name: str) -> Character:
    """The character with one more bone above its top joint, at the world's origin."""
    document, first = character.document.copy(), character.first_joint
    top = character.nodes[first]
    *_, into_parent, origin = character.rest_frames
    # The new bone undoes its parent's place but keeps its axes and scale.
    shift = rotate(into_parent[0], origin)
    nodes = document.json["nodes"] = list(document.json["nodes"])
    nodes[top] = _without_matrix(nodes[top])
    nodes[top]["translation"] = (nodes[top]["translation"] + shift).tolist()
    root = document.add(
        "nodes", {"name": name, "children": [top], "translation": (-shift).tolist()}
    )

    def rehung(entries: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
        return [
            entry | {key: [root if node == top else node for node in entry[key]]}
            if top in entry.get(key, [])
            else entry
            for entry in entries
        ]

    document.json["nodes"] = [*rehung(nodes, "children"), document.json["nodes"][root]]
    document.json["scenes"] = rehung(document.json.get("scenes", []), "nodes")
    skins = []
    for skin in document.json.get("skins", []):
        skin = {key: value for key, value in skin.items() if key != "skeleton"}
        if "inverseBindMatrices" in skin:
            bind = np.eye(4, dtype=np.float32)
            bind[:3, :3] = into_parent[0].T
            binds = document.array(skin["inverseBindMatrices"])[: len(skin["joints"])]
            skin["inverseBindMatrices"] = document.add_array(np.vstack([binds, bind.ravel()]))
        skins.append(skin | {"joints": [*skin["joints"], root]})
    if skins:
        document.json["skins"] = skins
    rooted = character_of(document)
    return replace(
        rooted,
        kept_animations=character.kept_animations,
        source_animation=character.source_animation,
    )


def animated(clip: Clip) -> Document:
    """The clip's own character, or else a mannequin, playing the clip."""
    character: Character = clip.character or mannequin(clip.skeleton)
    if character.acting:
        order = np.argsort(character.acting[1])
        hung = Clip.from_joints(
            character.skeleton, clip.fps, clip.world_rotations[:, order], clip.positions[:, order]
        )
        clip = replace(hung, contacts=clip.contacts, info=clip.info)
    elif len(clip.skeleton) == len(character.skeleton) + 1:
        character = _insert_root(character, clip.skeleton.names[0])
    document = character.document.copy()
    rotations, translations = node_tracks(clip, character)
    moved = abs(clip.translations - clip.skeleton.offsets).max(axis=(0, 2)) > _MOVED_M
    times = document.add_array(
        (np.arange(len(clip)) / clip.fps).astype(np.float32)[:, None], bounds=True
    )

    nodes = document.json["nodes"] = list(document.json["nodes"])
    channels, samplers = [], list[dict[str, Any]]()
    for joint, node in enumerate(character.nodes[character.first_joint :]):
        if "matrix" in nodes[node]:  # an animated node may not have one
            nodes[node] = _without_matrix(nodes[node])
        for path, tracks in {"rotation": rotations, "translation": translations}.items():
            if path == "rotation" or moved[joint]:
                channels.append({"sampler": len(samplers), "target": {"node": node, "path": path}})
                samplers.append(
                    {
                        "input": times,
                        "output": document.add_array(tracks[:, joint].astype(np.float32)),
                    }
                )

    if character.source_animation is not None:  # faces, props and cameras play on as they did
        source = document.json["animations"][character.source_animation]
        for channel in source["channels"]:
            if (
                channel["target"].get("node") not in character.nodes
                or channel["target"]["path"] == "weights"
            ):
                channels.append(channel | {"sampler": len(samplers)})
                samplers.append(source["samplers"][channel["sampler"]])

    name = clip.info.get("name") or str(clip.info.get("prompt") or "animation")[:60]
    animation = {"name": name, "channels": channels, "samplers": samplers, "extras": _extras(clip)}
    kept = [document.json["animations"][index] for index in character.kept_animations]
    document.json["animations"] = [animation, *kept]
    return document
