"""`gambol train`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gambol.duration import fit_duration
from gambol.errors import GambolError
from gambol.features import NATIVE
from gambol.files import PathLike
from gambol.method import Method
from gambol.modelfile import ModelFile
from gambol.networks import build_network
from gambol.networks.fast import FastTransformer
from gambol.text import text_encoder
from gambol.training import imagined
from gambol.training.batches import Batches
from gambol.training.config import PRESETS, Training, chosen_values, preset_values
from gambol.training.dataset import Dataset
from gambol.training.denoising import Denoising
from gambol.training.runs import (
    FEW_TAKES,
    Run,
    check_same_network,
    derived,
    network_changes,
    trainable_model,
)

_DURATION_EXAMPLES = 4000
_PRESET_OF_ARCHITECTURE = {"fast": "fast", "stgmd": "stgmd"}


def _defaults(preset: str | None, dataset: Dataset, start: ModelFile | None) -> dict[str, Any]:
    if start:
        own = _PRESET_OF_ARCHITECTURE.get(start.method.architecture, "mdm")
        values = preset_values(preset or own) | asdict(start.method)
        return values | (
            preset_values("tuning") if own == "fast" and len(dataset.takes) < FEW_TAKES else {}
        )
    values = preset_values(preset or "fast") | {
        "features": dataset.layout.name,
        "actions": dataset.actions,
    }
    if not any(item.caption for item in dataset.items):
        values |= {"condition": "action", "max_frames": 60}
    return values | ({} if dataset.layout is NATIVE else {"batching": "padded", "mask_share": 0.0})


def _fitted_duration(batches: Batches, method: Method, fps: float) -> np.ndarray:
    items = batches.typical_items(_DURATION_EXAMPLES)
    seconds = np.array([min(item.frames, method.max_frames) for item in items]) / fps
    return fit_duration([batches.condition(item) for item in items], seconds)


def train(
    data: PathLike,
    output: PathLike,
    *,
    preset: str | None = None,
    minutes: float | None = None,
    start_from: PathLike | None = None,
    config: Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> ModelFile:
    """Train for `minutes` more, or until `updates` or Ctrl-C; an existing run is resumed."""
    if preset not in (None, *PRESETS):
        raise GambolError(f"unknown preset {preset!r}; use one of {', '.join(PRESETS)}")
    dataset, run, chosen = (
        Dataset.load(data),
        Run.open(Path(output), Denoising.name),
        chosen_values(config, settings),
    )
    if start_from:
        run.check_origin(start_from)
    start_name = run.checkpoint["history"].get("from") if run.checkpoint else start_from
    start = trainable_model(start_from, dataset) if start_from and not run.checkpoint else None
    method, training = run.settings(_defaults(preset, dataset, start), chosen)
    if preset and (run.checkpoint or start) and "architecture" not in chosen:
        expected = _PRESET_OF_ARCHITECTURE.get(method.architecture, "mdm")
        if preset != expected:
            raise GambolError(f"this continues a {expected} model, so --preset cannot be {preset}")
    dataset.check_features(method.features)
    if method.condition == "action" and (unknown := set(dataset.actions) - set(method.actions)):
        raise GambolError(
            f"the model has no class {min(unknown)!r}; it knows {', '.join(method.actions)}"
        )
    if start and start_from:
        check_same_network(start.method, method, str(start_from))
        model = derived(start, start_from, method)
    else:
        if method.condition == "text":
            method = replace(method, text_width=text_encoder(method.text_encoder, threads=1).width)
        model = run.resumed(ModelFile(method, dataset.mean, dataset.deviation))

    def with_share(share: float) -> Training:
        return replace(training, batch_size=max(round(training.batch_size * share), 1))

    rehearsing = start_name and training.replay_share and method.condition == "text"
    batches = Batches(
        dataset, "train", model, with_share(1 - training.replay_share if rehearsing else 1)
    )
    validation = None
    with suppress(GambolError):  # a small set has no validation split
        validation = Batches(
            dataset, "val", model, Training(batch_size=16, batching=training.batching)
        )
    torch.manual_seed(training.seed)
    network = build_network(method, model.weights or None)
    if isinstance(network, FastTransformer) and not run.checkpoint:
        network.learn_tokens(batches.tokens_by_frequency())
    objective = Denoising(model, training, batches, validation)
    if start_name and rehearsing:
        original = start or trainable_model(start_name, dataset)
        if network_changes(original.method, method):  # an upgrade has replaced it since
            original = trainable_model(run.folder, dataset)
        remembered = Batches(
            imagined.rehearsal(original), "train", model, with_share(training.replay_share)
        )
        objective.rehearse(remembered, build_network(method, original.weights))
        model.duration = original.duration
    elif method.condition == "text":
        model.duration = _fitted_duration(batches, method, dataset.layout.fps)
    return run.train(model, network, objective, training, minutes)
