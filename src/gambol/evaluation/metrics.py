"""The field's metrics on (N, width) embeddings. Distances are Euclidean."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import stdtrit

from gambol.arrays import Array

RETRIEVAL_BATCH = 32


def fid(a: Array, b: Array) -> float:
    first, second = (np.atleast_2d(np.cov(rows.astype(float), rowvar=False)) for rows in (a, b))
    # The trace of the square root, from a symmetric matrix with the same eigenvalues.
    values, vectors = np.linalg.eigh(first)
    root = vectors * np.sqrt(values.clip(0))
    overlap = np.sqrt(np.linalg.eigvalsh(root.T @ second @ root).clip(0)).sum()
    return float(
        np.square(a.mean(axis=0) - b.mean(axis=0)).sum() + np.trace(first + second) - 2 * overlap
    )


def r_precision(texts: Array, motions: Array, batch: int = RETRIEVAL_BATCH) -> Array:
    """How often a text's own motion is in the top 1, 2 and 3 of its batch. Shuffle first."""
    ranks = []
    for start in range(0, len(texts) - batch + 1, batch):
        distances = cdist(texts[start : start + batch], motions[start : start + batch])
        ranks.append((distances <= distances.diagonal()[:, None]).sum(axis=1))
    shares: Array = (np.concatenate(ranks)[:, None] <= [1, 2, 3]).mean(axis=0)
    return shares


def matched_distance(a: Array, b: Array) -> float:
    """MM-Dist, when the rows are texts and their motions."""
    return float(np.linalg.norm(a - b, axis=-1).mean())


def diversity(rows: Array, pairs: int, rng: np.random.Generator, *, replace: bool = False) -> float:
    first, second = (
        rng.choice(len(rows), pairs if replace else min(pairs, len(rows)), replace)
        for _ in range(2)
    )
    return matched_distance(rows[first], rows[second])


def multimodality(
    groups: Sequence[Array], pairs: int, rng: np.random.Generator, *, replace: bool = False
) -> float:
    """Diversity among the samples of one prompt or class, averaged over them."""
    return float(np.mean([diversity(group, pairs, rng, replace=replace) for group in groups]))


def kid(
    a: Array, b: Array, rng: np.random.Generator, subsets: int = 100, subset_size: int = 1000
) -> float:
    """Unbiased MMD² with the cubic kernel, averaged over subsets."""
    count, estimates = min(len(a), len(b), subset_size), []
    for _ in range(subsets if max(len(a), len(b)) > count else 1):
        x, y = (rows[rng.choice(len(rows), count, replace=False)].astype(float) for rows in (a, b))
        xx, yy, xy = ((p @ q.T / a.shape[1] + 1) ** 3 for p, q in ((x, x), (y, y), (x, y)))
        within = xx.sum() - xx.trace() + yy.sum() - yy.trace()
        estimates.append(within / (count * (count - 1)) - 2 * xy.mean())
    return float(np.mean(estimates))


def precision_recall(generated: Array, real: Array, neighbour: int = 3) -> tuple[float, float]:
    count = min(len(generated), len(real))

    def covered(points: Array, manifold: Array) -> float:
        radii = np.sort(cdist(manifold, manifold), axis=1)[:, min(neighbour, count - 1)]
        return float((cdist(points, manifold) <= radii).any(axis=1).mean())

    return covered(generated[:count], real[:count]), covered(real[:count], generated[:count])


def with_interval(values: Sequence[float], *, published: bool = False) -> dict[str, float | None]:
    """The mean, and the half width of its 95% interval over repetitions, if there are several.

    The published formula is for 20 of them; with a few it would be far too narrow.
    """
    count, interval = len(values), None
    if count > 1:
        factor = (
            1.96 / np.sqrt(count)
            if published and count >= 20
            else stdtrit(count - 1, 0.975) / np.sqrt(count - 1)
        )
        interval = float(factor * np.std(values))
    return {"mean": float(np.mean(values)), "interval": interval}
