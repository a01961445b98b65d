"""Fills a timeline of any length, one window after another."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gambol.arrays import Array
from gambol.generation.sampler import Known, Sampler
from gambol.motion.blending import spread
from gambol.text import Encoded

_LEAD_FRAMES = 16  # of the window before, given to the next as known
_SEAM_FADE_S = 0.4


class Segment(NamedTuple):
    condition: Encoded | None
    frames: int
    seed: int


def _lead_frames(sampler: Sampler) -> int:
    return min(_LEAD_FRAMES, sampler.method.max_frames // 4)


def window_edges(sampler: Sampler, start: int, frames: int) -> list[int]:
    """Where the windows of a segment begin, and where its last one ends."""
    longest, lead = sampler.method.max_frames, _lead_frames(sampler)
    windows = 1 if frames + min(start, lead) <= longest else -(-frames // (longest - lead))
    return [start + frames * step // windows for step in range(windows + 1)]


def fill(sampler: Sampler, segments: Sequence[Segment], known: Known | None = None) -> Array:
    """(T, D) features in which each segment follows its condition, and runs on from the last."""
    layout, lead = sampler.layout, _lead_frames(sampler)
    shape = (sum(segment.frames for segment in segments), layout.width)
    features = np.zeros(shape, np.float32) if known is None else known.values.copy()
    start = 0
    for index, (condition, frames, seed) in enumerate(segments):
        rng = np.random.default_rng([seed, index])
        for first, stop in pairwise(window_edges(sampler, start, frames)):
            if known is None and not first:
                features[:stop] = sampler.sample(condition, stop, rng)
                continue
            window = slice(max(first - lead, 0), stop)
            values = layout.crop(features[window])
            mask = np.zeros(values.shape, bool) if known is None else known.mask[window].copy()
            mask[: first - window.start] = True
            sampled = sampler.sample(condition, len(values), rng, Known(values, mask))
            sampled += spread(
                values - sampled, np.asarray(mask.all(axis=1)), layout.fps, _SEAM_FADE_S
            )
            features[first:stop] = (sampled + (features[window.start] - values[0]))[
                first - window.start :
            ]
        start += frames
    return features
