"""`gambol pack`: a model as one small file to share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gambol.errors import GambolError
from gambol.files import PathLike
from gambol.modelfile import RUN_MODEL_NAME
from gambol.models import Statistics, open_model, teacher_of
from gambol.networks.export import export_graphs
from gambol.settings import updated
from gambol.training.loop import CHECKPOINT_NAME
from gambol.training.runs import SAMPLING_SETTINGS


def pack(
    name: PathLike,
    output: PathLike,
    *,
    weights: bool = True,
    statistics: Statistics = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    if Path(output).name == RUN_MODEL_NAME and Path(output).with_name(CHECKPOINT_NAME).exists():
        raise GambolError(f"{output} belongs to a run; pack to another file")
    model = open_model(teacher_of(name) or name, statistics=statistics)
    allowed = ("precision",) if model.method.student != "no" else SAMPLING_SETTINGS
    if refused := set(settings or {}) - set(allowed):
        raise GambolError(f"packing this model can set {', '.join(allowed)}, not {min(refused)}")
    if not model.weights:
        raise GambolError(f"{name} holds only a fast copy, with no weights to pack")
    model.method = updated(model.method, settings or {})
    model.graphs = export_graphs(model)
    model.history = {"runs": model.history.get("runs", [])}  # the rest names the trainer's folders
    halved = {
        key: a.astype(np.float16) if a.dtype.kind == "f" else a for key, a in model.weights.items()
    }
    model.weights = halved if weights else {}
    model.save(output)
