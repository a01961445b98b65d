"""Draws the README's picture: the first seeds of fixed prompts, none picked."""

from pathlib import Path

import gambol
from gambol.formats.preview.pictures import encode_gif

PROMPTS = [
    "a person walks forward and sits down",
    "a person sneaks forward and jumps",
    "a man kicks with his left leg",
    "a woman dances salsa",
    "a person runs in a circle",
    "someone does jumping jacks",
    "a zombie shuffles along",
    "a person swings a golf club",
]

model = gambol.load()
clips = [
    model.generate(prompt, seconds=5, seed=seed, fps=20) for seed, prompt in enumerate(PROMPTS, 1)
]
(Path(__file__).parents[1] / "docs/showcase.gif").write_bytes(
    encode_gif(clips, (200, 230), columns=4)
)
