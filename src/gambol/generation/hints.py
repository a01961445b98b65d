"""Moves between a model's features and clips on the caller's rig."""

from dataclasses import replace

import numpy as np

from gambol.arrays import Array
from gambol.features import Layout
from gambol.motion.body import BODY
from gambol.motion.clip import Clip
from gambol.motion.contacts import detect_contacts
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.retarget import transfer
from gambol.motion.signals import smooth

_PATH_SMOOTHING_S = 0.2


def decode_onto(
    layout: Layout, features: Array, fps: float, rig: Humanoid | None, base: Clip | None = None
) -> tuple[Clip, Humanoid]:
    """The features as a clip on the rig, or without one on the skeleton that they decode to."""
    clip = layout.decode(features, fps)
    own = OURS if clip.skeleton is BODY else Humanoid(clip.skeleton)
    if base is not None:
        clip = clip.held_to(len(base))
    return transfer(clip, own, rig or own, base), rig or own


def encode_from(layout: Layout, clip: Clip, rig: Humanoid) -> Array:
    """A row of features for each frame of a clip that stands on y = 0, at the layout's rate."""
    ours = transfer(clip, rig, OURS)
    if ours.contacts is None:
        ours = replace(ours, contacts=detect_contacts(ours, OURS))
    return layout.encode(ours).take(np.arange(len(clip)), axis=0, mode="clip")


def give_path(layout: Layout, values: Array, mask: Array, frames: Array | slice) -> None:
    """Mark the root's path as known in place, smoothed so that the model adds its own steps."""
    path = np.zeros_like(mask)
    path[frames] = layout.path_channels
    channels = np.flatnonzero(layout.path_channels)
    smoothed = smooth(values[:, channels], _PATH_SMOOTHING_S * layout.fps)
    values[:, channels] = np.where((path & ~mask)[:, channels], smoothed, values[:, channels])
    mask |= path
