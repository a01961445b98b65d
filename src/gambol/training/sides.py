"""The side that a motion takes when its caption names none.

Taught both ways, "turns around" averages to no turn and "punches" to two half punches, and
few-step samples land in between.
"""

import numpy as np

from gambol.arrays import Array
from gambol.features import NATIVE

_LARGE_TURN_RAD = np.radians(135)
_ONE_SIDED_RATIO = 1.7  # a walk's or a jump's sides stay within about 1.4 of each other


def takes_usual_side(features: Array) -> bool | None:
    """Large turns go left, and the right hand or foot acts. None if the motion has no side."""
    turn_rad = features[:, NATIVE.slices["turn"]].sum()
    if abs(turn_rad) > _LARGE_TURN_RAD:
        return bool(turn_rad > 0)
    steps = np.diff([NATIVE.pair(features, part) for part in ("Hand", "Foot")], axis=1)
    # Fourth powers, so that one quick strike outweighs a long sway.
    left, right = np.sqrt((np.square(steps).sum(axis=-1) ** 2).sum(axis=1)).sum(axis=0)
    return bool(right > left) if max(left, right) > _ONE_SIDED_RATIO * min(left, right) else None
