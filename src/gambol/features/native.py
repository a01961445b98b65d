"""Our own features. They hold true rotations, so a clip is decoded without any fitting."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gambol.arrays import Array, Tensor, namespace
from gambol.features.layout import Layout
from gambol.motion.body import BODY, JOINT, opposite, pair
from gambol.motion.clip import Clip
from gambol.motion.heading import floor_path, headings, to_world, turn_xz
from gambol.motion.rotations import FLAT, about_axis, from_6d, rotate, to_6d
from gambol.motion.signals import accumulate, ease, interpolate

_FEET = (JOINT["LeftFoot"], JOINT["LeftToeBase"], JOINT["RightFoot"], JOINT["RightToeBase"])
# Most takes have no toe joint, so toes follow the foot, and the clean-up rolls them.
_ROTATED = tuple(joint for joint in range(len(BODY)) if joint not in pair("ToeBase"))
_ROTATION_OF = [_ROTATED.index(j if j in _ROTATED else j - 1) for j in range(len(BODY))]
_PLACED = tuple(sorted([JOINT["Head"], *pair("ForeArm"), *pair("Hand"), *pair("Leg"), *_FEET]))
_MIRROR_SIGNS = {
    "turn": [-1],
    "travel": [-1, 1],
    "rotations": [1, -1, -1, -1, 1, 1],
    "positions": [-1, 1, 1],
}
_JOIN_FRAMES = 6


class NativeLayout(Layout):
    """Everything is in the frame of the heading. Rotations are not relative to the parent, so
    that errors do not add up along a limb."""

    name = "gambol"
    fps = 20.0
    parents = BODY.parents
    joint_names = BODY.names
    foot_joints = _FEET
    blocks = {  # noqa: RUF012
        "turn": (1, (0,)),  # radians to the next frame
        "travel": (2, (0,)),  # metres along x and z to the next frame
        "height": (1, (0,)),
        "rotations": (6, _ROTATED),
        "positions": (3, _PLACED),  # from the floor under the root; they only sharpen the loss
        "contacts": (1, _FEET),
    }

    def encode(self, clip: Clip) -> Array:
        assert clip.contacts is not None
        heading, root = headings(clip.world_rotations[:, 0], clip.fps), clip.positions[:, 0]
        unturn = about_axis(1, -heading)[:, None]
        blocks = [
            *self.root_steps(heading, root[:, ::2]),
            root[:, 1],
            to_6d(unturn @ clip.world_rotations[:, _ROTATED]),
            rotate(unturn, clip.positions[:, _PLACED] - root[:, None] * FLAT),
            clip.contacts,
        ]
        return np.concatenate(
            [block.reshape(len(clip), -1) for block in blocks], 1, dtype=np.float32
        )

    @staticmethod
    def root_steps(heading: Array, floor_xz: Array) -> tuple[Array, Array]:
        """The turn and travel blocks for a path; the last frame repeats the step before."""
        step = np.minimum(np.arange(len(heading)), len(heading) - 2)
        return heading[step + 1] - heading[step], turn_xz(
            floor_xz[step + 1] - floor_xz[step], -heading[step]
        )

    def root_path(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Heading (..., T) and floor position (..., T, 2): the inverse of `root_steps`."""
        heading = accumulate(features[..., 0], axis=-1)
        return heading, floor_path(features[..., self.slices["travel"]], heading)

    def decode(self, features: Array, fps: float) -> Clip:
        heading, floor_xz = self.root_path(features)
        blocks = (features[:, self.slices[name]] for name in ("contacts", "rotations"))
        track = np.column_stack([heading, floor_xz[:, 0], features[:, 3], floor_xz[:, 1], *blocks])
        if fps != self.fps:
            count = max(1, round(len(features) * fps / self.fps))
            track = interpolate(track, np.arange(count) * (self.fps / fps))
        columns = track[:, 8:].reshape(len(track), -1, 3) @ about_axis(1, -track[:, 0])
        world = from_6d(columns.reshape(len(track), -1, 6))[:, _ROTATION_OF]
        clip = Clip.from_world(BODY, fps, world, track[:, 1:4])
        return replace(clip, contacts=track[:, 4:8].reshape(-1, 2, 2) > 0.5)

    def posed(self, features: Tensor) -> Tensor:
        """(..., T, J, 3) joints as the rotations place them, from the floor under the root."""
        xp = namespace(features)
        columns = xp.reshape(features[..., self.slices["rotations"]], (*features.shape[:-1], -1, 6))
        offsets = xp.asarray(BODY.offsets, device=features.device)
        posed = BODY.place_joints(from_6d(columns)[..., _ROTATION_OF, :, :], offsets) - offsets[0]
        return posed + features[..., None, self.slices["height"]] * xp.asarray(
            1 - FLAT, device=features.device
        )

    def joint_positions(self, features: Tensor) -> Tensor:
        return to_world(self.posed(features), *self.root_path(features))

    def pair(self, features: Tensor, part: str) -> Tensor:
        """(..., T, 2, 3) positions of the left and right joint."""
        placed = features[..., self.slices["positions"]].reshape(*features.shape[:-1], -1, 3)
        return placed[..., [_PLACED.index(joint) for joint in pair(part)], :]

    def as_decoded(self, features: Tensor) -> Tensor:
        """With the positions that the rotations give, which are those that a clip will have."""
        block, placed = self.slices["positions"], self.posed(features)[..., _PLACED, :]
        parts = features[..., : block.start], placed.reshape(*features.shape[:-1], -1)
        return namespace(features).concat([*parts, features[..., block.stop :]], axis=-1)

    @cached_property
    def _mirror_map(self) -> tuple[Array, Array]:
        sources, signs = list[int](), list[int]()
        for name, (size, joints) in self.blocks.items():
            for joint in joints:
                start = self.slices[name].start + size * joints.index(
                    JOINT[opposite(BODY.names[joint])]
                )
                sources += range(start, start + size)
                signs += _MIRROR_SIGNS.get(name, [1])
        return np.array(sources), np.array(signs, np.float32)

    def mirror(self, features: Array) -> Array:
        sources, signs = self._mirror_map
        mirrored: Array = features[..., sources] * signs
        return mirrored

    def pool_deviation(self, mean: Array, deviation: Array) -> tuple[Array, Array]:
        """Training mirrors every take, so the statistics are those of both."""
        symmetric = (mean + self.mirror(mean)) / 2
        return super().pool_deviation(symmetric, np.hypot(deviation, mean - symmetric))

    def retime(self, features: Array, frames: int) -> Array:
        """The same motion played over another number of frames."""
        rate = (len(features) - 1) / (frames - 1)
        retimed = interpolate(features, np.arange(frames) * rate)
        retimed[:, :3] *= rate
        retimed[:, self.slices["contacts"]] = retimed[:, self.slices["contacts"]] > 0.5
        return retimed

    def join(self, pieces: list[Array]) -> Array:
        """Play pieces in turn, spreading each jump in pose over the frames around it."""
        joined = np.concatenate(pieces)
        smooth_channels = slice(0, self.slices["contacts"].start)
        for seam in np.cumsum([len(piece) for piece in pieces[:-1]]):
            a, b, c, d = joined[seam - 2 : seam + 2, smooth_channels]
            jump = (c - b) - (b - a + d - c) / 2
            frames = np.arange(max(seam - _JOIN_FRAMES, 0), min(seam + _JOIN_FRAMES, len(joined)))
            share = ease((frames - seam + 0.5) / (2 * _JOIN_FRAMES) + 0.5) - (frames >= seam)
            joined[frames, smooth_channels] += share[:, None] * jump
        return joined


NATIVE = NativeLayout()
