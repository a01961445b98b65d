"""Generates part of an existing clip anew, on its own skeleton, rate and place in the world."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from gambol.arrays import Array
from gambol.generation.hints import decode_onto, encode_from, give_path
from gambol.generation.sampler import Known, Sampler
from gambol.generation.timeline import Segment, fill
from gambol.motion import cycles
from gambol.motion.blending import meet_headings, meet_heights, meet_places, meet_rotations
from gambol.motion.clip import Clip
from gambol.motion.contacts import detect_contacts, floor_height
from gambol.motion.feet import plant_feet
from gambol.motion.humanoid import Humanoid
from gambol.motion.rotations import FLAT, Y
from gambol.text import Encoded

_CONTEXT_S = 1.0  # of kept motion that the model sees on each side
_NOTICEABLE_DRIFT_M = 0.12
_SHORTEST_ACTION_S = 0.8
_ACTION_MARGINS_S = (0.45, 0.55)  # at most, for getting into a prompt's action and out of it
_DETOUR_M_S = 2.0


@dataclass
class Edit:
    condition: Encoded | None
    seed: int
    start: int
    stop: int  # past the clip's end, to extend it
    part: Collection[str] | None = None  # our joint names; None is the whole body
    raw: bool = False


def _onto_kept(
    clip: Clip, rig: Humanoid, original: Clip, kept: Array, whole: Array | None = None
) -> tuple[Clip, float]:
    """Turn and move the clip so that its kept frames lie on the original's; and the drift undone.

    The frames marked in `whole` move as one piece, if the frames around them can cover the rest.
    """
    anchors = kept if kept.any() else np.arange(len(kept)) == 0
    clip = meet_headings(clip, rig, rig.headings(original)[anchors], anchors)
    places, wanted = clip.positions[:, rig.hips, ::2], original.positions[:, rig.hips, ::2].copy()
    misses = (wanted - places)[anchors]
    drift = float(np.hypot(*np.ptp(misses, axis=0)))
    if whole is not None and drift < _DETOUR_M_S * rig.scale * (~kept & ~whole).sum() / clip.fps:
        wanted[whole], anchors = places[whole] + (misses[0] + misses[-1]) / 2, anchors | whole
    return meet_places(clip, rig, wanted[anchors], anchors), drift


def _with_action(sampler: Sampler, values: Array, rows: Array, edit: Edit) -> tuple[Array, Array]:
    """The features with a free take of the prompt in the gap, and the frames at its heart."""
    gap, features, heart = np.flatnonzero(~rows), values.copy(), np.zeros(len(rows), bool)
    lead_in, lead_out = (
        min(round(s * sampler.layout.fps), len(gap) * 3 // 10) for s in _ACTION_MARGINS_S
    )
    # Only the take's opening and closing rest falls outside the heart.
    action = fill(
        sampler, [Segment(edit.condition, len(gap) - (lead_in + lead_out) // 2, edit.seed)]
    )
    features[gap] = action.take(np.arange(len(gap)) - lead_in // 2, axis=0, mode="clip")
    heart[gap[lead_in : len(gap) - lead_out]] = True
    return features, heart


def _new_features(
    sampler: Sampler, excerpt: Clip, rig: Humanoid, kept: Array, edit: Edit
) -> tuple[Array, Array | None]:
    """The excerpt's new features, and which of its frames hold a prompt's action."""
    layout = sampler.layout
    frames = np.arange(max(math.ceil(excerpt.seconds * layout.fps), 2)) * (excerpt.fps / layout.fps)
    original = excerpt.at_frames(frames, layout.fps)
    # A row also holds the step to the next frame, so both ends of that step must be kept.
    at_kept = np.interp(frames, np.arange(len(kept)), kept) == 1
    rows = at_kept & np.append(at_kept[1:], True)
    values, mask = (
        encode_from(layout, original, rig),
        np.repeat(rows[:, None], layout.width, axis=1),
    )
    # Told both ends, or the rest of the body, a mask-trained model follows those and all but
    # ignores a prompt. So the prompt is first acted out freely.
    prompted, enclosed = (
        sampler.method.takes_masks and edit.condition is not None,
        kept[0] and kept[-1],
    )
    if edit.part and not prompted:
        mask |= ~layout.channels(joints=edit.part)
    segments, heart = [Segment(edit.condition, len(values), edit.seed)], None
    if prompted and enclosed and (~rows).sum() >= _SHORTEST_ACTION_S * layout.fps:
        features, heart = _with_action(sampler, values, rows, edit)
    else:
        features = fill(sampler, segments, Known(values, mask))
    if heart is None and (not enclosed or (edit.part and "Hips" not in edit.part)):
        return features, None

    # The root is stored as steps, so the model cannot know where the kept ending stands.
    draft, own = decode_onto(layout, features, layout.fps, rig, original)
    bent, drift = _onto_kept(draft, own, original, at_kept, heart)
    if heart is None and drift < _NOTICEABLE_DRIFT_M * rig.scale:
        return features, None
    values = np.where(
        mask, values, np.where(layout.path_channels, encode_from(layout, bent, rig), features)
    )
    if heart is not None:
        mask[heart] = True
    give_path(layout, values, mask, ~rows)
    acted = None if heart is None else np.interp(np.arange(len(kept)), frames, heart) == 1
    return fill(sampler, segments, Known(values, mask)), acted


def _with_part(placed: Clip, others: Clip, part: Clip, joints: list[int]) -> Clip:
    rotations = others.rotations.copy()
    rotations[:, joints] = part.rotations[:, joints]
    return placed.with_rotations(rotations)


def _regenerate(sampler: Sampler, excerpt: Clip, rig: Humanoid, kept: Array, edit: Edit) -> Clip:
    features, acted = _new_features(sampler, excerpt, rig, kept, edit)
    clip = decode_onto(sampler.layout, features, excerpt.fps, rig, excerpt)[0]
    moves_root = not edit.part or "Hips" in edit.part
    if moves_root:
        clip = _onto_kept(clip, rig, excerpt, kept, acted)[0]
    if edit.part:
        clip = _with_part(
            clip if moves_root else excerpt, excerpt, clip, rig.part_joints(edit.part)
        )
    if kept.any():
        clip = meet_rotations(clip, excerpt.rotations[kept], kept)
        clip = meet_heights(clip, rig, excerpt.positions[kept, rig.hips, 1], kept)
    if edit.raw or (edit.part and not any(name.endswith("Foot") for name in edit.part)):
        return clip
    assert clip.contacts is not None and excerpt.contacts is not None
    # One leg cannot move the hips to suit its steps, so it is only kept out of the floor.
    contacts = np.where(kept[:, None, None], excerpt.contacts, clip.contacts) & moves_root
    planted = plant_feet(replace(clip, contacts=contacts), rig, kept=kept if kept.any() else None)
    return (
        planted
        if moves_root or not edit.part
        else _with_part(clip, clip, planted, rig.part_joints(edit.part))
    )


def apply_edit(sampler: Sampler, clip: Clip, rig: Humanoid, edit: Edit) -> Clip:
    whole = clip.held_to(max(edit.stop, len(clip)))
    context = max(round(_CONTEXT_S * clip.fps), 3)
    first, last = max(edit.start - context, 0), min(edit.stop + context, len(whole))
    frames = np.arange(first, last)
    kept = (frames < edit.start) | (frames >= edit.stop)
    excerpt = whole[first:last]
    # The floor is judged nearby, so that an edit on a platform stays on the platform.
    floor = (
        0.0
        if clip.contacts is not None
        else floor_height(clip[max(first - 2 * context, 0) : last + 2 * context], rig)
    )
    excerpt = excerpt.shifted(-floor * Y)
    if excerpt.contacts is None:
        excerpt = replace(excerpt, contacts=detect_contacts(excerpt, rig))

    new = _regenerate(sampler, excerpt, rig, kept, edit).shifted(floor * Y)[~kept]
    if edit.start >= len(clip) and cycles.has_root_motion(clip, rig):  # the root goes along
        path = cycles.travel(new, rig, loops=False) - clip.positions[-1, rig.hips] * FLAT
        new = new.shifted(path).shifted(-path, rig.hips)
    whole, span = whole[np.arange(len(whole))], slice(edit.start, edit.stop)  # a copy
    whole.world_rotations[span], whole.translations[span] = new.world_rotations, new.translations
    if whole.contacts is not None:
        whole.contacts[span] = new.contacts
    return whole
