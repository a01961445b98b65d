"""Physical measures of world joint positions, in metres at 20 fps."""

from collections.abc import Iterable, Sequence

import numpy as np

from gambol.arrays import Array
from gambol.formats.joint_arrays import joint_positions
from gambol.motion.body import BODY, pair
from gambol.motion.clip import Clip
from gambol.motion.signals import runs

FPS = 20
_LOW_TOE_M, _SLIDING_M_S, _DEPTH_ALLOWANCE_M = 0.05, 0.5, 0.005
_SUPPORT_M, _RESTING_M_S = 0.03, 0.15


def measured_positions(clip: Clip) -> Array:
    """(T, 22, 3) in our joint order, at the rate that the measures are defined for."""
    return joint_positions(clip.resampled(FPS), BODY.names)


def _speeds(toes: Array) -> Array:
    speeds: Array = np.linalg.norm(np.diff(toes[..., ::2], axis=0), axis=-1) * FPS
    return speeds


def skating_ratio(toes: Array) -> float:
    """From (T, 2, 3) toes: the share of frames in which one is low and slides."""
    speeds = _speeds(toes)
    padded = np.pad(speeds, ((2, 2), (0, 0)))
    sustained = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=0).mean(axis=-1)
    low = np.maximum(toes[1:, :, 1], toes[:-1, :, 1]) < _LOW_TOE_M
    return float((low & (speeds > _SLIDING_M_S) & (sustained > _SLIDING_M_S)).any(axis=1).mean())


def contact_drifts(toes: Array) -> list[float]:
    """How far a toe moves in each stretch of a quarter second or more that it is down and slow."""
    resting = (np.maximum(toes[1:, :, 1], toes[:-1, :, 1]) < _SUPPORT_M) & (
        _speeds(toes) < _RESTING_M_S
    )
    return [
        float(np.linalg.norm(toes[stop, side, ::2] - toes[start, side, ::2]))
        for side in range(2)
        for start, stop in runs(resting[:, side])
        if stop - start >= FPS // 4
    ]


def physical_measures(motions: Iterable[Array]) -> dict[str, float]:
    """The mean over clips of each measure; for height and drift, the median."""
    skating, depth, height, jerk, drifts = [], [], [], [], []
    for positions in motions:
        toes = positions[:, pair("ToeBase")]
        lower = toes[..., 1].min(axis=1)
        skating.append(skating_ratio(toes))
        depth.append(np.maximum(-_DEPTH_ALLOWANCE_M - lower, 0).mean())
        height.append(np.median(lower))
        jerk.append(np.linalg.norm(np.diff(positions, 3, axis=0), axis=-1).mean() * FPS**3)
        drifts += contact_drifts(toes)
    return {
        "skating_ratio": float(np.mean(skating)),
        "depth_mm": 1000 * float(np.mean(depth)),
        "height_cm": 100 * float(np.median(height)),
        "jerk_m_s3": float(np.mean(jerk)),
        "contact_drift_cm": 100 * float(np.median(drifts or [0])),
    }


def join_roughness(positions: Array, joins: Sequence[int]) -> float:
    """Mean joint acceleration around the `joins` (frames), over its peak in the rest of the
    clip."""
    accelerations = np.linalg.norm(np.diff(positions, 2, axis=0), axis=-1).mean(axis=1)
    near = abs(np.arange(1, len(positions) - 1)[:, None] - joins).min(axis=1) <= 1
    return float(accelerations[near].max() / accelerations[~near].max())
