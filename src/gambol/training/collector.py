"""Gathers takes into a training set, spilling to disk so that memory does not grow with them."""

import tempfile
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import Layout
from gambol.files import PathLike
from gambol.training.dataset import Dataset, Item, Take, measure_statistics


class Collector:
    def __init__(
        self,
        layout: Layout,
        statistics: tuple[Array, Array] | None = None,
        actions: Sequence[str] = (),
    ) -> None:
        self.layout, self._statistics, self.actions = layout, statistics, list(actions)
        self.takes: list[Take] = []
        self.items: list[Item] = []
        self.notes: list[str] = []
        self._spill = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `save`)

    def leave_out(self, name: str, reason: str) -> None:
        self.notes.append(f"left out {name}: {reason}")

    def add(self, name: str, split: str, features: Array, items: list[Item]) -> Take | None:
        """The items' spans count from the take's first frame."""
        if not np.isfinite(features).all():
            self.leave_out(name, "it holds NaN")
            return None
        row = self.takes[-1].stop if self.takes else 0
        self.takes.append(Take(name, row, row + len(features), split))
        self._spill.write(features.astype(np.float32).tobytes())
        # A stretch counts once, however many it has.
        captions_of = Counter(item.spans[0] for item in items)
        for item in items:
            (start, stop), weight = (
                item.spans[0],
                round(item.weight / captions_of[item.spans[0]], 4),
            )
            self.items.append(
                item._replace(spans=[(row + start, row + stop)], split=split, weight=weight)
            )
        return self.takes[-1]

    def table(self) -> Array:
        if not self.takes:
            raise GambolError(
                "there is no usable take" + (f"; {self.notes[0]}" if self.notes else "")
            )
        self._spill.flush()
        return np.asarray(
            np.memmap(self._spill, np.float32, "r", shape=(self.takes[-1].stop, self.layout.width))
        )

    def save(self, folder: PathLike) -> Dataset:
        with self._spill:
            table = self.table()
            mean, deviation = self._statistics or measure_statistics(self.layout, table, self.takes)
            actions = self.actions or sorted({item.action for item in self.items if item.action})
            Dataset(
                self.layout,
                table,
                mean,
                deviation,
                self.takes,
                self.items,
                actions,
                list(dict.fromkeys(self.notes)),
            ).save(folder)
        return Dataset.load(folder)
