"""Starts or resumes a run folder: what `gambol train` and `gambol distill` share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from gambol.errors import GambolError
from gambol.files import PathLike
from gambol.method import Method
from gambol.modelfile import RUN_MODEL_NAME, ModelFile
from gambol.models import Statistics, open_model, teacher_of
from gambol.networks.base import Network
from gambol.networks.export import export_graphs
from gambol.settings import updated
from gambol.training.config import Training
from gambol.training.dataset import Dataset
from gambol.training.loop import Objective, Trainer, read_checkpoint

# These may change between the legs of a run; the rest of a method shapes its weights.
SAMPLING_SETTINGS = (
    "sampler",
    "steps",
    "guidance",
    "guided_share",
    "grid_power",
    "precision",
    "variance",
)
FEW_TAKES = 500  # with fewer, the data alone would not cover what a model already knows


@dataclass
class Run:
    folder: Path
    checkpoint: dict[str, Any] | None

    @classmethod
    def open(cls, folder: Path, objective: str) -> Run:
        checkpoint = read_checkpoint(folder)
        if checkpoint and checkpoint["objective"] != objective:
            raise GambolError(
                f"{folder} holds a {checkpoint['objective']} run; choose another folder"
            )
        if not checkpoint and (folder / RUN_MODEL_NAME).exists():
            raise GambolError(
                f"{folder} holds a model but no checkpoint; choose another folder, and use --from"
            )
        if folder.is_file():
            raise GambolError(f"{folder} is a file; a run needs a folder")
        return cls(folder, checkpoint)

    def settings(
        self, defaults: Mapping[str, Any], chosen: Mapping[str, Any], fixed: Sequence[str] = ()
    ) -> tuple[Method, Training]:
        """A resumed run keeps its own settings, except those chosen now that are not `fixed`."""
        values = {**(self.checkpoint["settings"] if self.checkpoint else defaults), **chosen}
        method, training = updated(Method(), values), updated(Training(), values)
        if self.checkpoint:
            check_same_network(
                updated(Method(), self.checkpoint["settings"]), method, f"the run in {self.folder}"
            )
            for name in ("optimiser", *fixed):
                if values[name] != self.checkpoint["settings"][name]:
                    raise GambolError(
                        f"{name} cannot change within the run in "
                        f"{self.folder}; choose another folder"
                    )
        return method, training

    def check_origin(self, name: PathLike) -> None:
        if self.checkpoint and self.checkpoint["history"].get("from") != _lasting_name(name):
            raise GambolError(
                f"the run in {self.folder} did not start from {name}; choose another folder"
            )

    def resumed(self, model: ModelFile) -> ModelFile:
        """The model with the statistics and history that the run began with."""
        if not self.checkpoint:
            return model
        mean, deviation = (values.numpy() for values in self.checkpoint["statistics"])
        return replace(model, mean=mean, deviation=deviation, history=self.checkpoint["history"])

    def train(
        self,
        model: ModelFile,
        network: Network,
        objective: Objective,
        training: Training,
        minutes: float | None,
    ) -> ModelFile:
        if minutes is not None and not minutes > 0:
            raise GambolError(f"minutes must be above 0, not {minutes:g}")
        trainer = Trainer(self.folder, model, network, objective, training)
        if self.checkpoint:
            trainer.restore(self.checkpoint)
        trainer.run(minutes)
        trained = trainer.trained_model()
        if trainer.accelerator.is_main_process:
            trained.graphs = export_graphs(trained)
            trained.save(self.folder / RUN_MODEL_NAME)
        trainer.accelerator.wait_for_everyone()
        return trained


def network_changes(old: Method, new: Method) -> list[str]:
    """The settings that keep one method's weights from serving the other."""
    free = (*SAMPLING_SETTINGS, "dropout", "student", "condition_dropout")
    return [
        name
        for name in asdict(old)
        if name not in free and getattr(old, name) != getattr(new, name)
    ]


def check_same_network(old: Method, new: Method, owner: str) -> None:
    for name in network_changes(old, new):
        value, wanted = getattr(old, name), getattr(new, name)
        raise GambolError(f"{owner} has {name} = {value!r}, which cannot become {wanted!r}")


def trainable_model(
    name: PathLike, dataset: Dataset | None, statistics: Statistics = None
) -> ModelFile:
    """A model with weights. Ours ships them only for the teacher."""
    if dataset and not statistics:
        statistics = dataset.mean, dataset.deviation
    model = open_model(teacher_of(name) or name, statistics=statistics)
    if model.method.student != "no":
        raise GambolError(f"{name} is a student; go on from its teacher instead")
    if not model.weights:
        raise GambolError(f"{name} holds only a fast copy, with no trainable weights")
    if dataset:
        dataset.check_features(model.method.features)
    return model


def _lasting_name(name: PathLike) -> str:
    if Path(name).exists():
        return str(Path(name).resolve())
    return "teacher" if name == "default" else str(name)


def derived(start: ModelFile, name: PathLike, method: Method) -> ModelFile:
    """The model that a run begins with, which remembers where it came from."""
    return replace(start, method=method, history=start.history | {"from": _lasting_name(name)})
