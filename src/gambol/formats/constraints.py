"""Key poses, pins and paths in the vocabulary of MMCP, with seconds and pose files added."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.formats.reading import read
from gambol.motion.clip import Clip
from gambol.motion.constraints import PINNABLE, Constraints, KeyPose, Pin, Waypoints, finite_array
from gambol.motion.contacts import floor_height
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.retarget import to_body, transfer
from gambol.motion.rotations import IDENTITY, Y, from_quaternions, inverse

MAX_CONSTRAINTS = 10_000
_KEYS = {
    "root_path": {"frames", "times", "positions_xz", "heading_radians"},
    "effector_target": {"joint", "frames", "times", "positions"},
    "pose_keyframe": {
        "frame",
        "time",
        "joint_rotations",
        "root_position",
        "fill_mode",
        "file",
        "file_frame",
    },
}


def _times(entry: dict[str, Any], plural: str, fps: float) -> Array:
    frames, times = entry.get("frame" + plural), entry.get("time" + plural)
    if (frames is None) == (times is None):
        raise GambolError(f"give either frame{plural} or time{plural}")
    shape = (-1,) if plural else ()
    seconds = (
        finite_array(times, shape, "times")
        if frames is None
        else finite_array(frames, shape, "frames") / fps
    )
    if (seconds < 0).any():
        raise GambolError("frames and times cannot be negative")
    return seconds


def _joint(name: Any, rig: Humanoid) -> int:
    if name in rig.skeleton.names:
        return rig.skeleton.names.index(name)
    if isinstance(name, str) and name in rig.joints:
        return rig.joints[name]
    raise GambolError(f"the skeleton has no joint {name!r}")


def _path(entry: dict[str, Any], fps: float) -> Waypoints:
    times, headings = _times(entry, "s", fps), entry.get("heading_radians")
    if (np.diff(times) <= 0).any():
        raise GambolError("a path's frames must ascend")
    places = finite_array(entry.get("positions_xz"), (len(times), 2), "positions_xz")
    return Waypoints(
        places,
        times,
        None if headings is None else finite_array(headings, times.shape, "heading_radians"),
    )


def _joined(paths: list[Waypoints]) -> Waypoints:
    times, places = (
        np.concatenate([getattr(path, part) for path in paths]) for part in ("times", "places_xz")
    )
    times, first, same = np.unique(times, return_index=True, return_inverse=True)
    if not np.allclose(places, places[first][same], atol=1e-3):
        raise GambolError("two root_path constraints contradict each other at the same time")
    headings = [path.headings for path in paths if path.headings is not None]
    if 0 < len(headings) < len(paths):
        raise GambolError("give heading_radians in every root_path, or in none")
    return Waypoints(places[first], times, np.concatenate(headings)[first] if headings else None)


def _pin(entry: dict[str, Any], rig: Humanoid, fps: float) -> Pin:
    joint, times = _joint(entry.get("joint"), rig), _times(entry, "s", fps)
    name = next((name for name in PINNABLE if rig.joints.get(name) == joint), None)
    if name is None:
        raise GambolError(
            f"only hands, feet, toes and the hips can be pinned, not {entry['joint']}"
        )
    positions = finite_array(entry.get("positions"), (len(times), 3), "positions")
    if positions[:, 1].min() < -0.02:
        raise GambolError(f"the pin on {name} is under the floor")
    return Pin(name, times, positions)


def _take_on(rig: Humanoid, folder: Path | None, name: str) -> Clip:
    if folder is None:
        raise GambolError("poses cannot be read from files here")
    take = read(folder / name)
    skeleton, alike = rig.skeleton, take.skeleton.names == rig.skeleton.names
    source = Humanoid(take.skeleton, skeleton.bones if alike else None, take)
    if alike and np.allclose(take.skeleton.offsets[1:], skeleton.offsets[1:], atol=1e-4):
        floor = floor_height(take, source)  # the rig's own take keeps its fingers too
        return replace(take, skeleton=skeleton).shifted(
            -floor * Y * (abs(floor) > 0.02 * rig.scale)
        )
    return transfer(to_body(take, source)[0], OURS, rig)


def _file_pose(entry: dict[str, Any], take_named: Callable[[str], Clip]) -> Clip:
    take, frame = take_named(str(entry["file"])), entry.get("file_frame", 0)
    if type(frame) is not int or not 0 <= frame < len(take):
        raise GambolError(f"file_frame must be from 0 to {len(take) - 1}")
    return take[frame : frame + 1]


def _listed_pose(entry: dict[str, Any], rig: Humanoid) -> tuple[Clip, Array]:
    listed, fill_mode = entry.get("joint_rotations"), entry.get("fill_mode", "generate")
    if not isinstance(listed, dict) or not listed or fill_mode not in ("generate", "rest"):
        raise GambolError(
            "a pose needs a file or joint_rotations, and a fill_mode of generate or rest"
        )
    skeleton, joints = rig.skeleton, [_joint(name, rig) for name in listed]
    quaternions = finite_array(list(listed.values()), (len(joints), 4), "joint_rotations")
    if not quaternions.any(axis=1).all():
        raise GambolError("a rotation is all zeros; quaternions are (x, y, z, w)")
    rotations, given = (
        np.tile(IDENTITY, (len(skeleton), 1, 1)),
        np.full(len(skeleton), fill_mode == "rest"),
    )
    rotations[joints], given[joints] = from_quaternions(quaternions), True
    if rig.character:  # its rotations are in its nodes' own axes
        frames, acting = rig.character.rest_frames, rig.character.acting
        nodes = [acting[1][joint] for joint in joints] if acting else joints
        rotations[joints] = frames.above[nodes] @ rotations[joints] @ inverse(frames.own[nodes])
    return Clip.from_world(
        skeleton, 1, skeleton.to_world(rotations[None]), skeleton.offsets[:1]
    ), given


def _pose(
    entry: dict[str, Any], rig: Humanoid, fps: float, take_named: Callable[[str], Clip]
) -> KeyPose:
    from_file, hips = "file" in entry, np.full(3, np.nan)
    if from_file:
        pose, given = _file_pose(entry, take_named), np.ones(len(rig.skeleton), bool)
        hips[1] = pose.positions[0, rig.hips, 1]
    else:
        pose, given = _listed_pose(entry, rig)
    if "root_position" in entry:
        hips = (
            finite_array(entry["root_position"], (3,), "root_position")
            + pose.positions[0, rig.hips]
            - pose.positions[0, 0]
        )
    # Joints above the hips stay at rest in what we generate, so the hips take their rotation.
    rotations, above = pose.rotations[0].copy(), np.flatnonzero(rig.skeleton.lineage[rig.hips])
    rotations[rig.hips], turned = pose.world_rotations[0, rig.hips], given[above].any()
    given[above], given[rig.hips] = False, turned
    return KeyPose(
        float(_times(entry, "", fps)),
        rotations,
        given,
        hips,
        from_file and "root_position" not in entry,
    )


def parse_constraints(entries: Any, rig: Humanoid, fps: float, folder: Path | None) -> Constraints:
    """Frames count at `fps`. Pose files are found from `folder`; with None they are refused."""
    entries = entries.get("constraints", [entries]) if isinstance(entries, dict) else entries
    if not isinstance(entries, list | tuple) or len(entries) > MAX_CONSTRAINTS:
        raise GambolError(f"constraints must be a list of at most {MAX_CONSTRAINTS:,} objects")
    take_named = lru_cache(8)(partial(_take_on, rig, folder))
    paths, poses, pins = [], [], []
    for number, raw in enumerate(entries, 1):
        try:
            kind = raw.get("type") if isinstance(raw, dict) else None
            if not isinstance(kind, str) or kind not in _KEYS:
                raise GambolError(f"the type must be one of {', '.join(_KEYS)}")
            entry = {key: value for key, value in raw.items() if value is not None}
            if unknown := set(entry) - _KEYS[kind] - {"type"}:
                raise GambolError(f"{min(unknown)!r} is not supported in {kind}")
            if kind == "root_path":
                paths.append(_path(entry, fps))
            elif kind == "effector_target":
                pins.append(_pin(entry, rig, fps))
            else:
                poses.append(_pose(entry, rig, fps, take_named))
        except GambolError as error:
            raise GambolError(f"constraint {number}: {error}") from None
    return Constraints(_joined(paths) if paths else None, poses, pins)
