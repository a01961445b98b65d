"""A training set on disk: every take's features, and captioned stretches of them."""

import json
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import NATIVE, Layout, layout_named
from gambol.files import PathLike, replacing, write_bytes
from gambol.modelfile import RUN_MODEL_NAME

FORMAT_VERSION = 1
INDEX_NAME = "dataset.json"
SPLITS = ("train", "val", "test")
RULE_SOURCE = "rule"

Span = tuple[int, int]  # start and stop, in rows of the feature table


class Take(NamedTuple):
    name: str
    start: int
    stop: int
    split: str


class Item(NamedTuple):
    """One caption of one motion. Several spans are joined in turn."""

    spans: list[Span]
    caption: str
    split: str = "train"
    source: str = ""
    action: str = ""
    weight: float = 1.0
    lead_frames: int = 0  # opening frames that the caption leaves out, given to the model as known
    tagged_words: str = ""  # "word/POS …", where the source has them

    @property
    def frames(self) -> int:
        return sum(stop - start for start, stop in self.spans)

    def prompt(self, condition: str) -> str:
        """What asks a model with that kind of condition for this motion."""
        return {"text": self.caption, "action": self.action, "none": ""}[condition]


@dataclass
class Dataset:
    layout: Layout
    features: Array  # (all frames, D), not normalised
    mean: Array
    deviation: Array
    takes: list[Take]
    items: list[Item]
    actions: list[str]
    notes: list[str] = field(default_factory=list)  # takes left out, glitches and floors

    @property
    def identity(self) -> str:
        """Differs between builds."""
        return Path(getattr(self.features, "filename", "")).name

    def check_features(self, features: str) -> None:
        if features != self.layout.name:
            raise GambolError(
                f"the model has {features} features and the training set "
                f"{self.layout.name}; build it with --features {features}"
            )

    def motion(self, item: Item) -> Array:
        pieces = [np.asarray(self.features[start:stop]) for start, stop in item.spans]
        return pieces[0] if len(pieces) == 1 else NATIVE.join(pieces)

    def select(self, split: str, *, rules: bool = True) -> list[Item]:
        return [i for i in self.items if i.split == split and (rules or i.source != RULE_SOURCE)]

    def save(self, folder: PathLike) -> None:
        """The index is replaced last and names its table, so an interruption changes nothing."""
        folder = Path(folder)
        table = f"features-{secrets.token_hex(4)}.npy"
        with replacing(folder / table) as scratch:
            np.save(scratch, self.features)
        index = {
            "format": FORMAT_VERSION,
            "layout": self.layout.name,
            "table": table,
            "mean": self.mean.tolist(),
            "deviation": self.deviation.tolist(),
            **{name: getattr(self, name) for name in ("actions", "notes", "takes", "items")},
        }
        write_bytes(folder / INDEX_NAME, json.dumps(index).encode())
        for stale in folder.glob("features-????????.npy"):
            if stale.name != table:
                with suppress(PermissionError):  # Windows, while a run has it open
                    stale.unlink()

    @classmethod
    def load(cls, folder: PathLike) -> Dataset:
        path = Path(folder) / INDEX_NAME
        if not Path(folder).exists():
            raise GambolError(f"there is no training set at {folder}")
        if not path.is_file() and path.with_name(RUN_MODEL_NAME).is_file():
            raise GambolError(f"{folder} is a run, where a training set should be")
        if not path.is_file():
            raise GambolError(f"{folder} is not a training set; make one with `gambol data build`")
        try:
            index = json.loads(path.read_bytes())
            if index["format"] > FORMAT_VERSION:
                raise GambolError("it was built by a newer gambol")
            return cls(
                layout_named(index["layout"]),
                np.load(path.with_name(index["table"]), mmap_mode="r"),
                np.array(index["mean"], np.float32),
                np.array(index["deviation"], np.float32),
                [Take(*take) for take in index["takes"]],
                [Item(*item) for item in index["items"]],
                index["actions"],
                index["notes"],
            )
        except (ValueError, KeyError, TypeError, EOFError) as error:
            raise GambolError(f"cannot open the training set {folder}: {error}") from None


def measure_statistics(layout: Layout, features: Array, takes: list[Take]) -> tuple[Array, Array]:
    """The mean and deviation of the training takes."""
    training = [take for take in takes if take.split == "train"]
    if not training:
        raise GambolError("no usable take is in the train split")

    def rows() -> Iterator[Array]:
        return (features[take.start : take.stop].astype(np.float64) for take in training)

    count = sum(take.stop - take.start for take in training)
    mean = np.sum([take.sum(axis=0) for take in rows()], axis=0) / count
    variance = np.sum([np.square(take - mean).sum(axis=0) for take in rows()], axis=0) / count
    return layout.pool_deviation(mean.astype(np.float32), np.sqrt(variance).astype(np.float32))
