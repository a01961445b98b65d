"""What the page asks for, the clip that answers it, and the command that makes the same clip."""

import hashlib
import os
import shlex
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated, Literal

from motionmcp.errors import ProtocolError
from pydantic import BaseModel, ConfigDict, Field

from gambol import formats
from gambol.errors import GambolError
from gambol.generator import Model, retarget
from gambol.motion.clip import Clip
from gambol.motion.humanoid import Humanoid
from gambol.studio.guard import MAX_SECONDS

_KEPT_UPLOADS = 6
_MAX_TAKE_SECONDS = 600
_UPLOADABLE = (
    ".glb",
    ".gltf",
    ".vrm",
    ".bvh",
)  # FBX would start Blender, which follows paths in a file

Role = Literal["character", "take"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Block(_Strict):
    prompt: str
    seconds: float
    seed: Annotated[int, Field(ge=0, lt=2**53)]


class Shot(_Strict):
    blocks: Annotated[list[Block], Field(min_length=1, max_length=32)]
    path: Annotated[list[tuple[float, float]], Field(max_length=200)] = []
    loop: bool = False
    in_place: bool = False
    character: str | None = None  # ids of uploads
    take: str | None = None
    between: tuple[float, float] | None = None
    format: Literal["glb", "bvh"] = "glb"


@dataclass
class Upload:
    name: str
    content: Humanoid | Clip


class Uploads:
    """The last few files, in memory only, under ids that only their senders can know."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Upload] = OrderedDict()

    def add(self, content: bytes, name: str, role: Role) -> tuple[str, Upload]:
        name = PurePath(name).name
        if PurePath(name).suffix.lower() not in _UPLOADABLE:
            raise GambolError(
                f"{name}: the studio opens {', '.join(_UPLOADABLE)}; use `gambol convert` first"
            )
        upload = Upload(
            name, formats.parse_rig(content, name) if role == "character" else _take(content, name)
        )
        key = hashlib.sha256(f"{role}/{name}/".encode() + content).hexdigest()
        self._kept[key] = upload
        while len(self._kept) > _KEPT_UPLOADS:
            self._kept.popitem(last=False)
        return key, upload

    def get(self, key: str, kind: type) -> Upload:
        if key not in self._kept or not isinstance(self._kept[key].content, kind):
            raise ProtocolError(
                "invalid_request",
                "the server does not have that file; upload it again",
                {"upload": key},
            )
        self._kept.move_to_end(key)
        return self._kept[key]


def _take(content: bytes, name: str) -> Clip:
    clip = formats.parse_clips(content, name, formats.ReadOptions(animation="0"))[0]
    if clip.seconds > _MAX_TAKE_SECONDS:
        raise GambolError(f"{name}: the studio opens takes of up to {_MAX_TAKE_SECONDS} s")
    return clip


def make_clip(shot: Shot, model: Model, uploads: Uploads) -> Clip:
    rig = uploads.get(shot.character, Humanoid).content if shot.character else None
    assert not isinstance(rig, Clip)
    first = shot.blocks[0]
    if shot.take:
        clip = uploads.get(shot.take, Clip).content
        assert isinstance(clip, Clip)
        if shot.between:
            clip = model.edit(clip, first.prompt, between=shot.between, seed=first.seed)
        return retarget(clip, rig) if rig else clip
    if sum(block.seconds for block in shot.blocks) > MAX_SECONDS:
        raise GambolError(f"the studio makes up to {MAX_SECONDS} s; the command can make more")
    prompts, seconds, seeds = zip(
        *((block.prompt, block.seconds, block.seed) for block in shot.blocks), strict=True
    )
    return model.generate(
        prompts,
        seconds=seconds,
        seed=seeds,
        path=shot.path or None,
        loop=shot.loop,
        in_place=shot.in_place,
        rig=rig,
    )


def _quoted(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    if word.replace("-", "").isalnum():
        return word
    # PowerShell also ends a string at a typographic quote; doubling escapes each kind.
    return (
        "'"
        + "".join(letter * (1 + (letter in "'\u2018\u2019\u201a\u201b")) for letter in word)
        + "'"
    )


def command(shot: Shot, model_name: str, uploads: Uploads) -> str:
    blocks = shot.blocks[:1] if shot.take else shot.blocks
    verb, inputs = "generate", [block.prompt for block in blocks]
    options = [f"--output=clip.{shot.format}"]
    if shot.character:
        options.append(f"--rig={uploads.get(shot.character, Humanoid).name}")
    if shot.take:
        name = uploads.get(shot.take, Clip).name
        verb, inputs = ("edit", [name, *inputs]) if shot.between else ("convert", [name])
        options += ["--between={}:{}".format(*shot.between)] if shot.between else []
        options += [] if name.lower().endswith(".bvh") else ["--animation=0"]
    else:
        options.append("--seconds=" + ",".join(str(block.seconds) for block in blocks))
        options += ["--path=" + " ".join(f"{x},{z}" for x, z in shot.path)] * bool(shot.path)
        options += ["--loop"] * shot.loop + ["--in-place"] * shot.in_place
    if verb != "convert":
        options.append("--seed=" + ",".join(str(block.seed) for block in blocks))
        options += [f"--model={model_name}"] * (model_name != "default")
    words = (
        [*options, "--", *inputs]
        if any(text.startswith("-") for text in inputs)
        else [*inputs, *options]
    )
    return " ".join(map(_quoted, ["gambol", verb, *words]))
