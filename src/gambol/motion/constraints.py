"""What a user can demand of a motion. Places are in the rig's world, and times in seconds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError


@dataclass(frozen=True)
class Waypoints:
    """Places for the hips on the floor. Without times they are visited in order."""

    places_xz: Array  # (K, 2)
    times: Array | None = None
    headings: Array | None = None


@dataclass(frozen=True)
class KeyPose:
    time: float
    rotations: Array  # (J, 3, 3) local
    given: Array  # (J,) bool; the other joints are generated
    hips: Array  # (3,) world position; NaN where it is free
    free_heading: bool = False  # the pose turns to face as the motion does


@dataclass(frozen=True)
class Pin:
    """One of our joints at a point: a hand, a foot, a toe or the hips."""

    joint: str
    times: Array  # (K,)
    positions: Array  # (K, 3)


PINNABLE = (
    "Hips",
    *(side + part for side in ("Left", "Right") for part in ("Hand", "Foot", "ToeBase")),
)


@dataclass(frozen=True)
class Constraints:
    path: Waypoints | None = None
    poses: list[KeyPose] = field(default_factory=list)
    pins: list[Pin] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.path or self.poses or self.pins)

    @property
    def limb_times(self) -> Array:
        return np.concatenate(
            [[pose.time for pose in self.poses], *(pin.times for pin in self.pins)]
        )

    @property
    def last_time(self) -> float:
        path_times = () if self.path is None or self.path.times is None else self.path.times
        return float(np.append(self.limb_times, path_times).max(initial=0))

    def moved(self, shift_at: Callable[[Array], Array]) -> Constraints:
        """With each pose and pin moved by the (K, 3) shifts at its times."""
        poses = [
            replace(pose, hips=pose.hips + shift_at(np.array([pose.time]))[0])
            for pose in self.poses
        ]
        pins = [replace(pin, positions=pin.positions + shift_at(pin.times)) for pin in self.pins]
        return replace(self, poses=poses, pins=pins)

    def looped(self, period_s: float, fps: float) -> Constraints:
        """A loop's last frame is its first, so a pose there is one at the start as well."""
        last = [pose for pose in self.poses if pose.time > period_s - 0.5 / fps]
        first = [replace(pose, time=0, hips=pose.hips * [np.nan, 1, np.nan]) for pose in last]
        return replace(self, poses=self.poses + first)


def frames_at(times: Array | float, fps: float, count: int) -> Array:
    frames: Array = np.minimum(np.rint(np.atleast_1d(times) * fps).astype(np.intp), count - 1)
    return frames


def on_frames(frames: Array, values: Array, count: int) -> tuple[Array, Array]:
    """Values given in any order, as the rows and (T,) mask that `blending` takes."""
    unique, first = np.unique(frames, return_index=True)
    known = np.zeros(count, bool)
    known[unique] = True
    return values[first], known


def finite_array(values: object, shape: tuple[int, ...], what: str) -> Array:
    """User numbers as an array; -1 in `shape` is any length but 0."""
    try:
        array = np.array(values, np.float64)
    except TypeError, ValueError, OverflowError:
        array = np.zeros(0)
    fits = array.ndim == len(shape) and all(
        size in (-1, found) for size, found in zip(shape, array.shape, strict=True)
    )
    if not (fits and array.size and (abs(array) < 1e6).all()):
        wanted = " by ".join("any number" if size < 0 else str(size) for size in shape) or "one"
        raise GambolError(f"{what} must be ordinary numbers ({wanted})")
    return array
