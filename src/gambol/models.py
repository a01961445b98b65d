"""Finds a model by name or path."""

from pathlib import Path

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.files import PathLike
from gambol.modelfile import RUN_MODEL_NAME, ModelFile

Statistics = PathLike | tuple[Array, Array] | None
_DATA = Path(__file__).parent / "data"
SHIPPED = {"default": _DATA / "student.gambol", "teacher": _DATA / "teacher.gambol"}


def teacher_of(name: PathLike) -> Path | None:
    """The shipped model behind the default one; no other has one, nor a run of that name."""
    shipped = name == "default" and not Path(name, RUN_MODEL_NAME).is_file()
    return SHIPPED["teacher"] if shipped else None


def open_model(name: PathLike, *, weights: bool = True, statistics: Statistics = None) -> ModelFile:
    """A shipped model, run folder, model file or official MDM folder (or its model*.pt).

    `statistics` is the folder with the Mean.npy and Std.npy that an official model needs, or
    arrays to use if its own folder has none.
    """
    path = Path(name)
    if (path / RUN_MODEL_NAME).is_file():  # even if the run is called "teacher"
        path /= RUN_MODEL_NAME
    elif str(name) in SHIPPED:
        path = SHIPPED[str(name)]
    elif (path / "args.json").is_file() or (
        path.suffix == ".pt" and path.with_name("args.json").is_file()
    ):
        from gambol.networks.official import read_official

        return read_official(path, statistics)
    elif path.suffix == ".pt" and path.with_name(RUN_MODEL_NAME).is_file():
        raise GambolError(f"{path} is a run's checkpoint; give its folder, {path.parent}")
    if not path.is_file():
        raise GambolError(
            f"unknown model {str(name)!r}: give {' or '.join(SHIPPED)}, a run folder, "
            "a model file or an official MDM folder"
        )
    return ModelFile.load(path, weights=weights)
