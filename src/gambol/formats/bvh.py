"""BVH: a joint hierarchy, then a row of channel values for each frame."""

import io
import re
from dataclasses import dataclass, field

import numpy as np
import orjson

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.motion.clip import MAX_FPS, Clip, check_size
from gambol.motion.rotations import IDENTITY, about_axis, to_euler_zxy
from gambol.motion.skeleton import MAX_JOINTS, Skeleton

_CHANNELS = [axis + kind for kind in ("position", "rotation") for axis in "xyz"]
_USUAL_FPS = (12, 15, 24, 30, 48, 60, 90, 120, 240)
_STATEMENT = re.compile(
    r"(?P<end>end\s+site)|(?:root|joint)[ \t]+(?P<name>[^{\r\n]*)|(?P<open>\{)|(?P<close>\})"
    r"|offset(?P<offset>(?:\s+[^\s{}]+){3})|channels\s+\d+(?P<channels>(?:\s+[xyz][a-z]+)*)",
    re.I,
)
_MOTION = re.compile(r"\bmotion\s+frames\s*:\s*(\d{1,20})\s+frame\s+time\s*:\s*([\d.e+-]+)", re.I)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: Array = field(default_factory=lambda: np.zeros(3, np.float32))
    channels: list[int] = field(default_factory=list)  # indices into _CHANNELS
    tip: Array | None = None


def _numbers(text: str, what: str) -> Array:
    try:
        values = np.loadtxt(io.StringIO(text, newline=None), np.float32, ndmin=2)
    except ValueError as error:
        raise GambolError(f"{what} cannot be read: {str(error).split(';')[0]}") from None
    if not (abs(values) < 1e9).all():
        raise GambolError(f"{what} holds NaN or absurdly large values")
    return values


def _parse_hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    inside: list[int | None] = []  # None stands for an End Site
    opening: int | None = None
    for match in _STATEMENT.finditer(text):
        kind, current = match.lastgroup, inside[-1] if inside else None
        if kind == "name":
            if joints and current is None:
                raise GambolError("the hierarchy must have one ROOT, with every JOINT inside it")
            if len(joints) == MAX_JOINTS:
                raise GambolError(f"the hierarchy is over the limit of {MAX_JOINTS} joints")
            opening = len(joints)
            joints.append(_Joint(match["name"].strip(), -1 if current is None else current))
        elif kind == "open" and joints and (current is not None or opening == 0):
            inside.append(opening)
            opening = None
        elif not inside or kind == "open":
            raise GambolError(f"the hierarchy has a misplaced {match[0].split()[0]}")
        elif kind == "close":
            inside.pop()
        elif kind == "offset":
            offset = _numbers(" ".join(match["offset"].split()), "an OFFSET")[0]
            if current is not None:
                joints[current].offset = offset
            elif (owner := inside[-2]) is not None:
                joints[owner].tip = offset
        elif kind == "channels" and current is not None:
            names = match["channels"].lower().split()
            if unknown := set(names) - set(_CHANNELS):
                raise GambolError(f"the channel {min(unknown)} is not supported")
            joints[current].channels = [_CHANNELS.index(name) for name in names]
    if inside or not joints:
        raise GambolError("the hierarchy is empty or cut short")
    return joints


def _frame_rate(frame_time: str) -> float:
    """Frame Time is printed to few digits: 0.0333 means 30 fps, though 0.033367 is 29.97."""
    seconds = float(frame_time)
    if not 1 / MAX_FPS <= seconds <= 1:
        raise GambolError(f"Frame Time {frame_time} gives no likely frame rate; give --source-fps")
    precision = max(10.0 ** -len(frame_time.partition(".")[2]), 1e-7)
    rates = sorted(_USUAL_FPS, key=lambda rate: abs(1 / rate - seconds))[:1]
    exact = abs(1 / seconds - round(1 / seconds)) < 1e-9
    fitting = [
        rate
        for rate in [*rates * (not exact), round(1 / seconds)]
        if abs(1 / rate - seconds) < precision
    ]
    return fitting[0] if fitting else 1 / seconds


def parse(text: str, fps: float | None = None) -> Clip:
    """The file as written: in its own unit and axes. Position channels replace the OFFSET."""
    header = _MOTION.search(text)
    if not header:
        raise GambolError("not a BVH file, or cut short: no MOTION, Frames and Frame Time lines")
    joints = _parse_hierarchy(text[: header.start()])
    frames, fps = int(header[1]), fps or _frame_rate(header[2])
    check_size(frames, len(joints), fps)

    width, rows = sum(len(joint.channels) for joint in joints), text[header.end() :]
    values = _numbers(rows, "the motion") if rows.strip() else np.zeros((0, width), np.float32)
    if values.shape[1] != width or len(values) < frames:
        raise GambolError(
            f"the header promises {frames} frames of {width} values, "
            f"but there are {len(values)} of {values.shape[1]}"
        )
    skeleton = Skeleton(
        tuple(joint.name for joint in joints),
        tuple(joint.parent for joint in joints),
        np.array([joint.offset for joint in joints]),
        {index: joint.tip for index, joint in enumerate(joints) if joint.tip is not None},
    )
    count = max(len(values), 1)  # a file with no frames is a rig in its rest pose
    translations = np.tile(skeleton.offsets, (count, 1, 1))
    rotations = np.tile(IDENTITY, (count, len(joints), 1, 1))
    channels = (
        (index, channel) for index, joint in enumerate(joints) for channel in joint.channels
    )
    for (joint, channel), column in zip(channels, values.T if len(values) else (), strict=False):
        if channel < 3:
            translations[:, joint, channel] = column
        elif column.any():
            rotations[:, joint] = rotations[:, joint] @ about_axis(channel - 3, np.radians(column))
    return Clip(skeleton, float(fps), skeleton.to_world(rotations), translations)


def encode(clip: Clip) -> bytes:
    """In centimetres. The root's OFFSET is 0, as readers disagree on whether it is added."""
    skeleton = clip.skeleton
    angles = np.degrees(np.unwrap(to_euler_zxy(clip.rotations), axis=0))
    moves = abs(clip.translations - skeleton.offsets).max(axis=(0, 2)) > 1e-6
    lines, columns = ["HIERARCHY"], []

    def offset_line(metres: Array) -> str:
        return "OFFSET {:.4f} {:.4f} {:.4f}".format(*metres * 100)

    pending: list[tuple[int | None, int]] = [(0, 0)]  # None closes a joint
    while pending:
        joint, depth = pending.pop()
        indent = "\t" * depth
        if joint is None:
            lines.append(indent + "}")
            continue
        channels = "3 Zrotation Xrotation Yrotation"
        if moves[joint] or not joint:
            channels = "6 Xposition Yposition Zposition" + channels[1:]
            columns.append(clip.translations[:, joint] * 100)
        columns.append(angles[:, joint])
        name = re.sub(r"[\s{}]", "_", skeleton.names[joint]) or f"joint{joint}"
        block = [f"{'JOINT' if joint else 'ROOT'} {name}", "{"]
        block += [
            "\t" + offset_line(skeleton.offsets[joint] * bool(joint)),
            f"\tCHANNELS {channels}",
        ]
        children = skeleton.children(joint)
        if not children:
            tip = skeleton.tips.get(joint, skeleton.offsets[joint] / 4)
            block += ["\tEnd Site", "\t{", "\t\t" + offset_line(tip), "\t}"]
        lines += [indent + line for line in block]
        pending += [(None, depth), *((child, depth + 1) for child in reversed(children))]

    lines += ["MOTION", f"Frames: {len(clip)}", f"Frame Time: {1 / clip.fps:.9f}"]
    # orjson prints an array's numbers several times as fast as Python or NumPy.
    table = np.ascontiguousarray(np.concatenate(columns, axis=1, dtype=np.float64).round(4))
    rows = orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2]
    return (
        "\n".join([*lines, ""]).encode() + rows.replace(b"],[", b"\n").replace(b",", b" ") + b"\n"
    )
