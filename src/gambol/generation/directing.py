"""Generates a new clip: a timeline of conditions, held to constraints, on a rig.

A constrained clip is made twice. A free draft is bent to meet the constraints, the parts of it
that they decide become known values for a second sample, and that is bent the little that is left.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.generation import looping
from gambol.generation.hints import decode_onto, encode_from, give_path
from gambol.generation.sampler import Known, Sampler
from gambol.generation.timeline import Segment, fill
from gambol.motion import cycles, posing
from gambol.motion.clip import Clip, check_size
from gambol.motion.constraints import Constraints, frames_at
from gambol.motion.feet import plant_feet
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.routes import Route, check_speed, plan_route, seconds_for
from gambol.text import Encoded

MIN_SECONDS, MAX_SECONDS = 0.2, 1800
_SHORTEST_LOOP_S = 0.5
_ROUTE_SLACK_S = 0.35
_NOTICEABLE_DETOUR_M = 0.1


@dataclass
class Direction:
    conditions: Sequence[Encoded | None]
    seconds: Sequence[float]
    seeds: Sequence[int]
    fps: float
    seconds_are_fixed: bool = True  # otherwise a path may change them
    constraints: Constraints = field(default_factory=Constraints)
    rig: Humanoid | None = None
    loop: bool = False
    raw: bool = False


def check_seconds(seconds: float) -> None:
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise GambolError(
            f"the duration must be from {MIN_SECONDS} to {MAX_SECONDS} seconds, not {seconds:g}"
        )


def _frame_count(direction: Direction) -> int:
    total = sum(direction.seconds)
    for seconds in (*direction.seconds, total):
        check_seconds(seconds)
    if direction.loop and total < _SHORTEST_LOOP_S:
        raise GambolError(f"a loop must last at least {_SHORTEST_LOOP_S} seconds")
    check_size(total * direction.fps, len((direction.rig or OURS).skeleton), direction.fps)
    count = max(round(total * direction.fps), 2)
    if direction.constraints.last_time * direction.fps > count + 0.01:
        raise GambolError(
            f"a constraint at {direction.constraints.last_time:.2f} s is after the clip's end at {total:g} s"
        )
    return count


def _segments(direction: Direction, frames: int) -> list[Segment]:
    """The timeline, stretched to `frames` of the model's."""
    edges = (
        np.rint(np.cumsum([0, *direction.seconds]) * (frames / sum(direction.seconds)))
        .astype(int)
        .tolist()
    )
    spans = zip(direction.conditions, pairwise(edges), direction.seeds, strict=True)
    return [
        Segment(condition, stop - start, seed)
        for condition, (start, stop), seed in spans
        if stop > start
    ]


def _hints(
    sampler: Sampler, draft: Clip, bent: Clip, rig: Humanoid, constraints: Constraints, frames: int
) -> Known:
    layout = sampler.layout
    values = encode_from(layout, bent[np.minimum(np.arange(frames), len(bent) - 1)], rig)
    mask = np.zeros(values.shape, bool)
    detour = abs(
        bent.positions[:, rig.hips, ::2] - draft.positions[: len(bent), rig.hips, ::2]
    ).max()
    if constraints.path or detour > _NOTICEABLE_DETOUR_M * rig.scale:
        give_path(layout, values, mask, slice(None))
    for pose in constraints.poses:
        mask[frames_at(pose.time, layout.fps, frames)] |= layout.channels(
            "height", "rotations", "positions"
        )
    for pin in constraints.pins:
        channels = layout.channels("positions", "height", joints=[pin.joint])
        mask[frames_at(pin.times, layout.fps, frames)] |= channels
    return Known(values, mask)


def _constrained(
    sampler: Sampler, direction: Direction, features: Array, count: int
) -> tuple[Array, Route | None]:
    layout, constraints = sampler.layout, direction.constraints
    frames = _model_frames(sampler, direction, count)
    draft, rig = decode_onto(layout, features, layout.fps, direction.rig)
    route, bent = None, draft
    if constraints.path:
        route = plan_route(constraints.path, draft, rig, (count - 1) / direction.fps)
        # The draft was made before the path set the length; only its poses are used from here on.
        draft = draft[np.linspace(0, len(draft) - 1, frames).astype(np.intp)]
        bent = route.impose(draft, rig)
    bent = posing.meet_poses(posing.approach(bent, rig, constraints), rig, constraints.poses)
    known = _hints(
        sampler, draft, posing.meet_pins(bent, rig, constraints.pins), rig, constraints, frames
    )
    return fill(sampler, _segments(direction, frames), known), route


def _model_frames(sampler: Sampler, direction: Direction, count: int) -> int:
    rate = sampler.layout.fps / direction.fps
    if direction.loop:
        return round((count - 1) * rate) + looping.OVERLAP_FRAMES
    return max(math.ceil(count * rate - 1e-6), 2)


def direct(sampler: Sampler, direction: Direction) -> tuple[Clip, Humanoid]:
    """The finished clip and its rig. A loop's last frame repeats its first."""
    layout, constraints, count = sampler.layout, direction.constraints, _frame_count(direction)
    path, frames = constraints.path, _model_frames(sampler, direction, count)
    if path and direction.seconds_are_fixed:
        check_speed(path, sum(direction.seconds), direction.rig or OURS)
    if direction.loop and not constraints:
        period = frames - looping.OVERLAP_FRAMES
        features = looping.best_cycle(
            sampler, fill(sampler, _segments(direction, looping.draft_frames(period))), period
        )
    else:
        features = fill(sampler, _segments(direction, frames))
    if path and not direction.seconds_are_fixed:
        if path.times is None:
            needed = max(
                seconds_for(path, *decode_onto(layout, features, layout.fps, direction.rig)),
                constraints.last_time,
            )
            direction = replace(
                direction, seconds=[s * needed / sum(direction.seconds) for s in direction.seconds]
            )
            count = _frame_count(direction)
        check_speed(path, sum(direction.seconds), direction.rig or OURS)
    features, route = (
        _constrained(sampler, direction, features, count) if constraints else (features, None)
    )

    fps = direction.fps
    if direction.loop:  # the cycle is played over exactly the time asked for
        features = looping.mend_seam(sampler, features, direction.seeds[0])
        fps = layout.fps * (count - 1) / (len(features) - looping.OVERLAP_FRAMES)
    clip, rig = decode_onto(layout, features, fps, direction.rig)
    length = count + 1 if direction.loop else count
    clip = replace(
        clip[:length]
        if len(clip) >= length
        else clip[np.minimum(np.arange(length), len(clip) - 1)],
        fps=direction.fps,
    )
    return _finish(clip, rig, direction, route, count), rig


def _finish(
    clip: Clip, rig: Humanoid, direction: Direction, route: Route | None, count: int
) -> Clip:
    constraints, period, turn = direction.constraints, count - 1, 0.0
    if route:
        clip = route.impose(clip, rig, _ROUTE_SLACK_S)
        turn = float(route.headings[-1] - route.headings[0])
    if direction.loop:
        clip = cycles.close(
            clip if route else cycles.straighten(clip, rig, period), rig, period, turn
        )
    if constraints:
        clip = posing.meet_poses(posing.approach(clip, rig, constraints), rig, constraints.poses)
    if not direction.raw:
        clip = plant_feet(
            clip,
            rig,
            kept=posing.posed_frames(constraints.poses, clip),
            solve_travel=not constraints,
        )
    clip = posing.meet_pins(clip, rig, constraints.pins)
    if direction.loop:
        clip = cycles.close(clip, rig, period, turn)[:count]
    posing.verify(clip, rig, constraints)
    return clip
