"""Finds a cycle in generated features, and mends its seam if it needs that."""

import numpy as np

from gambol.arrays import Array
from gambol.generation.hints import give_path
from gambol.generation.sampler import Known, Sampler
from gambol.generation.timeline import Segment, fill

OVERLAP_FRAMES = 8  # how far a cycle's features run on past its end
_MAX_RETIMING = 0.15
_MAX_SKIPPED_FRAMES = 20
_GOOD_MISMATCH = 0.3  # root mean square, in deviations
_MENDED_FRAMES = 24


def draft_frames(period: int) -> int:
    """How long a draft must be for `best_cycle` to have a choice."""
    return (
        round(period * (1 + _MAX_RETIMING)) + min(period // 4, _MAX_SKIPPED_FRAMES) + OVERLAP_FRAMES
    )


def _descriptors(sampler: Sampler, features: Array) -> Array:
    posed = ~sampler.layout.channels("contacts", "translation")
    poses = features[:, posed] / sampler.model.deviation[posed]
    return np.concatenate([poses, 2 * np.gradient(poses, axis=0)], axis=1) / np.sqrt(poses.shape[1])


def best_cycle(sampler: Sampler, draft: Array, period: int) -> Array:
    """The stretch of about `period` frames whose end is most like its start, with its overlap."""
    descriptors = _descriptors(sampler, draft)
    starts = descriptors[: min(period // 4, _MAX_SKIPPED_FRAMES) + 1]
    ends = descriptors[: len(draft) - OVERLAP_FRAMES + 1]
    squares = (
        np.square(starts).sum(axis=1)[:, None] + np.square(ends).sum(axis=1) - 2 * starts @ ends.T
    )
    retiming = abs((np.arange(len(ends)) - np.arange(len(starts))[:, None]) / period - 1)
    costs = np.where(retiming <= _MAX_RETIMING, squares + 0.1 * retiming, np.inf)
    start, end = np.unravel_index(costs.argmin(), costs.shape)
    return sampler.layout.crop(draft[start : end + OVERLAP_FRAMES])


def mend_seam(sampler: Sampler, cycle: Array, seed: int) -> Array:
    """If the overlap is unlike the start, generate a way from the end back to the start."""
    period = len(cycle) - OVERLAP_FRAMES
    descriptors = _descriptors(sampler, cycle)
    # No cut can do much better.
    one_frame = np.linalg.norm(np.diff(descriptors, axis=0), axis=1).mean()
    if np.linalg.norm(descriptors[0] - descriptors[period]) < _GOOD_MISMATCH + one_frame:
        return cycle
    gap = min(_MENDED_FRAMES, period // 2)
    first, moving = (
        max(period - gap - 2 * OVERLAP_FRAMES, 0),
        sampler.layout.channels("translation"),
    )
    values = cycle[first:].copy()
    values[-OVERLAP_FRAMES:] = np.where(moving, values[-OVERLAP_FRAMES:], cycle[:OVERLAP_FRAMES])
    mask = np.ones(values.shape, bool)
    mask[period - gap - first : period - first] = False
    give_path(sampler.layout, values, mask, slice(None))  # or a run would slow down at its seam
    return np.concatenate(
        [cycle[:first], fill(sampler, [Segment(None, len(values), seed)], Known(values, mask))]
    )
