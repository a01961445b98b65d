"""How long a prompt's motion lasts: a ridge regression from its tokens to log seconds."""

from collections.abc import Sequence

import numpy as np

from gambol.arrays import Array
from gambol.text import Encoded

_RIDGE = 1.0
_SHORTEST_S = 2.0


def _descriptor(prompt: Encoded) -> Array:
    return np.append(
        prompt.vectors.mean(axis=0, dtype=np.float32), [3 * np.log(len(prompt.ids)), 10]
    )


def fit_duration(prompts: Sequence[Encoded], seconds: Array) -> Array:
    rows = np.array([_descriptor(prompt) for prompt in prompts])
    penalty = _RIDGE * len(rows) ** 0.5 * np.diag(np.arange(rows.shape[1]) < rows.shape[1] - 1)
    return np.linalg.solve(rows.T @ rows + penalty, rows.T @ np.log(seconds)).astype(np.float32)


def predict_seconds(coefficients: Array, prompt: Encoded, longest_s: float) -> float:
    return round(
        min(max(float(np.exp(_descriptor(prompt) @ coefficients)), _SHORTEST_S), longest_s), 1
    )
