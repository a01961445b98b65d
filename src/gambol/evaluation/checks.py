"""Geometric tests of what a motion does, on (T, 22, 3) world positions in metres at 20 fps.

They share no code with the rules that caption training data, so that the two cannot agree by that.
"""

from collections.abc import Callable

import numpy as np

from gambol.arrays import Array
from gambol.evaluation.physics import FPS
from gambol.motion.body import JOINT, pair
from gambol.motion.signals import runs, smooth

LEFT, RIGHT = 0, 1


class Motion:
    def __init__(self, positions: Array) -> None:
        self.positions = positions
        self.hips, self.head = positions[:, 0], positions[:, JOINT["Head"]]
        self.hands, self.shoulders, self.knees, self.ankles, self.toes = (
            positions[:, pair(part)] for part in ("Hand", "Arm", "Leg", "Foot", "ToeBase")
        )
        across = -np.diff(positions[:, pair("UpLeg")] + 0.5 * self.shoulders, axis=1)[:, 0]
        yaw = smooth(np.unwrap(np.arctan2(-across[:, 2], across[:, 0])), 3)
        self.yaw = np.degrees(yaw - yaw[0])
        self.left_axis = np.stack([np.cos(yaw), 0 * yaw, -np.sin(yaw)], axis=-1)
        self.front_axis = np.stack([np.sin(yaw), 0 * yaw, np.cos(yaw)], axis=-1)
        self.steps = np.gradient(smooth(self.hips, 2), axis=0)
        self.forward, self.leftward = (
            float((self.steps * axis).sum()) for axis in (self.front_axis, self.left_axis)
        )
        self.speed = np.hypot(*smooth(self.steps[:, ::2], 5).T) * FPS
        spine = positions[:, JOINT["Neck"]] - self.hips
        self.lean = np.degrees(
            np.arccos(np.clip(spine[:, 1] / np.linalg.norm(spine, axis=-1), -1, 1))
        )
        self.foot_heights = np.minimum(self.toes[..., 1], self.ankles[..., 1] - 0.05)

    def along(self, points: Array, axis: Array) -> Array:
        """How far (T, 2, 3) points are from the hips along a body axis."""
        distances: Array = ((points - self.hips[:, None]) * axis[:, None]).sum(axis=-1)
        return distances

    @property
    def pace(self) -> float:
        return float(np.quantile(self.speed, 0.75))

    @property
    def turned(self) -> float:
        return float(self.yaw[-1])

    def jumps(self) -> list[tuple[int, int]]:
        """Flights that lift the hips above standing height with the feet side by side."""
        stride = abs(np.diff(self.along(self.ankles, self.front_axis)))[:, 0]
        return [
            (start, stop)
            for start, stop in runs(self.foot_heights.min(axis=1) > 0.08)
            if 2 <= stop - start <= 1.2 * FPS
            and self.hips[start:stop, 1].max() > 1.03
            and stride[start:stop].min() < 0.4
        ]


def _held(flags: Array, seconds: float) -> bool:
    return any(stop - start >= seconds * FPS for start, stop in runs(flags))


def _swings(values: Array, size: float) -> int:
    """How many times the values move by `size` in alternating directions."""
    count, direction, low, high = 0, 0, values[0], values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
        moved = (
            1
            if value - low > size and direction <= 0
            else -1
            if high - value > size and direction >= 0
            else 0
        )
        if moved:
            count, direction, low, high = count + 1, moved, value, value
    return count


def _walks(m: Motion) -> bool:
    return bool(
        m.forward > 1
        and m.forward > 2 * abs(m.leftward)
        and m.pace < 1.95
        and np.median(m.hips[:, 1]) > 0.8
        and not m.jumps()
    )


def _seated(m: Motion) -> Array:
    feet_ahead = m.along(m.ankles, m.front_axis).mean(axis=1) > 0.18
    seated: Array = (m.hips[:, 1] < 0.75) & feet_ahead & (m.lean < 55) & (m.speed < 0.3)
    return seated


def _stands_up(m: Motion) -> bool:
    return bool(
        m.hips[: len(m.hips) // 2, 1].min() < 0.72
        and m.hips[-5:, 1].min() > 0.84
        and m.hips[:5, 1].max() < 0.8
    )


def _jumps_forward(m: Motion) -> bool:
    ahead = (m.steps * m.front_axis).sum(axis=-1)
    return any(ahead[max(start - 3, 0) : stop + 3].sum() > 0.3 for start, stop in m.jumps())


def _hops(m: Motion) -> bool:
    tucked = m.foot_heights.max(axis=1) > 0.13
    return _held(tucked, 1) and _swings(m.hips[tucked, 1], 0.07) >= 4 and m.pace < 1.5


def _raises(side: int) -> Callable[[Motion], bool]:
    def check(m: Motion) -> bool:
        above = m.hands[..., 1] - m.head[:, 1:2]
        return _held((above[:, side] > 0) & (above[:, 1 - side] < -0.25) & (m.lean < 35), 0.2)

    return check


def _waves(m: Motion) -> bool:
    sideways, up = m.along(m.hands, m.left_axis), m.hands[..., 1] > m.shoulders[..., 1] - 0.1
    return any(
        stop - start > 10 and _swings(sideways[start:stop, side], 0.05) >= 3
        for side in (LEFT, RIGHT)
        for start, stop in runs(up[:, side])
    )


def _punches(m: Motion) -> bool:
    arms = m.hands - m.shoulders
    extension = np.linalg.norm(arms, axis=-1)
    out = (extension > 0.4) & (abs(arms[..., 1]) < 0.22) & (m.along(m.hands, m.front_axis) > 0.3)
    return bool((out[4:] & (extension[4:] - extension[:-4] > 0.13)).any())


def _kicks(side: int) -> Callable[[Motion], bool]:
    def check(m: Motion) -> bool:
        speed = np.linalg.norm(np.gradient(m.ankles[:, side], axis=0), axis=-1) * FPS
        out = np.linalg.norm(m.ankles[:, side, ::2] - m.hips[:, ::2], axis=-1) > 0.4
        ahead = m.along(m.ankles, m.front_axis)[:, side] > -0.1
        lifted = (
            (m.ankles[:, side, 1] > 0.4)
            & out
            & ahead
            & (m.foot_heights[:, 1 - side] < 0.12)
            & (m.hips[:, 1] > 0.7)
        )
        return bool(
            lifted.any()
            and speed.max() > 2.5
            and m.ankles[:, side, 1].max() > m.ankles[:, 1 - side, 1].max()
        )

    return check


def _jacks(m: Motion) -> bool:
    stance = abs(np.diff(m.along(m.ankles, m.left_axis)))[:, 0]
    return (
        _swings(stance, 0.2) >= 3
        and _swings(m.hands[..., 1].min(axis=1), 0.45) >= 3
        and m.pace < 0.6
    )


def _crouches(m: Motion) -> bool:
    feet_under = m.along(m.ankles, m.front_axis).mean(axis=1) < 0.3
    low = (m.hips[:, 1] < 0.66) & (m.hips[:, 1] > 0.25)
    return bool((low & feet_under & (m.lean < 70)).sum() >= 4)


def _crawls(m: Motion) -> bool:
    down = (m.lean > 55) & (m.hands[..., 1].min(axis=1) < 0.2) & (m.hips[:, 1] < 0.7)
    return bool(m.speed[down].sum() / FPS > 0.4)


def _holds_arms_out(m: Motion) -> bool:
    wide = np.ptp(m.along(m.hands, m.left_axis), axis=1) > 1.1
    return _held(wide & (abs(m.hands - m.shoulders)[..., 1].max(axis=1) < 0.25), 0.4)


def _balances(m: Motion) -> bool:
    one_up = (m.foot_heights.max(axis=1) > 0.12) & (m.foot_heights.min(axis=1) < 0.06)
    return _held(one_up & (m.speed < 0.3) & (m.hips[:, 1] > 0.75), 1)


CHECKS: dict[str, Callable[[Motion], bool | np.bool_]] = {
    "walk forward": _walks,
    "walk backward": lambda m: m.forward < -0.7 and -m.forward > abs(m.leftward),
    "step left": lambda m: m.leftward > max(0.45, abs(m.forward)),
    "step right": lambda m: -m.leftward > max(0.45, abs(m.forward)),
    "walk slowly": lambda m: m.forward > 0.6 and m.pace < 0.9 and np.median(m.hips[:, 1]) > 0.8,
    "walk quickly": lambda m: m.forward > 1.5 and 1.2 < m.pace < 2.3,
    "run": lambda m: m.forward > 1.5 and m.pace > 1.9,
    "turn left": lambda m: 45 < m.turned < 150,
    "turn right": lambda m: 45 < -m.turned < 150,
    "turn around": lambda m: 135 < abs(m.yaw).max() < 240,
    "spin": lambda m: np.ptp(m.yaw) > 270 and np.ptp(m.hips[:, ::2], axis=0).max() < 1.5,
    "circle clockwise": lambda m: m.turned < -200 and m.forward > 2,
    "circle counterclockwise": lambda m: m.turned > 200 and m.forward > 2,
    "stand still": lambda m: np.ptp(m.positions, axis=0).max() < 0.3 and m.hips[:, 1].min() > 0.85,
    "jump": lambda m: bool(m.jumps()),
    "jump forward": _jumps_forward,
    "hop on one leg": _hops,
    "jumping jacks": _jacks,
    "run on the spot": lambda m: (
        m.pace < 0.45 and _swings(np.diff(m.ankles[..., 1])[:, 0], 0.15) >= 5
    ),
    "sit down": lambda m: (
        _held(_seated(m), 0.4) and m.hips[: _seated(m).argmax() + 1, 1].max() > 0.82
    ),
    "stand up": _stands_up,
    "crouch": _crouches,
    "kneel": lambda m: _held(
        (m.knees[..., 1].min(axis=1) < 0.16) & (m.lean < 55) & (m.hips[:, 1] > 0.25), 0.3
    ),
    "lie down": lambda m: _held((m.hips[:, 1] < 0.3) & (m.head[:, 1] < 0.45), 0.4),
    "crawl": _crawls,
    "bend over": lambda m: _held((m.lean > 45) & (m.hips[:, 1] > 0.7), 0.2),
    "pick up": lambda m: (
        m.hands[..., 1].min() < 0.45 and m.head[:, 1].max() > 1.3 and m.hips[:, 1].min() > 0.28
    ),
    "raise left hand": _raises(LEFT),
    "raise right hand": _raises(RIGHT),
    "raise both hands": lambda m: _held(
        (m.hands[..., 1].min(axis=1) > m.head[:, 1]) & (m.lean < 35), 0.2
    ),
    "arms out": _holds_arms_out,
    "wave": _waves,
    "punch": _punches,
    "kick left": _kicks(LEFT),
    "kick right": _kicks(RIGHT),
    "balance on one leg": _balances,
}

AMOUNTS: dict[str, Callable[[Motion], bool | np.bool_]] = {
    "quarter turn left": lambda m: 60 <= m.turned <= 120,
    "quarter turn right": lambda m: 60 <= -m.turned <= 120,
    "half turn": lambda m: 150 <= abs(m.turned) <= 210,
    "one jump": lambda m: len(m.jumps()) == 1,
    "two jumps": lambda m: len(m.jumps()) == 2,
    "three jumps": lambda m: len(m.jumps()) == 3,
}


def does(behaviour: str, positions: Array) -> bool:
    return bool((CHECKS | AMOUNTS)[behaviour](Motion(positions)))


def does_in_order(first: str, second: str, positions: Array) -> bool:
    """Whether the motion can be cut into a part that does the first and one that does the
    second."""
    cuts = range(FPS // 2, len(positions) - FPS // 2, FPS // 4)
    return any(does(first, positions[:cut]) and does(second, positions[cut:]) for cut in cuts)
