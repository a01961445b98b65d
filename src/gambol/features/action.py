"""The layout of HumanAct12 and UESTC: SMPL rotations and the root's translation."""

import numpy as np

from gambol.arrays import Array, Tensor, namespace
from gambol.features.layout import Layout
from gambol.formats import smpl
from gambol.formats.joint_arrays import SMPL_NAMES, SMPL_PARENTS, TO_OUR_ORDER
from gambol.motion.body import BODY, JOINT
from gambol.motion.clip import Clip
from gambol.motion.heading import at_origin
from gambol.motion.retarget import grounded
from gambol.motion.rotations import from_6d, inverse, to_6d

_JOINTS = tuple(range(len(SMPL_PARENTS)))
# Both datasets are in camera axes, with Y down.
_UPSIDE_DOWN = np.diag(np.array([1, -1, -1], np.float32))


class ActionLayout(Layout):
    name = "action"
    fps = 20.0
    parents = SMPL_PARENTS
    joint_names = (*SMPL_NAMES, "LeftPalm", "RightPalm")
    foot_joints = (7, 10, 8, 11)
    blocks = {  # noqa: RUF012
        "rotations": (6, _JOINTS),  # local; the matrix's first two rows
        "translation": (6, (0,)),  # from the first frame, then three zeros
    }

    @staticmethod
    def pack(rotations: Array, translations: Array) -> Array:
        """From (T, 24, 3, 3) local rotations and (T, 3) root positions."""
        rows = to_6d(inverse(rotations)).reshape(len(rotations), -1)
        return np.concatenate(
            [rows, translations - translations[0], 0 * translations], axis=1, dtype=np.float32
        )

    def unpack(self, features: Tensor) -> tuple[Tensor, Tensor]:
        rows = namespace(features).reshape(
            features[..., self.slices["rotations"]], (*features.shape[:-1], -1, 6)
        )
        return inverse(from_6d(rows)), features[..., self.slices["translation"]][..., :3]

    def encode(self, clip: Clip) -> Array:
        return self.pack(*smpl.smpl_rotations(at_origin(clip).turned(_UPSIDE_DOWN)))

    def decode(self, features: Array, fps: float) -> Clip:
        clip = smpl.clip_from_rotations(*self.unpack(features), self.fps)
        if (clip.positions[:, JOINT["Neck"], 1] - clip.positions[:, 0, 1]).mean() < 0:
            clip = clip.turned(_UPSIDE_DOWN)
        return grounded(at_origin(clip).resampled(fps))[0]

    def joint_positions(self, features: Tensor) -> Tensor:
        """On our skeleton, in SMPL's order, so that training needs no SMPL."""
        xp, (rotations, translations) = namespace(features), self.unpack(features)
        offsets = xp.asarray(BODY.offsets, device=features.device)
        posed = (
            BODY.place_joints(BODY.to_world(rotations[..., TO_OUR_ORDER, :, :]), offsets)
            - offsets[0]
        )
        return posed[..., [JOINT[name] for name in SMPL_NAMES], :] + translations[..., None, :]

    def crop(self, features: Array) -> Array:
        shifted = features.copy()
        shifted[:, self.slices["translation"]] -= features[0, self.slices["translation"]]
        return shifted

    def pool_deviation(self, mean: Array, deviation: Array) -> tuple[Array, Array]:
        """Action models see their samples unnormalised."""
        return np.zeros_like(mean), np.ones_like(deviation)


ACTION = ActionLayout()
