"""`gambol distill`."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gambol.errors import GambolError
from gambol.files import PathLike
from gambol.modelfile import ModelFile
from gambol.models import Statistics
from gambol.networks import build_network
from gambol.tables import read_prompts
from gambol.training import imagined
from gambol.training.batches import Batches
from gambol.training.config import chosen_values, preset_values
from gambol.training.dataset import Dataset
from gambol.training.runs import FEW_TAKES, Run, check_same_network, derived, trainable_model
from gambol.training.tacd import Tacd

_BUILT_IN = ("steps", "guidance", "guided_share", "grid_power", "student")


def distill(
    teacher_name: PathLike,
    data: PathLike,
    output: PathLike,
    *,
    minutes: float | None = None,
    statistics: Statistics = None,
    config: Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> ModelFile:
    """`data` is a training set or a text file of prompts; an existing run is resumed."""
    dataset = None if Path(data).is_file() else Dataset.load(data)
    teacher, run = (
        trainable_model(teacher_name, dataset, statistics),
        Run.open(Path(output), Tacd.name),
    )
    run.check_origin(teacher_name)
    if dataset is None and teacher.method.condition != "text":
        raise GambolError("this model takes no text, so --data must be a training set")
    defaults = asdict(teacher.method) | preset_values("tacd")
    if teacher.method.takes_masks and teacher.method.features == "gambol":
        narrow = teacher.method.condition == "text" and (
            dataset is None or len(dataset.takes) < FEW_TAKES
        )
        defaults |= preset_values("tacd_fast") | {"replay_share": 0.5 if narrow else 0.0}
    method, training = run.settings(defaults, chosen_values(config, settings), _BUILT_IN)
    if not run.checkpoint:
        check_same_network(teacher.method, method, str(teacher_name))
    if method.student == "no" or method.sampler != "ddim":
        raise GambolError("a student is folded or guided, and samples with ddim")

    student = run.resumed(derived(teacher, teacher_name, method))
    if dataset is None:  # there is no motion to compare with, or to take known values from
        own = Batches(
            imagined.prompts_only(teacher, read_prompts(data, only_training=True)),
            "train",
            student,
            replace(training, mask_share=0.0),
        )
    else:
        own = Batches(dataset, "train", student, training)
    sources = [(own, 1 - training.replay_share)]
    if training.replay_share:
        sources.append(
            (
                Batches(imagined.rehearsal(teacher), "train", student, training),
                training.replay_share,
            )
        )
    # A checkpoint holds its own teacher, which an upgrade or more training cannot change.
    weights = None if run.checkpoint else teacher.weights
    used = training if dataset else replace(training, amount_weight=0.0, manner_weight=0.0)
    objective = Tacd(student, build_network(method, weights), used, sources)
    return run.train(student, build_network(method, weights), objective, training, minutes)
