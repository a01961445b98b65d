"""Options that several commands take, and their parsing."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gambol.errors import GambolError
from gambol.tables import read_json

_FILES = "Input files"

Output = Annotated[Path, Option("--output", "-o", help="Where to write.")]
ModelName = Annotated[
    str, Option("--model", help="default, teacher, a run folder, a model file or an MDM folder.")
]
Statistics = Annotated[
    Path | None, Option(help="Folder with the Mean.npy and Std.npy of an official MDM model.")
]
Seed = Annotated[int | None, Option(help="The same seed gives the same clip. Random if left out.")]
Steps = Annotated[int | None, Option(help="Denoising steps.")]
Guidance = Annotated[
    float | None, Option(help="How strongly to follow the prompt; 1 is no guidance.")
]
Fps = Annotated[float | None, Option(help="Frame rate of the output.")]
Raw = Annotated[bool, Option("--raw", help="Skip the foot clean-up.")]
Action = Annotated[str | None, Option(help="The class, for a model trained on actions.")]
RigFile = Annotated[
    Path | None, Option("--rig", help="A character (.glb, .gltf, .bvh or .fbx) to animate.")
]
RigUnit = Annotated[str | None, Option(help="Unit of a BVH rig: m, cm, mm, dm, in or cmu.")]
Bones = Annotated[Path | None, Option(help="JSON map from our joint names to the rig's.")]
Unit = Annotated[
    str | None, Option(help="Unit of BVH input: m, cm, mm, dm, in or cmu.", rich_help_panel=_FILES)
]
Up = Annotated[str | None, Option(help="Up axis of the input: y or z.", rich_help_panel=_FILES)]
SourceFps = Annotated[
    float | None, Option(help="True frame rate of the input.", rich_help_panel=_FILES)
]
Animation = Annotated[
    str | None, Option(help="Name or number of a glTF animation.", rich_help_panel=_FILES)
]
Minutes = Annotated[
    float | None, Option(help="Train this much longer. Otherwise, until Ctrl-C or `updates`.")
]
Config = Annotated[Path | None, Option(help="A TOML file of settings.")]
Settings = Annotated[
    list[str] | None, Option("--set", help="One setting, as name=value. Repeatable.")
]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    settings = {}
    for pair in pairs or []:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise GambolError(f"--set takes name=value, not {pair!r}")
        try:
            settings[name] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:  # a bare word
            settings[name] = value
    return settings


def parse_numbers(
    text: str, separator: str, option: str, example: str, count: int | None = None
) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(separator)]
    except ValueError:
        numbers = []
    if not numbers or count not in (None, len(numbers)):
        raise GambolError(f"{option} takes numbers as in {example}, not {text!r}")
    return numbers


def read_bones(path: Path | None) -> dict[str, str] | None:
    bones = read_json(path) if path else None
    if path and not (
        isinstance(bones, dict) and all(isinstance(name, str) for name in bones.values())
    ):
        raise GambolError(
            f'{path} must map our joint names to the rig\'s, as in {{"Hips": "pelvis"}}'
        )
    return bones
