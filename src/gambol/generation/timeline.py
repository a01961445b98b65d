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


def fill(sampler: Sampler, segments: Sequence[Segment], known: Known | None = None) -> Array:
    """(T, D) features in which each segment follows its condition, and runs on from the last."""
    layout, longest = sampler.layout, sampler.method.max_frames
    lead = min(_LEAD_FRAMES, longest // 4)
    shape = (sum(segment.frames for segment in segments), layout.width)
    features = np.zeros(shape, np.float32) if known is None else known.values.copy()
    start = 0
    for index, (condition, frames, seed) in enumerate(segments):
        rng = np.random.default_rng([seed, index])
        windows = 1 if frames + min(start, lead) <= longest else -(-frames // (longest - lead))
        for first, stop in pairwise(
            start + frames * step // windows for step in range(windows + 1)
        ):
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
