"""A model as one file: its method, statistics, weights and ONNX graphs.

The file is a NumPy .npz archive, so opening it never runs code.
"""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features.outline import outline, outline_width
from gambol.files import PathLike, replacing
from gambol.method import Method
from gambol.settings import updated

FORMAT_VERSION = 3  # 1 has no outline, and 2 no attention_only_layers
RUN_MODEL_NAME = "model.gambol"


@dataclass
class ModelFile:
    method: Method
    mean: Array
    deviation: Array
    weights: dict[str, Array] = field(default_factory=dict)  # the torch state dict
    graphs: dict[str, bytes] = field(default_factory=dict)  # "embed" and "denoise"
    duration: Array = field(default_factory=lambda: np.zeros(0, np.float32))  # see duration.py
    history: dict[str, Any] = field(default_factory=dict)  # updates and minutes trained

    @property
    def sample_width(self) -> int:
        return len(self.mean) + outline_width(self.method)

    def to_sample(self, features: Array) -> Array:
        """(..., T, D) features as the network sees them: normalised, and then any outline."""
        parts = [(features - self.mean) / self.deviation]
        parts += [outline(features)] if outline_width(self.method) else []
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def to_features(self, sample: Array) -> Array:
        features: Array = sample[..., : len(self.mean)] * self.deviation + self.mean
        return features

    def save(self, path: PathLike) -> None:
        header = {"format": FORMAT_VERSION, "method": asdict(self.method), "history": self.history}
        members: dict[str, Any] = {
            "header": np.array(json.dumps(header)),
            **{name: getattr(self, name) for name in ("mean", "deviation", "duration")},
            **{f"weights/{name}": array for name, array in self.weights.items()},
            **{
                f"graphs/{name}": np.frombuffer(graph, np.uint8)
                for name, graph in self.graphs.items()
            },
        }
        with replacing(path) as scratch, scratch.open("wb") as stream:
            np.savez(stream, **members)

    @classmethod
    def load(cls, path: Path, *, weights: bool = True) -> ModelFile:
        """Without `weights`, they are read only if there are no graphs to run."""
        try:
            with zipfile.ZipFile(path), np.load(path) as archive:

                def group(prefix: str) -> dict[str, Array]:
                    return {
                        n.removeprefix(prefix): archive[n] for n in archive if n.startswith(prefix)
                    }

                header = json.loads(archive["header"].item())
                if header["format"] > FORMAT_VERSION:
                    raise GambolError("it was made by a newer gambol")
                graphs = {name: array.tobytes() for name, array in group("graphs/").items()}
                return cls(
                    updated(Method(), header["method"]),
                    archive["mean"],
                    archive["deviation"],
                    group("weights/") if weights or not graphs else {},
                    graphs,
                    archive["duration"],
                    header["history"],
                )
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError) as error:
            raise GambolError(f"cannot open {path} as a gambol model: {error}") from None
