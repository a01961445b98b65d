"""A glTF animation as a `Clip`."""

from dataclasses import replace
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.formats.gltf.character import REST, Character, rotation_part, world_transforms
from gambol.motion.clip import MAX_FPS, Clip, check_size
from gambol.motion.rotations import inverse, rotate

_UNBAKED_FPS = 30.0


def _sample(times: Array, values: Array, interpolation: str, at: Array) -> Array:
    """Appendix C of the glTF specification."""
    cubic = interpolation == "CUBICSPLINE"
    keys = values.reshape(len(times), 3 if cubic else 1, -1)
    points = keys[:, 1 if cubic else 0]
    # Key times are float32, so a frame meant to land on a key may fall just short of it.
    before = np.clip(np.searchsorted(times, at + 1e-5 * (1 + at), "right") - 1, 0, len(times) - 1)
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


def _frame_rate(key_times: list[Array]) -> float:
    """The rate of the densest track, if it was baked at one."""
    times = max(key_times, key=len)
    steps = np.diff(times)
    if (
        len(times) < 3
        or steps.min() < 1 / MAX_FPS
        or np.ptp(steps) > 0.05 * steps.min()
        or steps.min() > 0.13
    ):
        return _UNBAKED_FPS
    fps = float(len(steps) / (times[-1] - times[0]))
    return float(round(fps)) if abs(fps - round(fps)) < 0.005 else round(fps, 3)


def animation_names(character: Character) -> list[str]:
    return [
        str(entry.get("name", index))
        for index, entry in enumerate(character.document.json.get("animations", []))
    ]


def read_clip(character: Character, index: int) -> Clip:
    document, skeleton = character.document, character.skeleton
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

    key_times = [times for times, _, _ in tracks.values()]
    fps, start, end = (
        _frame_rate(key_times),
        min(t[0] for t in key_times),
        max(t[-1] for t in key_times),
    )
    check_size((end - start) * fps, len(character.nodes), fps)
    at = start + np.arange(round((end - start) * fps) + 1) / fps
    transforms = character.rest_transforms()
    for (place, path), track in tracks.items():
        transforms[place][path] = _sample(*track, at).reshape(len(at), len(REST[path]))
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
        raise GambolError("the animation scales a bone to nothing")
    translations = rotate(
        inverse(world[:, skeleton.parents]), positions - positions[:, skeleton.parents]
    )
    translations[:, 0] = positions[:, 0]
    others = tuple(other for other in range(len(animation_names(character))) if other != index)
    return Clip(
        skeleton,
        fps,
        world.astype(np.float32),
        translations.astype(np.float32),
        info={"name": animation_names(character)[index]},
        character=replace(character, kept_animations=others),
    )
