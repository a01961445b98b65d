"""Training sets made without takes: from a list of prompts, or from a model's own samples."""

from random import Random

import numpy as np

from gambol.features import layout_named
from gambol.generator import Model
from gambol.modelfile import ModelFile
from gambol.training.captioning.wording import random_caption
from gambol.training.dataset import Dataset, Item

_REHEARSED_CLIPS = 600
_SHORTEST_FRAMES = 40


def _dataset(model: ModelFile, features: np.ndarray, items: list[Item]) -> Dataset:
    return Dataset(
        layout_named(model.method.features), features, model.mean, model.deviation, [], items, []
    )


def _lengths(model: ModelFile, count: int) -> list[int]:
    longest = model.method.max_frames
    spread = np.random.default_rng(0).uniform(
        np.log(min(_SHORTEST_FRAMES, longest)), np.log(longest), count
    )
    return np.rint(np.exp(spread)).astype(int).tolist()


def prompts_only(model: ModelFile, prompts: list[str]) -> Dataset:
    """Captions with lengths but no motion, which is all that TACD needs."""
    items = [
        Item([(0, frames)], prompt)
        for prompt, frames in zip(prompts, _lengths(model, len(prompts)), strict=True)
    ]
    return _dataset(model, np.tile(model.mean, (model.method.max_frames, 1)), items)


def rehearsal(model: ModelFile) -> Dataset:
    """The model's own samples of everyday prompts, to keep it from forgetting them."""
    generator, rng, motions, items, row = Model(model), Random(0), [], [], 0
    sampler = generator.sampler()
    for index, frames in enumerate(_lengths(model, _REHEARSED_CLIPS)):
        caption = random_caption(rng)
        motions.append(
            sampler.sample(generator.condition(caption), frames, np.random.default_rng(index))
        )
        items.append(Item([(row, row + frames)], caption))
        row += frames
    return _dataset(model, np.concatenate(motions), items)
