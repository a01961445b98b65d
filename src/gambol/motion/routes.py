"""Plans where the hips are, and which way they face, at every moment of a path."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.motion.blending import meet_headings, meet_places
from gambol.motion.clip import Clip
from gambol.motion.constraints import Waypoints, frames_at, on_frames
from gambol.motion.heading import turn_xz
from gambol.motion.humanoid import Humanoid
from gambol.motion.signals import bridge, linear, smooth

MAX_SPEED_M_S = 5.0  # for our body; the fastest run that it has seen
_USUAL_SPEED_M_S = 1.1
_MOVING_M_S = 0.2
_CORNER_RADIUS_M = 0.7
_SAMPLES_PER_LEG = 48
_TEMPO_RANGE = (0.85, 1.35)


def _curve(points: Array, scale: float) -> tuple[Array, Array]:
    """Dense points on straight legs with rounded corners, and the distance to each."""
    legs = np.diff(points, axis=0)
    sizes = np.hypot(*legs.T)[:, None]
    directions = legs / np.maximum(sizes, 1e-9)
    tangents = (
        np.vstack([directions[:1], directions]) + np.vstack([directions, directions[-1:]])
    ) / 2
    fraction = np.linspace(0, 1, _SAMPLES_PER_LEG, endpoint=False)[:, None, None]
    bent = np.minimum(sizes, 2 * _CORNER_RADIUS_M * scale)

    def bulge(metres: Array) -> Array:  # leaves a corner along its tangent and rejoins the leg
        offset: Array = metres * np.maximum(1 - metres / np.maximum(bent, 1e-9), 0) ** 2
        return offset

    dense = points[:-1] + fraction * legs + bulge(fraction * sizes) * (tangents[:-1] - directions)
    dense -= bulge((1 - fraction) * sizes) * (tangents[1:] - directions)
    dense = np.vstack([dense.swapaxes(0, 1).reshape(-1, 2), points[-1:]])
    return dense, np.append(0, np.cumsum(np.hypot(*np.diff(dense, axis=0).T)))


def _waypoints(path: Waypoints) -> tuple[Array, Array | None]:
    """The path's places and times, from the origin unless it says where to start."""
    if path.times is None:
        points = np.vstack([[0, 0], path.places_xz])
        return points[np.append(True, np.hypot(*np.diff(points, axis=0).T) > 0.01)], None
    if path.times[0] > 0:
        return np.vstack([[0, 0], path.places_xz]), np.append(0, path.times)
    return path.places_xz, path.times


class Gait(NamedTuple):
    """How a prompt moves when it is left free."""

    fps: float
    headings: Array  # (T,)
    velocities: Array  # (T, 2) in the frame of the heading, without the sway of single steps


def gait_of(draft: Clip, rig: Humanoid) -> Gait:
    headings, steps = rig.headings(draft), np.gradient(draft.positions[:, rig.hips, ::2], axis=0)
    return Gait(draft.fps, headings, smooth(turn_xz(steps * draft.fps, -headings), 0.3 * draft.fps))


def seconds_for(path: Waypoints, gait: Gait, rig: Humanoid) -> float:
    """How long an untimed path takes at the gait's own pace."""
    points, speed = _waypoints(path)[0], float(np.hypot(*gait.velocities.T).mean())
    speed = speed if speed > _MOVING_M_S * rig.scale else _USUAL_SPEED_M_S * rig.scale
    return max(float(_curve(points, rig.scale)[1][-1]) / speed if len(points) > 1 else 0, 1.5)


def check_speed(path: Waypoints, seconds: float, rig: Humanoid) -> None:
    points, times = _waypoints(path)
    metres = np.hypot(*np.diff(points, axis=0).T)
    if times is None:
        metres, times = metres.sum(keepdims=True), np.array([0, seconds])
    excess = metres - 0.05 - MAX_SPEED_M_S * rig.scale * np.diff(times)
    if (excess > 0).any():
        leg = int(excess.argmax())
        raise GambolError(
            f"the path is too long for the time: {metres[leg]:.1f} m in "
            f"{np.diff(times)[leg]:.2g} s; "
            f"it needs at least {metres[leg] / MAX_SPEED_M_S / rig.scale:.1f} s"
        )


@dataclass(frozen=True)
class Route:
    times: Array  # (N,)
    places_xz: Array  # (N, 2)
    headings: Array  # (N,)
    key_times: Array
    key_places_xz: Array
    tempo: float  # how much quicker than the gait's own the steps should be

    def impose(self, clip: Clip, rig: Humanoid, slack_s: float = 0) -> Clip:
        """Move the clip onto the route. With slack its own sway stays, except at the waypoints."""
        times = np.arange(len(clip)) / clip.fps
        known = times <= self.times[-1] + 0.5 / clip.fps
        clip = meet_headings(
            clip, rig, np.interp(times[known], self.times, self.headings), known, slack_s
        )
        clip = meet_places(
            clip, rig, linear(times[known], self.times, self.places_xz), known, slack_s
        )
        if not slack_s:
            return clip
        return meet_places(
            clip,
            rig,
            *on_frames(
                frames_at(self.key_times, clip.fps, len(clip)), self.key_places_xz, len(clip)
            ),
        )


def plan_route(path: Waypoints, gait: Gait, rig: Humanoid, last_time: float) -> Route:
    """The gait says when the body moves, and whether forwards, backwards or sideways."""
    points, key_times = _waypoints(path)
    if len(points) == 1:
        points, key_times = (
            np.vstack([points, points]),
            None if key_times is None else np.array([0, 1e-3]),
        )
    dense, distances = _curve(points, rig.scale)
    end = last_time if key_times is None else key_times[-1]
    times = np.linspace(0, end, max(round(end * gait.fps) + 1, 2))
    velocities = linear(times / last_time, np.linspace(0, 1, len(gait.headings)), gait.velocities)
    speeds = np.hypot(*velocities.T)
    stepping = speeds > _MOVING_M_S * rig.scale
    if key_times is None:
        pace = (
            smooth(speeds * stepping, 0.2 * gait.fps)
            if stepping.mean() > 0.25
            else np.ones(len(times))
        )
        # If the moving part alone would have to be too fast, the rest must move as well.
        if distances[-1] / end * pace.max() / pace.mean() > MAX_SPEED_M_S * rig.scale:
            pace = np.ones(len(times))
        covered = np.append(0, np.cumsum(pace[1:] + pace[:-1] + 1e-6))
        covered *= distances[-1] / covered[-1]
        key_times = np.interp(distances[::_SAMPLES_PER_LEG], covered, times)
    else:
        covered = np.interp(times, key_times, distances[::_SAMPLES_PER_LEG])
    places = linear(covered, distances, dense)

    steps = smooth(np.gradient(places, axis=0), 0.15 * gait.fps) / (times[1] - times[0])
    moving = np.hypot(*steps.T) > 0.5 * _MOVING_M_S * rig.scale
    headings = np.interp(times, np.arange(len(gait.headings)) / gait.fps, gait.headings)
    if path.headings is not None and path.times is not None:
        headings = np.interp(times, path.times, np.unwrap(path.headings))
    elif moving.any():
        sideways, ahead = smooth(velocities * stepping[:, None], 0.7 * gait.fps).T
        bearing = np.round(np.arctan2(sideways, ahead + 0.03 * rig.scale) / (np.pi / 2)) * (
            np.pi / 2
        )
        headings[moving] = np.unwrap((np.arctan2(*steps.T) - bearing)[moving])
        headings = smooth(bridge(headings, moving), 0.2 * gait.fps)
    # People speed up by taking both longer and quicker steps. The model lengthens them.
    haste = distances[-1] / max(end, 1e-3) / speeds.mean() if stepping.mean() > 0.25 else 1
    return Route(
        times, places, headings, key_times, points, float(np.clip(haste**0.6, *_TEMPO_RANGE))
    )
