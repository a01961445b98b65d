"""The outline of a motion: running totals that a model draws along with the features.

How far a body turns, or how often it jumps, is a sum over all frames, which a denoiser hardly
controls. As a running total it is simply the value at the end. The totals are scaled to stand out
of the noise before poses do, so the prompt decides them and the poses follow.
"""

from functools import reduce

from gambol.arrays import Tensor, namespace
from gambol.features.native import NATIVE
from gambol.method import Method
from gambol.motion.signals import accumulate, ramp

_TOTALS = 5
_SCALE = 9.0
_LINEAR_UP_TO = 3.0  # radians or events; larger totals are compressed


def _tally(*conditions: Tensor) -> Tensor:
    """How often (..., T, limbs) conditions have come true together; a half-done move is a half."""
    xp = namespace(conditions[0])
    active = reduce(xp.minimum, conditions)
    rises = xp.diff(active, axis=-2, prepend=active[..., :1, :]).clip(0)
    return xp.cumulative_sum(xp.sum(rises, axis=-1), axis=-1)


def outline(features: Tensor) -> Tensor:
    """(..., T, 5): the heading, and the jumps, squats, kicks and punches so far."""
    xp, hips_m = namespace(features), features[..., NATIVE.slices["height"]]
    ankles, toes, hands = (NATIVE.pair(features, part) for part in ("Foot", "ToeBase", "Hand"))
    lower_toe_m = xp.min(toes[..., 1], axis=-1, keepdims=True)
    totals = [
        accumulate(features[..., 0], axis=-1),
        _tally(ramp(lower_toe_m, 0.04, 0.075), ramp(hips_m, 0.99, 1.05)),
        _tally(ramp(hips_m, 0.82, 0.68)),
        _tally(ramp(ankles[..., 1], 0.25, 0.4), ramp(ankles[..., 2], 0, 0.15)),
        _tally(ramp(hands[..., 1], 1.0, 1.15), ramp(hands[..., 2], 0.45, 0.58)),
    ]
    return _SCALE * xp.asinh(xp.stack(totals, axis=-1) / _LINEAR_UP_TO)


def outline_width(method: Method) -> int:
    """How many channels a model's samples have after its features."""
    return _TOTALS * (method.outline and method.takes_masks and method.features == NATIVE.name)


def unguided_channels(method: Method) -> slice | None:
    """The heading, since guidance would make a half turn of a quarter turn."""
    return slice(NATIVE.width, NATIVE.width + 1) if outline_width(method) else None
