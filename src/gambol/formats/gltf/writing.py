"""A `Clip` as a glTF character with one animation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.formats.gltf.character import Character, character_of, node_transform, world_transforms
from gambol.formats.gltf.document import Document
from gambol.formats.gltf.mannequin import mannequin
from gambol.motion.clip import Clip
from gambol.motion.rotations import inverse, quaternion_track, rotate
from gambol.motion.signals import runs

_MOVED_M = 1e-5

Entry = dict[str, Any]


def node_tracks(clip: Clip, character: Character) -> tuple[Array, Array]:
    """(T, J, 4) rotations and (T, J, 3) translations of the nodes, in the nodes' own frames."""
    own, above, into_parent, origin = character.rest_frames
    translations = clip.translations.copy()
    translations[:, 0] -= origin
    rotations = quaternion_track(inverse(above) @ clip.rotations @ own)
    translations = rotate(into_parent, translations)
    if character.is_stretched:  # each bone is moved to where the clip has it
        first, transforms = character.first_joint, character.rest_transforms()
        for joint, transform in enumerate(transforms[first:]):
            transform["rotation"] = rotations[:, joint]
        matrices = np.stack(world_transforms(character.parents, transforms)[0][first:], axis=1)
        parents = list(clip.skeleton.parents[1:])
        bones = clip.positions[:, 1:] - clip.positions[:, parents]
        translations[:, 1:] = rotate(np.linalg.inv(matrices[:, parents]), bones)
    return rotations, translations


def _without_matrix(node: Entry) -> Entry:
    transform = {path: values.tolist() for path, values in node_transform(node).items()}
    return {key: value for key, value in node.items() if key != "matrix"} | transform


def _extras(clip: Clip) -> Entry:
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
    """The character with one more bone above its top joint. It rests where that joint's parent
    is, so the character's other animations play as before."""
    document, top = character.document.copy(), character.nodes[character.first_joint]
    nodes = document.json["nodes"]
    root = document.add("nodes", {"name": name, "children": [top]})

    def rehung(entries: list[Entry], key: str) -> list[Entry]:
        return [
            entry | {key: [root if node == top else node for node in entry[key]]}
            if top in entry.get(key, [])
            else entry
            for entry in entries
        ]

    document.json["nodes"] = [*rehung(nodes, "children"), document.json["nodes"][root]]
    document.json["scenes"] = rehung(document.json.get("scenes", []), "nodes")
    *_, into_parent, origin = character.rest_frames
    bind = np.eye(4, dtype=np.float32)  # transposed, as glTF stores it
    bind[:3, :3], bind[3, :3] = into_parent[0].T, -rotate(into_parent[0], origin)

    def with_root(skin: Entry) -> Entry:
        if not set(skin["joints"]) & set(character.nodes):  # another character's
            return skin
        skin = {key: value for key, value in skin.items() if key != "skeleton"}
        if "inverseBindMatrices" in skin:
            binds = document.array(skin["inverseBindMatrices"])[: len(skin["joints"])]
            skin["inverseBindMatrices"] = document.add_array(np.vstack([binds, bind.ravel()]))
        return skin | {"joints": [*skin["joints"], root]}

    if "skins" in document.json:
        document.json["skins"] = list(map(with_root, document.json["skins"]))
    rooted = character_of(document)
    return replace(
        character,
        document=document,
        skeleton=rooted.skeleton,
        nodes=rooted.nodes,
        parents=rooted.parents,
    )


def _on_nodes(clip: Clip) -> tuple[Clip, Character]:
    """The clip in the hierarchy of its character's nodes, and that character."""
    character: Character = clip.character or mannequin(clip.skeleton)
    added = len(clip.skeleton) - len(character.skeleton)  # by root motion
    if added:
        character = _insert_root(character, clip.skeleton.names[0])
    if not character.acting:
        return clip, character
    order = np.r_[:added, np.argsort(character.acting[1]) + added]
    hung = Clip.from_joints(
        character.skeleton, clip.fps, clip.world_rotations[:, order], clip.positions[:, order]
    )
    return replace(hung, contacts=clip.contacts, info=clip.info), character


def _other_channels(character: Character, document: Document) -> Iterator[tuple[Entry, Entry]]:
    """Faces, props and cameras play on as they did: their channels, each with its sampler."""
    if character.source_animation is None:
        return
    source = document.json["animations"][character.source_animation]
    for channel in source["channels"]:
        target, sampler = channel["target"], source["samplers"][channel["sampler"]]
        if target.get("node") not in character.nodes or target["path"] == "weights":
            if character.source_pace != 1:
                times = document.array(sampler["input"]) * np.float32(character.source_pace)
                sampler = sampler | {"input": document.add_array(times, bounds=True)}
            yield channel, sampler


def animated(clip: Clip) -> Document:
    """The clip's own character, or else a mannequin, playing the clip."""
    clip, character = _on_nodes(clip)
    document = character.document.copy()
    others = list(_other_channels(character, document))
    start_s = character.source_start_s * character.source_pace if others else 0
    times = document.add_array(
        (start_s + np.arange(len(clip)) / clip.fps).astype(np.float32)[:, None], bounds=True
    )
    rotations, translations = node_tracks(clip, character)
    moved = abs(clip.translations - character.skeleton.offsets).max(axis=(0, 2)) > _MOVED_M

    nodes = document.json["nodes"] = list(document.json["nodes"])
    pairs = list[tuple[Entry, Entry]]()
    for joint, node in enumerate(character.nodes[character.first_joint :]):
        if "matrix" in nodes[node]:  # an animated node may not have one
            nodes[node] = _without_matrix(nodes[node])
        for path, tracks in {"rotation": rotations, "translation": translations}.items():
            if path == "rotation" or moved[joint] or character.is_stretched:
                output = document.add_array(tracks[:, joint].astype(np.float32))
                pairs.append(
                    ({"target": {"node": node, "path": path}}, {"input": times, "output": output})
                )
    pairs += others

    animation = {
        "name": clip.info.get("name") or str(clip.info.get("prompt") or "animation")[:60],
        "channels": [channel | {"sampler": index} for index, (channel, _) in enumerate(pairs)],
        "samplers": [sampler for _, sampler in pairs],
        "extras": _extras(clip),
    }
    kept = [document.json["animations"][index] for index in character.kept_animations]
    document.json["animations"] = [animation, *kept]
    return document
