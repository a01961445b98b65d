"""The command that makes the same clip as a shot."""

import os
import shlex
from collections.abc import Sequence

from gambol.motion.clip import Clip
from gambol.motion.humanoid import Humanoid
from gambol.studio.shots import Shot
from gambol.studio.uploads import Uploads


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


def command(shot: Shot, model_options: Sequence[str], uploads: Uploads) -> str:
    blocks = shot.blocks[:1] if shot.take else shot.blocks
    verb, inputs = "generate", [block.prompt for block in blocks]
    options = [f"--output=clip.{shot.format}"]
    if shot.character:
        options.append(f"--rig={uploads.get(shot.character, Humanoid).name}")
    if shot.take:
        take = uploads.get(shot.take, Clip)
        name, character = take.name, take.content.character
        verb, inputs = ("edit", [name, *inputs]) if shot.between else ("convert", [name])
        options += ["--between={}:{}".format(*shot.between)] if shot.between else []
        options += [f"--animation={character.source_animation}"] if character else []
    else:
        options.append("--seconds=" + ",".join(str(block.seconds) for block in blocks))
        options += ["--path=" + " ".join(f"{x},{z}" for x, z in shot.path)] * bool(shot.path)
        options += ["--loop"] * shot.loop + ["--in-place"] * shot.in_place
    if verb != "convert":
        options.append("--seed=" + ",".join(str(block.seed) for block in blocks))
        options += model_options
    words = (
        [*options, "--", *inputs]
        if any(text.startswith("-") for text in inputs)
        else [*inputs, *options]
    )
    return " ".join(map(_quoted, ["gambol", verb, *words]))
