"""The published action evaluators: HumanAct12's GRU, and the ST-GCNs of UESTC and MoDi."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.evaluation.evaluators import Evaluator, in_batches
from gambol.features import ACTION
from gambol.formats.joint_arrays import SMPL_PARENTS
from gambol.formats.pickles import read_npz
from gambol.motion.skeleton import Skeleton

_MODI_JOINTS = [15, 12, 16, 18, 20, 17, 19, 21, 0, 1, 4, 7, 2, 5, 8]


def smpl_skeleton(path: Path | None) -> Skeleton:
    if path is None or path.suffix != ".npz":
        raise GambolError(
            "this evaluator needs the neutral SMPL model's joints "
            "(smpl.is.tue.mpg.de): give --smpl "
            "an .npz with its J_regressor and v_template"
        )
    arrays = read_npz(path.read_bytes(), ("J_regressor", "v_template"))
    if len(arrays) < 2 or len(arrays["J_regressor"]) != len(SMPL_PARENTS):
        raise GambolError(f"{path} needs SMPL's J_regressor (24 rows) and v_template")
    rest = (arrays["J_regressor"] @ arrays["v_template"]).astype(np.float32)
    return Skeleton(ACTION.joint_names, SMPL_PARENTS, rest - rest[[0, *SMPL_PARENTS[1:]]])


def smpl_positions(skeleton: Skeleton, features: Array) -> Array:
    """(T, 24, 3) with the first frame's pelvis at the origin."""
    rotations, travel = ACTION.unpack(features)
    positions: Array = (
        skeleton.place_joints(skeleton.to_world(rotations), skeleton.offsets)
        + (travel - travel[0])[:, None]
    )
    return positions


class GruClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.recurrent, self.linear1, self.linear2 = (
            nn.GRU(72, 128, 2, batch_first=True),
            nn.Linear(128, 30),
            nn.Linear(30, 12),
        )

    def forward(self, positions: Tensor, lengths: Tensor, start: Tensor | None = None) -> Tensor:
        """The 30 features. The published protocol starts from a random state."""
        outputs = self.recurrent(
            positions, torch.randn(2, len(positions), 128) if start is None else start
        )[0]
        return torch.tanh(self.linear1(outputs[torch.arange(len(outputs)), lengths - 1]))


class HumanAct12Evaluator(Evaluator):
    published = True

    def __init__(self, path: Path, state: dict[str, Tensor], smpl: Path | None) -> None:
        self.name, self._skeleton = f"HumanAct12 GRU ({path.name})", smpl_skeleton(smpl)
        self._network = GruClassifier().eval().requires_grad_(False)
        self._network.load_state_dict(state)
        torch.manual_seed(0)

    def embed_motions(self, motions: Sequence[Array]) -> Array:
        return in_batches(
            self._network, [smpl_positions(self._skeleton, m).reshape(len(m), -1) for m in motions]
        )

    def classify(self, embeddings: Array) -> Array:
        classes: Array = self._network.linear2(torch.from_numpy(embeddings)).argmax(dim=-1).numpy()
        return classes


class StgcnEvaluator(Evaluator):
    """Yan et al. (2018), run straight from the state dict, which says how deep and wide it is."""

    published = True

    def __init__(self, path: Path, state: dict[str, Tensor], smpl: Path | None) -> None:
        self._state = state
        self._skeleton = smpl_skeleton(smpl) if state["A"].shape[-1] == len(_MODI_JOINTS) else None
        self.name = f"{'MoDi' if self._skeleton else 'UESTC'} ST-GCN ({path.name})"

    def _normalise(self, values: Tensor, name: str) -> Tensor:
        parts = (
            self._state[f"{name}.{part}"]
            for part in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(values, *parts)  # type: ignore[arg-type]

    def _convolve(self, values: Tensor, name: str, stride: int = 1) -> Tensor:
        weight = self._state[f"{name}.weight"]
        return functional.conv2d(
            values, weight, self._state[f"{name}.bias"], (stride, 1), (weight.shape[2] // 2, 0)
        )

    def _features(self, nodes: Tensor, _: Tensor) -> Tensor:
        """From (B, T, V, C) nodes."""
        values = (
            self._normalise(nodes.flatten(2).mT, "data_bn")
            .unflatten(1, nodes.shape[2:])
            .permute(0, 2, 3, 1)
        )
        for index in range(sum(key.startswith("edge_importance.") for key in self._state)):
            block, links = (
                f"st_gcn_networks.{index}",
                self._state["A"] * self._state[f"edge_importance.{index}"],
            )
            widens = f"{block}.residual.0.weight" in self._state
            groups = self._convolve(values, f"{block}.gcn.conv").unflatten(1, (len(links), -1))
            mixed = self._normalise(
                torch.einsum("bkctv,kvw->bctw", groups, links), f"{block}.tcn.0"
            ).relu()
            mixed = self._normalise(
                self._convolve(mixed, f"{block}.tcn.2", 1 + widens), f"{block}.tcn.3"
            )
            if widens:
                values = self._normalise(
                    self._convolve(values, f"{block}.residual.0", 2), f"{block}.residual.1"
                )
            values = (mixed + values if index else mixed).relu()
        return values.mean(dim=(2, 3))

    def embed_motions(self, motions: Sequence[Array]) -> Array:
        if self._skeleton is None:
            return in_batches(
                self._features,
                [m[:, ACTION.slices["rotations"]].reshape(len(m), -1, 6) for m in motions],
            )
        positions = (smpl_positions(self._skeleton, motion) for motion in motions)
        return in_batches(
            self._features, [(joints - joints[:, :1])[:, _MODI_JOINTS] for joints in positions]
        )

    def classify(self, embeddings: Array) -> Array:
        classes: Array = (
            embeddings @ self._state["fcn.weight"].flatten(1).numpy().T
            + self._state["fcn.bias"].numpy()
        ).argmax(axis=-1)
        return classes
