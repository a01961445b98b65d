"""Runs the behaviour checks on a model, and on real takes."""

import re
import tomllib
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.evaluation.checks import does, does_in_order
from gambol.evaluation.physics import FPS, measured_positions, physical_measures
from gambol.generator import Model
from gambol.training.dataset import RULE_SOURCE, Dataset

BEHAVIOURS = tomllib.loads(files(__package__).joinpath("behaviours.toml").read_text("utf-8"))


def check_model(model: Model, seeds: int = 3, **options: Any) -> dict[str, Any]:
    """The share of clips that pass each check, with default settings unless `options` are given."""
    motions: list[Array] = []

    def passed(check: Callable[[Array], bool], prompts: list[str]) -> float:
        for prompt in prompts:
            clips = model.generate(prompt, seed=len(motions), count=seeds, fps=FPS, **options)
            motions.extend(map(measured_positions, clips))
        return float(np.mean([check(positions) for positions in motions[-seeds * len(prompts) :]]))

    groups = {
        "single": {
            name: passed(partial(does, name), entry["prompts"])
            for name, entry in BEHAVIOURS["single"].items()
        },
        "amounts": {
            name: passed(partial(does, name), prompts)
            for name, prompts in BEHAVIOURS["amounts"].items()
        },
        "pairs": {
            name: passed(partial(does_in_order, *name.split(" > ")), prompts)
            for name, prompts in BEHAVIOURS["pairs"].items()
        },
    }
    summary = {name: float(np.mean(list(shares.values()))) for name, shares in groups.items()}
    return {
        "passed": summary,
        "each": groups,
        "clips": len(motions),
        "physics": physical_measures(motions),
    }


def check_real_takes(dataset: Dataset) -> dict[str, dict[str, float]]:
    """For each behaviour that the captions name: how often its own takes pass, and the others'."""
    takes: dict[str, dict[Any, Array]] = {}
    written = [item for item in dataset.items if item.source not in (RULE_SOURCE, "model")]
    for name, entry in BEHAVIOURS["single"].items():
        found = {
            tuple(item.spans[0]): item
            for item in written
            if re.search(entry["real"], item.caption.lower())
        }
        if found:
            takes[name] = {
                span: measured_positions(dataset.layout.decode(dataset.motion(item), FPS))
                for span, item in list(found.items())[:12]
            }
    return {
        name: {
            "takes": len(own),
            "own": float(np.mean([does(name, positions) for positions in own.values()])),
            "others": float(
                np.mean(
                    [
                        does(name, p)
                        for other in takes.values()
                        for span, p in list(other.items())[:4]
                        if span not in own
                    ]
                    or [False]
                )
            ),
        }
        for name, own in takes.items()
    }
