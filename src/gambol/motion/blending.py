"""Bends a motion to meet given frames, spreading each difference over the frames nearby."""

import math
from dataclasses import replace

import numpy as np

from gambol.arrays import Array
from gambol.motion.clip import Clip
from gambol.motion.heading import turn_xz
from gambol.motion.humanoid import Humanoid
from gambol.motion.rotations import about_axis, from_rotation_vectors, inverse, to_rotation_vectors
from gambol.motion.signals import bridge, ease, per_frame, runs, smooth

POSE_FADE_S = 0.5
_VELOCITY_FADE_S = 0.3


def spread(differences: Array, known: Array, fps: float, fade_s: float = math.inf) -> Array:
    """Carry the differences at `known` (T,) frames, and their rate of change, into the gaps.

    Each fades out over `fade_s` or by the next known frame, whichever is sooner.
    """
    result = differences * per_frame(known, differences)
    for start, stop in runs(~known):
        steps = np.arange(1, stop - start + 1)
        closed = start > 0 and stop < len(known)
        fade = min(fade_s * fps, len(steps) + 1 if closed else math.inf)
        rate_fade = min(fade, max(_VELOCITY_FADE_S * fps, 2))
        weights = per_frame(1 - ease(steps / fade), differences)
        rate_weights = per_frame(steps * np.maximum(1 - steps / rate_fade, 0) ** 2, differences)
        for edge, behind, direction in ((start - 1, start - 2, 1), (stop, stop + 1, -1)):
            if 0 <= edge < len(known):
                carried = weights * differences[edge]
                if 0 <= behind < len(known) and known[behind]:
                    carried = carried + rate_weights * (differences[edge] - differences[behind])
                result[start:stop] += carried[::direction]
    return result


def meet_rotations(clip: Clip, targets: Array, known: Array) -> Clip:
    """Give the `known` frames the (K, J, 3, 3) local rotations in `targets`."""
    differences = np.zeros(clip.translations.shape, np.float32)
    turns = to_rotation_vectors(inverse(clip.rotations[known]) @ targets)
    # Near half a turn, neighbours may go round opposite ways, which would look like great speed.
    for row in np.flatnonzero((np.square(np.diff(turns, axis=0)).sum(axis=-1) > 16).any(axis=1)):
        flipped = np.square(turns[row + 1] - turns[row]).sum(axis=-1) > 16
        turns[row + 1, flipped] *= 1 - 2 * np.pi / np.linalg.norm(
            turns[row + 1, flipped], axis=-1, keepdims=True
        )
    differences[known] = turns
    corrections = spread(differences, known, clip.fps, POSE_FADE_S)
    changed = corrections.any(axis=(1, 2))
    world = clip.world_rotations.copy()
    world[changed] = clip.skeleton.to_world(
        clip.rotations[changed] @ from_rotation_vectors(corrections[changed])
    )
    return replace(clip, world_rotations=world)


def meet_heights(clip: Clip, rig: Humanoid, heights: Array, known: Array) -> Clip:
    """Give the hips the (K,) heights at the `known` frames."""
    differences = np.zeros((len(clip), 3), np.float32)
    differences[known, 1] = heights - clip.positions[known, rig.hips, 1]
    return clip.shifted(spread(differences, known, clip.fps, POSE_FADE_S), rig.hips)


def meet_headings(
    clip: Clip, rig: Humanoid, headings: Array, known: Array, slack_s: float = 0
) -> Clip:
    """Face the (K,) headings at the `known` frames; the steps turn with the body.

    With `slack_s`, differences briefer than that, such as the sway of a walk, are left.
    """
    differences = np.zeros(len(clip), np.float32)
    differences[known] = np.unwrap(np.angle(np.exp(1j * (headings - rig.headings(clip)[known]))))
    turns = bridge(differences, known)
    turns = smooth(turns, slack_s * clip.fps) if slack_s else turns
    floor_xz = clip.positions[:, rig.hips, ::2]
    steps = np.diff(floor_xz, axis=0, prepend=floor_xz[:1])
    shift = np.zeros((len(clip), 3), np.float32)
    shift[:, ::2] = np.cumsum(turn_xz(steps, turns) - steps, axis=0)
    return clip.bent(rig.hips, about_axis(1, turns)).shifted(shift, rig.hips)


def meet_places(
    clip: Clip, rig: Humanoid, places_xz: Array, known: Array, slack_s: float = 0
) -> Clip:
    """Put the hips over the (K, 2) places at the `known` frames."""
    differences = np.zeros((len(clip), 3), np.float32)
    differences[known, ::2] = places_xz - clip.positions[known, rig.hips, ::2]
    shift = spread(differences, known, clip.fps)
    return clip.shifted(smooth(shift, slack_s * clip.fps) if slack_s else shift, rig.hips)
