"""Generates a new clip: a timeline of conditions, held to constraints, on a rig.

A constrained clip is made twice. A free draft is bent to meet the constraints, the parts of it
that they decide become known values for a second sample, and that is bent the little that is left.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import Layout
from gambol.generation import looping
from gambol.generation.hints import decode_onto, encode_from, give_path
from gambol.generation.sampler import Known, Sampler
from gambol.generation.timeline import Segment, fill
from gambol.motion import cycles, posing
from gambol.motion.clip import Clip, check_size
from gambol.motion.constraints import Constraints, frames_at
from gambol.motion.feet import plant_feet
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.pins import meet_pins
from gambol.motion.routes import Route, check_speed, gait_of, plan_route, seconds_for
from gambol.text import Encoded

MIN_SECONDS, MAX_SECONDS = 0.2, 1800
_SHORTEST_LOOP_S = 0.5
_ROUTE_SLACK_S = 0.35
_NOTICEABLE_DETOUR_M = 0.1


@dataclass(kw_only=True)
class Direction:
    conditions: Sequence[Encoded | None]
    seconds: Sequence[float]
    seeds: Sequence[int]
    fps: float
    seconds_are_fixed: bool = True  # otherwise a path may change them
    constraints: Constraints = field(default_factory=Constraints)
    rig: Humanoid | None = None
    loop: bool = False
    in_place: bool = False
    root_motion: bool = False
    raw: bool = False


def check_seconds(seconds: float) -> None:
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise GambolError(
            f"the duration must be from {MIN_SECONDS} to {MAX_SECONDS} seconds, not {seconds:g}"
        )


def _frame_count(direction: Direction) -> int:
    total = sum(direction.seconds)
    check_seconds(total)
    if not min(direction.seconds) > 0:
        raise GambolError(f"each prompt's duration must be above 0, not {min(direction.seconds):g}")
    if direction.loop and total < _SHORTEST_LOOP_S:
        raise GambolError(f"a loop must last at least {_SHORTEST_LOOP_S} seconds")
    check_size(total * direction.fps, len((direction.rig or OURS).skeleton), direction.fps)
    count = max(round(total * direction.fps), 2)
    if direction.constraints.last_time * direction.fps > count + 0.01:
        raise GambolError(
            f"a constraint at {direction.constraints.last_time:.2f} s is after "
            f"the clip's end at {total:g} s"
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


def _model_frames(sampler: Sampler, direction: Direction, tempo: float = 1) -> int:
    count, rate = _frame_count(direction), tempo * sampler.layout.fps / direction.fps
    if direction.loop:
        return round((count - 1) * rate) + looping.OVERLAP_FRAMES
    return max(math.ceil(count * rate - 1e-6), 2)


def _hints(
    layout: Layout, draft: Clip, bent: Clip, rig: Humanoid, constraints: Constraints
) -> Known:
    values = encode_from(layout, replace(bent, fps=layout.fps), rig)
    mask = np.zeros(values.shape, bool)
    detour = abs(bent.positions[:, rig.hips, ::2] - draft.positions[:, rig.hips, ::2]).max()
    if constraints.path or detour > _NOTICEABLE_DETOUR_M * rig.scale:
        give_path(layout, values, mask, slice(None))
    posed = layout.channels("height", "rotations", "positions")
    for pose in constraints.poses:
        mask[frames_at(pose.time, bent.fps, len(bent))] |= posed
    for pin in constraints.pins:
        placed = layout.channels("positions", "height", joints=[pin.joint])
        mask[frames_at(pin.times, bent.fps, len(bent))] |= placed
    return Known(values, mask)


def _travelling(
    direction: Direction, constraints: Constraints, clip: Clip, rig: Humanoid
) -> Constraints:
    """For a clip that will stay in place, places are given beside the body, so they go along."""
    if not direction.in_place:
        return constraints
    path = cycles.travel(clip, rig, direction.loop)
    return constraints.moved(lambda times: path[frames_at(times, clip.fps, len(clip))])


class _Plan(NamedTuple):
    features: Array
    direction: Direction
    route: Route | None = None


def _constrained(sampler: Sampler, direction: Direction) -> _Plan:
    layout, constraints, path = sampler.layout, direction.constraints, direction.constraints.path
    features = fill(sampler, _segments(direction, _model_frames(sampler, direction)))
    draft, rig = decode_onto(layout, features, layout.fps, direction.rig)
    route = None
    if path:
        gait = gait_of(plant_feet(draft, rig), rig)
        if path.times is None and not direction.seconds_are_fixed:
            stretch = max(seconds_for(path, gait, rig), constraints.last_time) / sum(
                direction.seconds
            )
            direction = replace(direction, seconds=[stretch * part for part in direction.seconds])
        check_speed(path, sum(direction.seconds), rig)
        route = plan_route(path, gait, rig, (_frame_count(direction) - 1) / direction.fps)
        # From here on the draft only lends its poses.
        frames = np.linspace(0, len(draft) - 1, _model_frames(sampler, direction, route.tempo))
        draft = replace(draft[frames.astype(np.intp)], fps=layout.fps * route.tempo)
    bent = route.impose(draft, rig) if route else draft
    constraints = _travelling(direction, constraints, bent, rig)
    bent = posing.approach(bent, rig, constraints)
    bent = meet_pins(posing.meet_poses(bent, rig, constraints.poses), rig, constraints.pins)
    known = _hints(layout, draft, bent, rig, constraints)
    return _Plan(fill(sampler, _segments(direction, len(bent)), known), direction, route)


def _free(sampler: Sampler, direction: Direction) -> _Plan:
    frames = _model_frames(sampler, direction)
    if not direction.loop:
        return _Plan(fill(sampler, _segments(direction, frames)), direction)
    period = frames - looping.OVERLAP_FRAMES
    draft = fill(sampler, _segments(direction, looping.draft_frames(period)))
    return _Plan(looping.best_cycle(sampler, draft, period), direction)


def direct(sampler: Sampler, direction: Direction) -> Clip:
    """The finished clip. A loop's last frame repeats its first."""
    features, direction, route = (_constrained if direction.constraints else _free)(
        sampler, direction
    )
    count, fps = _frame_count(direction), direction.fps / (route.tempo if route else 1)
    if direction.loop:  # the cycle is played over exactly the time asked for
        features = looping.mend_seam(sampler, features, direction.seeds[0])
        fps = sampler.layout.fps * (count - 1) / (len(features) - looping.OVERLAP_FRAMES)
    clip, rig = decode_onto(sampler.layout, features, fps, direction.rig)
    clip = replace(clip.held_to(count + direction.loop), fps=direction.fps)
    return _finish(clip, rig, direction, route, count)


def _finish(
    clip: Clip, rig: Humanoid, direction: Direction, route: Route | None, count: int
) -> Clip:
    constraints, period, turn = direction.constraints, count - 1, 0.0
    if direction.loop:
        constraints = constraints.looped(period / direction.fps, direction.fps)
    if route:
        clip = route.impose(clip, rig, _ROUTE_SLACK_S)
        turn = float(route.headings[-1] - route.headings[0])
    if direction.loop:
        clip = cycles.close(
            clip if route else cycles.straighten(clip, rig, period), rig, period, turn
        )
    if constraints:
        travelling = _travelling(direction, constraints, clip, rig)
        clip = posing.meet_poses(posing.approach(clip, rig, travelling), rig, constraints.poses)
    if not direction.raw:
        kept = posing.posed_frames(constraints.poses, clip)
        clip = plant_feet(clip, rig, kept=kept, solve_travel=not constraints)
    if not direction.in_place:
        clip = meet_pins(clip, rig, constraints.pins)
    held = frames_at(constraints.limb_times, clip.fps, count)
    if direction.loop:
        clip = cycles.close(clip, rig, period, turn, held)[:count]
    if direction.loop or direction.in_place or direction.root_motion:
        speed = round(cycles.mean_speed(clip, rig, direction.loop), 4)
        clip = replace(clip, info={"loop": direction.loop, "speed": speed})
    if direction.in_place:
        clip, constraints = (
            cycles.in_place(clip, rig, direction.loop),
            replace(constraints, path=None),
        )
        if constraints:
            clip = meet_pins(posing.approach(clip, rig, constraints), rig, constraints.pins)
            clip = cycles.close(clip, rig, period, 0, held) if direction.loop else clip
    posing.verify(clip, rig, constraints)
    return cycles.with_root_motion(clip, rig, direction.loop) if direction.root_motion else clip
