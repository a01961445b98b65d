"""The HumanML3D and KIT layouts, as official MDM models use them."""

from dataclasses import replace

import numpy as np

from gambol.arrays import Array, Tensor
from gambol.features.layout import Layout
from gambol.formats import humanml3d
from gambol.formats.joint_arrays import clip_from_positions, joint_positions
from gambol.motion.clip import Clip


class BenchmarkLayout(Layout):
    def __init__(self, benchmark: humanml3d.Benchmark) -> None:
        self._benchmark = benchmark
        self.name, self.fps, self.blocks = benchmark.name, benchmark.fps, benchmark.blocks
        self.parents, self.joint_names = benchmark.parents, benchmark.names
        self.foot_joints = benchmark.contact_joints

    def encode(self, clip: Clip) -> Array:
        """T frames give T - 1 rows, as in the published extraction."""
        positions = joint_positions(clip, self.joint_names) / self._benchmark.metres_per_unit
        return humanml3d.encode(positions, self._benchmark)

    def decode(self, features: Array, fps: float) -> Clip:
        clip = clip_from_positions(humanml3d.decode(features, self._benchmark), self.fps)
        contacts = np.reshape(features[:, self.slices["contacts"]] > 0.5, (-1, 2, 2))
        return replace(clip, contacts=contacts).resampled(fps)

    def joint_positions(self, features: Tensor) -> Tensor:
        return humanml3d.decode(features, self._benchmark) * self._benchmark.metres_per_unit
