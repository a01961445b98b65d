"""Holds a student's own samples to what the real motion of the same caption does.

A few steps blur brief moves, and guidance miscounts them, so a student that only copied its
teacher would turn short, float between jumps and jump once for "twice". Two motions of one
caption differ frame by frame, so only sums over the whole clip are compared.
"""

import torch
from torch import Tensor

from gambol.features import NATIVE
from gambol.features.outline import outline
from gambol.motion.body import pair
from gambol.motion.heading import to_world
from gambol.motion.signals import ramp
from gambol.training.batches import Batch
from gambol.training.config import Training
from gambol.training.losses import MotionLoss, clip_mean, softened

_AMOUNT_SOFTENING = 0.7  # in the outline's units: 14 degrees, or a quarter of a jump
_MANNER_SOFTENING = 0.2  # in the logarithm of a ratio
_LAG_FRAMES = 2  # of speeds and accelerations, so that jitter does not pass for either
_SWING_S = 0.15  # turns an acceleration into a speed of like size
# Amounts well under these are as good as none.
_SLOW_M_S, _SMOOTH_M_S3, _RARE_SHARE = 0.2, 50.0, 0.02


class Grounding:
    def __init__(self, loss: MotionLoss, training: Training) -> None:
        self._features, self._training = loss.features, training

    def __call__(self, predictions: Tensor, batch: Batch) -> Tensor:
        """The loss summed over the batch, for each step's clean prediction (K, B, T, D)."""
        with torch.autocast(predictions.device.type, enabled=False):
            features = NATIVE.as_decoded(self._features(predictions))
            amounts = _amount_misses(predictions[..., NATIVE.width :], outline(features), batch)
            manner = _manner_misses(features[-1], self._features(batch.motion), batch.frame_mask)
        losses = self._training.amount_weight * batch.ruled * amounts
        return ((losses + self._training.manner_weight * manner) * batch.prompted).sum()


def _amount_misses(drawn: Tensor, done: Tensor, batch: Batch) -> Tensor:
    """Of the final totals: both those that each step draws and those that its poses add up to."""
    rows = torch.arange(len(batch.motion))
    last = -1 if batch.frame_mask is None else batch.frame_mask.sum(dim=1) - 1
    misses = torch.cat([drawn, done])[:, rows, last] - batch.motion[rows, last, NATIVE.width :]
    return softened(misses, _AMOUNT_SOFTENING).sum(dim=-1).mean(dim=0)


def _manner_misses(features: Tensor, real: Tensor, frame_mask: Tensor | None) -> Tensor:
    """Speeds should be the real ones. Flaws may be smaller."""
    speeds = (_speeds(features, frame_mask) / _speeds(real, frame_mask)).log()
    flaws = (_flaws(features, frame_mask) / _flaws(real, frame_mask)).log().relu()
    return softened(torch.cat([speeds, flaws], dim=-1), _MANNER_SOFTENING).sum(dim=-1)


def _rate(track: Tensor) -> Tensor:
    return (track[:, _LAG_FRAMES:] - track[:, :-_LAG_FRAMES]) * (NATIVE.fps / _LAG_FRAMES)


def _speeds(features: Tensor, frame_mask: Tensor | None) -> Tensor:
    """(B, 5): the speeds of hands, feet and hips, how sharply the hands change course, and how
    fast the arms straighten at their fastest.

    Sides are pooled, since a caption need not say which hand moves.
    """
    joints = NATIVE.posed(features)
    hands, feet, shoulders = (joints[:, :, pair(part)] for part in ("Hand", "Foot", "Arm"))
    rates_and_powers = (
        (_rate(hands), 2),
        (_rate(feet), 2),
        (_rate(joints[:, :, :1, 1]), 2),
        (_rate(_rate(hands)) * _SWING_S, 2),
        (_rate((hands - shoulders).norm(dim=-1)), 6),  # a punch is a few frames of its clip
    )
    return torch.stack(
        [
            (clip_mean((rate**power).flatten(2).sum(dim=-1), frame_mask) + _SLOW_M_S**power)
            ** (1 / power)
            for rate, power in rates_and_powers
        ],
        dim=-1,
    )


def _flaws(features: Tensor, frame_mask: Tensor | None) -> Tensor:
    """(B, 3): the joints' jerk, and the shares of frames that float and that skate."""
    joints = features[..., NATIVE.slices["positions"]].unflatten(-1, (-1, 3))
    jerk_m_s3 = (joints.diff(3, dim=1) * NATIVE.fps**3).norm(dim=-1).mean(dim=-1)
    toes = to_world(NATIVE.pair(features, "ToeBase"), *NATIVE.root_path(features))
    lower_toe_m = toes[:, _LAG_FRAMES:-_LAG_FRAMES, :, 1].amin(dim=-1)
    lift_m_s2 = _rate(_rate(features[..., NATIVE.slices["height"].start]))
    floating = ramp(lower_toe_m, 0.04, 0.2) * ramp(lift_m_s2, -6, 2)  # in the air, yet not falling
    toe_m_s = toes[..., ::2].diff(dim=1).norm(dim=-1) * NATIVE.fps
    low = ramp(torch.maximum(toes[:, 1:, :, 1], toes[:, :-1, :, 1]), 0.06, 0.03)
    skating = (low * ramp(toe_m_s, 0.05, 1.0)).mean(dim=-1)
    flaws = (jerk_m_s3, _SMOOTH_M_S3), (floating, _RARE_SHARE), (skating, 2 * _RARE_SHARE)
    return torch.stack([clip_mean(flaw, frame_mask) + least for flaw, least in flaws], dim=-1)
