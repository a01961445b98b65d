"""Per-frame measurements of a take on our skeleton, which the event rules read."""

import numpy as np

from gambol.arrays import Array
from gambol.motion.body import JOINT, pair
from gambol.motion.clip import Clip
from gambol.motion.contacts import sole_points
from gambol.motion.heading import headings, turn_xz
from gambol.motion.humanoid import OURS
from gambol.motion.rotations import FLAT, about_axis, length, rotate, unit
from gambol.motion.signals import smooth


def distance(a: Array, b: Array) -> Array:
    metres: Array = length(a - b)[..., 0]
    return metres


class Measures:
    """Metres, seconds and degrees. Joint pairs are (T, 2, 3), left first, in the heading's frame
    over the floor under the hips."""

    def __init__(self, clip: Clip) -> None:
        self.fps, self.frames = clip.fps, len(clip)
        heading = headings(clip.world_rotations[:, 0], clip.fps)
        self.heading_rad, self.floor_xz = heading, clip.positions[:, 0, ::2]
        body = clip.positions - clip.positions[:, :1] * FLAT
        body = rotate(about_axis(1, -heading)[:, None], body)
        self.hip_height, self.head = body[:, 0, 1], body[:, JOINT["Head"]]
        self.shoulders, self.hands = body[:, pair("Arm")], body[:, pair("Hand")]
        self.thighs, self.knees = body[:, pair("UpLeg")], body[:, pair("Leg")]
        self.ankles = body[:, pair("Foot")]
        self.trunk = unit(body[:, JOINT["Neck"]] - body[:, 0])
        self.upright = self.trunk[:, 1]
        self.sole_heights = sole_points(clip, OURS)[..., 1].min(axis=-1)
        self.leg_reach = distance(self.ankles, self.thighs)
        self.arm_reach = distance(self.hands, self.shoulders)
        self.hand_speed = length(self.rate(self.hands))[..., 0]
        self.foot_speed = length(self.rate(clip.positions[:, pair("Foot")]))[..., 0]
        self.velocity = smooth(turn_xz(self.rate(self.floor_xz), -heading), 0.25 * clip.fps)
        self.speed = np.hypot(*self.velocity.T)
        self.heading = np.degrees(heading)
        self.turn_rate = smooth(self.rate(self.heading), 0.3 * clip.fps)

    def rate(self, track: Array) -> Array:
        per_second: Array = np.gradient(track, axis=0) * self.fps
        return per_second

    def usually(self, flags: Array, seconds: float = 0.25) -> Array:
        """Whether the flags mostly hold around each frame."""
        mostly: Array = smooth(flags.astype(np.float32), seconds * self.fps) > 0.5
        return mostly

    def shift(self, start: int, stop: int) -> Array:
        """Travel (left, forward) over the frames, as seen from the first."""
        return turn_xz(self.floor_xz[stop - 1] - self.floor_xz[start], -self.heading_rad[start])
