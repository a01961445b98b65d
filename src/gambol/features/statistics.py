"""Finds the normalisation statistics that the benchmarks keep in files of their own."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.formats.pickles import load_npy


def find_statistics(
    folders: Iterable[Path], names: tuple[str, str], width: int, origin: str
) -> tuple[Array, Array]:
    """The mean and deviation from the first folder that has both files."""
    for folder in folders:
        paths = [folder / name for name in names]
        if all(path.is_file() for path in paths):
            mean, deviation = (
                np.asarray(load_npy(path.read_bytes()), np.float32) for path in paths
            )
            if mean.shape != (width,) or deviation.shape != (width,) or not (deviation > 0).all():
                raise GambolError(
                    f"{paths[0]} and {names[1]} must each hold {width} values, "
                    "and deviations be positive"
                )
            return mean, deviation
    raise GambolError(f"{names[0]} and {names[1]} are missing; they come with {origin}")
