"""The outline of a motion: running totals that a model draws along with the features.

How far a body turns, or how often it jumps, is a sum over all frames, which a denoiser hardly
controls. As a running total it is simply the value at the end. The totals are scaled to stand out
of the noise before poses do, so the prompt decides them and the poses follow.
"""

import numpy as np

from gambol.arrays import Array
from gambol.features.native import NATIVE
from gambol.method import Method
from gambol.motion.signals import accumulate

_TOTALS = 5
_SCALE = 9.0
_LINEAR_UP_TO = 3.0  # radians or events; larger totals are compressed


def _pair(features: Array, part: str) -> Array:
    """(..., T, 2, 3) positions of the left and right joint."""
    channels = NATIVE.channels("positions", joints=(f"Left{part}", f"Right{part}"))
    return features[..., channels].reshape(*features.shape[:-1], 2, 3)


def _ramp(values: Array, off: float, on: float) -> Array:
    ramp: Array = np.clip((values - off) / (on - off), 0, 1)
    return ramp


def _tally(*conditions: Array) -> Array:
    """How often (..., T, limbs) conditions have come true together; a half-done move is a half."""
    active = np.minimum.reduce(conditions)
    rises = np.diff(active, axis=-2, prepend=active[..., :1, :]).clip(0)
    tally: Array = rises.sum(axis=-1).cumsum(axis=-1)
    return tally


def outline(features: Array) -> Array:
    """(..., T, 5): the heading, and the jumps, squats, kicks and punches so far."""
    hips_m = features[..., NATIVE.slices["height"]]
    ankles, toes, hands = (_pair(features, part) for part in ("Foot", "ToeBase", "Hand"))
    lower_toe_m = toes[..., 1].min(axis=-1, keepdims=True)
    totals = [
        accumulate(features[..., 0], axis=-1),
        _tally(_ramp(lower_toe_m, 0.04, 0.075), _ramp(hips_m, 0.99, 1.05)),
        _tally(_ramp(hips_m, 0.82, 0.68)),
        _tally(_ramp(ankles[..., 1], 0.25, 0.4), _ramp(ankles[..., 2], 0, 0.15)),
        _tally(_ramp(hands[..., 1], 1.0, 1.15), _ramp(hands[..., 2], 0.38, 0.5)),
    ]
    scaled: Array = _SCALE * np.arcsinh(np.stack(totals, axis=-1) / _LINEAR_UP_TO)
    return scaled


def outline_width(method: Method) -> int:
    """How many channels a model's samples have after its features."""
    return _TOTALS * (method.outline and method.takes_masks and method.features == NATIVE.name)


def unguided_channels(method: Method) -> slice | None:
    """The heading, since guidance would make a half turn of a quarter turn."""
    return slice(NATIVE.width, NATIVE.width + 1) if outline_width(method) else None
