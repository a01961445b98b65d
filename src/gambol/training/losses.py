"""The denoising loss, and MDM's geometric terms."""

import numpy as np
import torch
from torch import Tensor

from gambol.features import layout_named
from gambol.modelfile import ModelFile
from gambol.networks.base import masked_mean
from gambol.training.config import Training

_DRIFT_SOFTENING = 0.3  # in deviations times seconds; larger drifts count linearly
_TRAVEL_SHARE = 0.2  # of the path term, against 1 for turning
_OUTLINE_WEIGHT, _OUTLINE_SOFTENING = 0.06, 0.7
_STILL_FOOT_M = 0.01  # per frame


class MotionLoss:
    """Each term averages squares over channels and valid frames, and gives one value per clip."""

    def __init__(self, model: ModelFile, training: Training, device: torch.device) -> None:
        self._layout, self._training = layout_named(model.method.features), training
        self._mean, self._deviation = (
            torch.tensor(a, device=device) for a in (model.mean, model.deviation)
        )
        root = self._layout.path_channels | self._layout.channels("height")
        weights = np.where(root, training.root_weight, 1.0)
        self._weights = torch.tensor(weights / weights.mean(), dtype=torch.float32, device=device)
        self._path = np.flatnonzero(self._layout.channels("turn", "travel")).tolist()
        shares = np.where(self._layout.channels("turn"), 1, _TRAVEL_SHARE)[self._path]
        self._path_weights = torch.tensor(shares, dtype=torch.float32, device=device)
        if training.compile:
            self.distance = torch.compile(self.distance, dynamic=True)  # type: ignore[method-assign]

    def features(self, sample: Tensor) -> Tensor:
        return sample[..., : self._layout.width] * self._deviation + self._mean

    def distance(self, predicted: Tensor, target: Tensor, frame_mask: Tensor | None) -> Tensor:
        """In feature space: the simple term, plus the outline, velocity and path terms."""
        error, outline_error = (predicted - target).tensor_split([self._layout.width], dim=-1)
        loss = _mean_square(error * self._weights.sqrt(), frame_mask)
        # Squared, the totals that no caption gives would drown those that one does.
        outline_misses = softened(outline_error, _OUTLINE_SOFTENING).sum(dim=-1)
        loss = loss + _OUTLINE_WEIGHT * masked_mean(outline_misses, frame_mask)
        if self._training.velocity_weight:
            loss = loss + self._training.velocity_weight * _mean_square(
                error.diff(dim=1), frame_mask
            )
        if self._training.path_weight:
            # A slight, steady error in turning is nothing per frame, yet makes a turn miss.
            drift = error[..., self._path].cumsum(dim=1) / self._layout.fps
            loss = loss + self._training.path_weight * masked_mean(
                softened(drift, _DRIFT_SOFTENING) @ self._path_weights, frame_mask
            )
        return loss

    def __call__(self, predicted: Tensor, target: Tensor, frame_mask: Tensor | None) -> Tensor:
        training, loss = self._training, self.distance(predicted, target, frame_mask)
        if not training.position_weight and not training.foot_weight:
            return loss
        guess, truth = self.features(predicted), self.features(target)
        joints, true_joints = (
            self._layout.joint_positions(guess),
            self._layout.joint_positions(truth),
        )
        error = joints - true_joints  # less the pelvis's, as in MDM's code
        loss = loss + training.position_weight * _mean_square(error - error[:, :, :1], frame_mask)
        feet = list(self._layout.foot_joints)
        if training.foot_contacts == "label" and "contacts" in self._layout.blocks:
            planted = truth[:, :-1, self._layout.slices["contacts"]] > 0.5
        else:
            planted = true_joints[:, :, feet].diff(dim=1).norm(dim=-1) <= _STILL_FOOT_M
        slip = joints[:, :, feet].diff(dim=1) * planted[..., None]
        return loss + training.foot_weight * _mean_square(slip, frame_mask)


def softened(errors: Tensor, width: float) -> Tensor:
    """The size of each error, rounded off within `width` of 0."""
    return (errors.square() + width**2).sqrt() - width


def clip_mean(values: Tensor, frame_mask: Tensor | None) -> Tensor:
    """Of (B, T') values that each took T - T' later frames to work out."""
    return masked_mean(values, None if frame_mask is None else frame_mask[:, -values.shape[1] :])


def _mean_square(values: Tensor, frame_mask: Tensor | None) -> Tensor:
    return clip_mean(values.square().flatten(2).mean(dim=-1), frame_mask)
