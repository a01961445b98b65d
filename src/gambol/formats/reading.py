"""Reads any supported file as clips, or as a rig."""

import logging
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from gambol.errors import GambolError
from gambol.files import PathLike
from gambol.formats import bvh, fbx, npy, smpl, units
from gambol.formats.gltf import document
from gambol.formats.gltf.character import Character, character_of
from gambol.formats.gltf.reading import animation_names, moves_bones, read_clip
from gambol.formats.gltf.rigify import with_acting_hierarchy
from gambol.formats.options import ReadOptions
from gambol.motion.clip import Clip, check_size
from gambol.motion.humanoid import Humanoid

_log = logging.getLogger("gambol")

MAX_FILE_BYTES = 2**30
_SCENES = (".glb", ".gltf", ".vrm", ".fbx")
READABLE = (".bvh", *_SCENES, ".npy", ".npz")
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    EOFError,
    struct.error,
    zlib.error,
)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Name the file in any error. A damaged structure can fail anywhere that it is walked."""
    try:
        with np.errstate(all="ignore"):
            yield
    except GambolError as error:
        raise GambolError(f"{name}: {error}") from None
    except UnicodeDecodeError:
        raise GambolError(f"{name}: not UTF-8 text, or not a {Path(name).suffix} file") from None
    except _DAMAGE as error:
        raise GambolError(f"{name}: damaged, or not a {Path(name).suffix} file ({error})") from None


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise GambolError(f"{path}: over the limit of 1 GB")
        return path.read_bytes()
    except OSError as error:
        raise GambolError(f"{path}: {error.strerror}") from None


def _character(content: bytes, suffix: str, folder: Path | None) -> Character:
    parsed = document.parse(fbx.to_glb(content) if suffix == ".fbx" else content, folder)
    return with_acting_hierarchy(character_of(parsed))


def _scene_clips(character: Character, wanted: str | None) -> list[Clip]:
    names = animation_names(character)
    moving = [index for index in range(len(names)) if moves_bones(character, index)]
    if not moving:
        raise GambolError("it has no animation of its bones")
    if wanted is None:
        clips: list[Clip] = []
        for index in moving:
            clips.append(read_clip(character, index))
            check_size(sum(map(len, clips)), len(character.skeleton), clips[-1].fps)
        return clips
    if wanted in names or (wanted.isdecimal() and int(wanted) < len(names)):
        return [read_clip(character, names.index(wanted) if wanted in names else int(wanted))]
    raise GambolError(f"it has no animation {wanted!r}, only {', '.join(names)}")


def parse_clips(
    content: bytes, name: str, options: ReadOptions | None = None, folder: Path | None = None
) -> list[Clip]:
    """Every motion in a file's bytes. `folder` is where a .gltf's other files may be."""
    suffix, options = Path(name).suffix.lower(), options or ReadOptions()
    with _blaming(name):
        if not content:
            raise GambolError("the file is empty")
        if suffix == ".bvh":
            clips = [
                units.standardise(bvh.parse(content.decode("utf-8-sig"), options.fps), options)
            ]
        elif suffix in _SCENES:
            clips = _scene_clips(_character(content, suffix, folder), options.animation)
            clips = (
                [clip.turned(units.Z_UP_TO_Y_UP) for clip in clips]
                if units.up_axis(options) == "z"
                else clips
            )
        elif suffix == ".npy":
            clips = npy.parse(content, options.fps)
            clips = (
                [units.standardise(c, replace(options, unit="m")) for c in clips]
                if options.up
                else clips
            )
        elif suffix == ".npz":
            clips = [
                units.standardise(
                    smpl.parse(content, options.fps), replace(options, unit="m", bones=None)
                )
            ]
        else:
            raise GambolError(f"cannot read this kind of file; use {', '.join(READABLE)}")
        if options.bones and suffix in (".bvh", *_SCENES):
            clips = [replace(c, skeleton=replace(c.skeleton, bones=options.bones)) for c in clips]
        for clip in clips:
            check_size(
                len(clip), len(clip.skeleton), clip.fps if options.fps is None else options.fps
            )
        return [_played_at(clip, options.fps or clip.fps) for clip in clips]


def _played_at(clip: Clip, fps: float) -> Clip:
    """The same frames at their true rate, with all else that the file times."""
    if fps == clip.fps:
        return clip
    pace, info = clip.fps / fps, dict(clip.info)
    if "speed" in info:
        info["speed"] /= pace
    if "foot_contacts" in info:
        info["foot_contacts"] = {
            side: np.multiply(spans, pace).tolist() for side, spans in info["foot_contacts"].items()
        }
    character = clip.character and replace(clip.character, source_pace=pace)
    return replace(clip, fps=fps, info=info, character=character)


def read_all(path: PathLike, options: ReadOptions | None = None) -> list[Clip]:
    return parse_clips(_content(Path(path)), str(path), options, Path(path).parent)


def read(path: PathLike, options: ReadOptions | None = None) -> Clip:
    """The one motion in a file, in metres with Y up."""
    clips = read_all(path, options)
    if len(clips) > 1:
        names = ", ".join(str(clip.info.get("name", index)) for index, clip in enumerate(clips))
        how = "choose one with --animation" if "name" in clips[0].info else "convert it first"
        raise GambolError(f"{path}: it holds {len(clips)} motions ({names}); {how}")
    return clips[0]


def parse_rig(
    content: bytes, name: str, options: ReadOptions | None = None, folder: Path | None = None
) -> Humanoid:
    suffix, options = Path(name).suffix.lower(), options or ReadOptions()
    if suffix in _SCENES:
        with _blaming(name):
            character = _character(content, suffix, folder)
            return Humanoid(character.clip_skeleton, options.bones, character=character)
    options = replace(options, fps=30)  # a rig's rate does not matter
    try:
        clip = parse_clips(content, name, options)[0]
    except GambolError:  # nor much its size, so an unclear unit is taken as BVH's usual one
        clip = parse_clips(content, name, replace(options, unit=options.unit or "cm"))[0]
    if unit := clip.info.get("guessed_unit"):
        _log.warning("%s: read with --rig-unit %s, judging by the length of the legs", name, unit)
    with _blaming(name):
        return Humanoid(clip.skeleton, options.bones, clip)


def read_rig(path: PathLike, options: ReadOptions | None = None) -> Humanoid:
    """A character or skeleton to put motion on."""
    return parse_rig(_content(Path(path)), str(path), options, Path(path).parent)
