"""What the page asks for, and the clip that answers it."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from gambol.errors import GambolError
from gambol.generator import Model, retarget
from gambol.motion.clip import Clip
from gambol.motion.humanoid import Humanoid
from gambol.studio.guard import MAX_SECONDS
from gambol.studio.uploads import Uploads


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
