"""A glTF animation as a `Clip`."""

from dataclasses import replace
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.formats.gltf.character import REST, Character, rotation_part, unhidden, world_transforms
from gambol.motion.clip import MAX_FPS, Clip, check_size
from gambol.motion.rotations import inverse

_UNBAKED_FPS, _SLOWEST_BAKED_FPS = 30.0, 7.4
_MAX_SPARSE_POSES, _POSES_PER_KEY = 1_000_000, 100  # beyond this, a few keys claim an absurd length
_KEPT_EXTRAS = ("prompt", "seed", "loop", "speed", "foot_contacts")


def _sample(times: Array, values: Array, interpolation: str, at: Array) -> Array:
    """Appendix C of the glTF specification."""
    cubic = interpolation == "CUBICSPLINE"
    keys = values.reshape(len(times), 3 if cubic else 1, -1)
    points = keys[:, 1 if cubic else 0]
    # Key times are float32, so a frame meant to land on a key may fall just short of it.
    before = np.clip(
        np.searchsorted(times, at + 1e-6 + 2.5e-7 * at, "right") - 1, 0, len(times) - 1
    )
    after = np.minimum(before + 1, len(times) - 1)
    start, end, span = points[before], points[after], (times[after] - times[before])[:, None]
    t = np.clip((at - times[before])[:, None] / np.maximum(span, 1e-9), 0, 1)
    if interpolation == "STEP":
        sampled: Array = start
    elif cubic:
        slopes = (t**3 - 2 * t**2 + t) * keys[before, 2] + (t**3 - t**2) * keys[after, 0]
        sampled = start + (3 * t**2 - 2 * t**3) * (end - start) + span * slopes
    elif points.shape[1] == 4:
        cosine = (start * end).sum(axis=1, keepdims=True)
        angle = np.arccos(np.minimum(abs(cosine), 1)) + 1e-6
        sampled = (
            np.sin((1 - t) * angle) * start + np.copysign(np.sin(t * angle), cosine) * end
        ) / np.sin(angle)
    else:
        sampled = start + t * (end - start)
    return sampled


def _frame_rate(key_times: list[Array], stated: object) -> float:
    """The rate of the densest track, if it was baked at one."""
    times = max(key_times, key=len)
    steps = np.diff(times)
    if (
        len(times) < 2
        or np.ptp(steps) > 0.05 * steps.min() + 5e-7 * times[-1]
        or not steps.min() > 0
    ):
        return _UNBAKED_FPS
    fps = float(len(steps) / (times[-1] - times[0]))
    if isinstance(stated, int | float) and abs(stated - fps) < 1e-3 * fps:
        return float(stated)
    if len(times) < 3 or not _SLOWEST_BAKED_FPS <= fps <= MAX_FPS:
        return _UNBAKED_FPS
    return float(round(fps)) if abs(fps - round(fps)) < 0.005 else round(fps, 3)


def moves_bones(character: Character, index: int) -> bool:
    targets = (
        channel["target"] for channel in character.document.json["animations"][index]["channels"]
    )
    return any(
        target.get("node") in character.nodes and target["path"] in REST for target in targets
    )


def animation_names(character: Character) -> list[str]:
    return [
        str(entry.get("name", index))
        for index, entry in enumerate(character.document.json.get("animations", []))
    ]


def read_clip(character: Character, index: int) -> Clip:
    document = character.document
    animation: dict[str, Any] = document.json["animations"][index]
    places = {node: place for place, node in enumerate(character.nodes)}
    tracks = {}
    for channel in animation["channels"]:
        target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
        if target.get("node") in places and target["path"] in REST:
            times, values = (
                document.array(sampler["input"])[:, 0],
                document.array(sampler["output"]),
            )
            tracks[places[target["node"]], target["path"]] = (
                times.astype(float),
                values,
                sampler.get("interpolation"),
            )
    if not tracks:
        raise GambolError(f"the animation {animation_names(character)[index]!r} moves no bone")

    extras = animation["extras"] if isinstance(animation.get("extras"), dict) else {}
    key_times = [times for times, _, _ in tracks.values()]
    fps, start, end = (
        _frame_rate(key_times, extras.get("fps")),
        min(t[0] for t in key_times),
        max(t[-1] for t in key_times),
    )
    check_size((end - start) * fps, len(character.nodes), fps)
    if (end - start) * fps * len(character.nodes) > max(
        _MAX_SPARSE_POSES, _POSES_PER_KEY * sum(map(len, key_times))
    ):
        raise GambolError(f"the animation lasts {end - start:,.0f} s, far too long for so few keys")
    at = start + np.arange(round((end - start) * fps) + 1) / fps
    transforms = character.rest_transforms()
    for (place, path), track in tracks.items():
        sampled = _sample(*track, at).reshape(len(at), len(REST[path]))
        transforms[place][path] = unhidden(sampled) if path == "scale" else sampled
    matrices, positions = (
        np.stack(
            [np.broadcast_to(part, (len(at), *shape)) for part in parts[character.first_joint :]],
            axis=1,
        )
        for parts, shape in zip(
            world_transforms(character.parents, transforms), ((3, 3), (3,)), strict=True
        )
    )
    world = rotation_part(matrices) @ inverse(character.rest_frames.own)
    if not np.isfinite(world).all():
        raise GambolError("the animation holds a rotation that is all zeros")
    order = character.acting[1] if character.acting else slice(None)
    others = tuple(other for other in range(len(animation_names(character))) if other != index)
    return replace(
        Clip.from_joints(character.clip_skeleton, fps, world[:, order], positions[:, order]),
        info={"name": animation_names(character)[index]}
        | {key: extras[key] for key in _KEPT_EXTRAS if key in extras},
        character=replace(
            character, kept_animations=others, source_animation=index, source_start_s=float(start)
        ),
    )
