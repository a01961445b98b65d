"""Finds what happens in a take, and when. Labels are the keys of `phrases.toml`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gambol.arrays import Array
from gambol.motion.signals import runs, smooth
from gambol.training.captioning.measures import Measures, distance

_SIDES = ("left", "right")


@dataclass(frozen=True)
class Event:
    label: str
    start: int
    stop: int
    ongoing: bool = False  # any part of it is still that activity, as with walking


def _lasting(m: Measures, flags: Array, seconds: float) -> list[tuple[int, int]]:
    return [(start, stop) for start, stop in runs(flags) if stop - start >= seconds * m.fps]


def _around(
    m: Measures, label: str, start: int, stop: int, before_s: float, after_s: float
) -> Event:
    start, stop = round(float(start - before_s * m.fps)), round(float(stop + after_s * m.fps))
    return Event(label, max(start, 0), min(stop, m.frames))


def _direction(left: float, forward: float) -> str:
    angle = np.degrees(np.arctan2(left, forward))
    if abs(angle) < 35 or abs(angle) > 145:
        return "forward" if forward > 0 else "backward"
    return _SIDES[int(angle < 0)] if 55 < abs(angle) < 125 else ""


def _postures(m: Measures) -> dict[str, Array]:
    hips, still = m.hip_height, m.speed < 0.25
    knees, hands = m.knees[..., 1], m.hands[..., 1]
    feet_ahead, grounded = m.ankles[..., 2].mean(axis=1), m.sole_heights.max(axis=1) < 0.1
    thighs_level = (m.thighs[..., 1] - knees).max(axis=1) < 0.24
    tests = {
        "lie": (hips < 0.3) & (m.head[:, 1] < 0.45),
        "fours": (m.upright < 0.55) & (hands.min(1) < 0.15) & (knees.min(1) < 0.2) & (hips < 0.75),
        "floor": (hips < 0.27) & (m.upright > 0.5),
        "kneel": (knees.min(axis=1) < 0.14) & (m.upright > 0.6) & (hips > 0.3),
        "sit": (hips < 0.78) & thighs_level & (feet_ahead > 0.25) & (m.upright > 0.6) & still,
        "squat": (m.leg_reach.max(1) < 0.6)
        & (m.upright > 0.45)
        & (feet_ahead < 0.25)
        & grounded
        & still,
        "pick": (hands.min(axis=1) < 0.4) & (m.upright < 0.7) & grounded & (m.speed < 0.5),
        "bend": (m.trunk[:, 2] > 0.72) & (hips > 0.78) & grounded & still,
    }
    taken = np.zeros(m.frames, bool)
    for name, flags in tests.items():  # the first that holds wins
        tests[name] = m.usually(flags, 0.1) & ~taken
        taken |= tests[name]
    return tests


def _posture_events(m: Measures, standing: Array) -> Iterator[Event]:
    for name, flags in _postures(m).items():
        patience = round((6 if name in ("lie", "floor", "fours") else 1.8) * m.fps)
        for start, stop in _lasting(
            m, flags, 0.6 if name in ("sit", "lie", "floor", "fours") else 0.25
        ):
            stood = np.flatnonzero(standing[max(start - patience, 0) : start][::-1]).tolist()
            stands = np.flatnonzero(standing[stop : stop + patience]).tolist()
            down = _around(m, f"{name}_down", start - stood[0], start, 0.4, 0.3) if stood else None
            up = _around(m, f"{name}_up", stop, stop + stands[0], 0.3, 0.3) if stands else None
            if name in ("squat", "pick", "bend") and down and up and stop - start < 2.5 * m.fps:
                lowest = m.hands[start:stop, :, 1].min(axis=0)
                hand = _SIDES[int(lowest.argmin())] if np.ptp(lowest) > 0.15 else "both"
                yield Event(f"pick_{hand}" if name == "pick" else name, down.start, up.stop)
            elif name != "pick":
                yield from filter(None, [down, up])
                moving = m.usually(m.speed > 0.12) & (name in ("fours", "lie"))
                held = np.zeros(m.frames, bool)
                held[start:stop] = True
                calm = m.usually(m.hand_speed.max(axis=1) < 0.6) & (abs(m.turn_rate) < 20)
                for label, part in (
                    (f"{name}_hold", ~moving & calm),
                    (f"{name}_forward", moving & (m.velocity[:, 1] > 0.1)),
                    (f"{name}_backward", moving & (m.velocity[:, 1] < -0.1)),
                ):
                    yield from (Event(label, *span, True) for span in _lasting(m, held & part, 1))


def _jumps(m: Measures) -> Iterator[Event]:
    flights = _lasting(m, m.sole_heights.min(axis=1) > 0.045, 0.1)
    # A jump's run-up and landing end halfway to the next flight, or one jump would hold two.
    borders = [0, *((one[1] + other[0]) // 2 for one, other in pairwise(flights)), m.frames]
    for (start, stop), (earliest, latest) in zip(flights, pairwise(borders), strict=False):
        if stop - start > m.fps or start < 3 or stop > m.frames - 3:
            continue
        flight = slice(start - 1, stop + 1)
        if m.hip_height[flight].max() < 0.99 or m.upright[flight].min() < 0.55:
            continue
        takeoff, landing = m.sole_heights[start - 2], m.sole_heights[stop + 1]
        left, forward = m.shift(start - 2, stop + 2)
        spin = abs(m.heading[stop + 2] - m.heading[start - 3])
        stride = abs(np.diff(m.ankles[flight, :, 2])).max()
        wide = abs(np.diff(m.ankles[start - 2 : stop + 2, :, 0]))[:, 0]
        hands = m.hands[max(start - 5, 0) : stop + 5, :, 1].min(axis=1)
        if takeoff.max() > 0.12 and landing[takeoff.argmax()] > 0.12:
            label = f"hop_{_SIDES[takeoff.argmin()]}" if spin < 30 else ""
        elif stride > 0.4:
            label = "leap" if m.hip_height[flight].max() > 1.15 and forward > 0.8 else ""
        elif np.ptp(wide) > 0.22 and hands.max() > 1.45 and np.ptp(hands) > 0.4:
            label = "jack"
        elif max(takeoff.max(), landing.max()) > 0.12 or 35 < spin < 130:
            label = ""
        elif spin >= 130:
            label = "jump_spin"
        elif np.hypot(left, forward) > 0.3:
            label = f"jump_{way}" if (way := _direction(left, forward)) else ""
        else:
            rise = m.hip_height[flight].max()
            label = "jump_high" if rise > 1.27 else "jump_up" if rise > 1.07 else "bounce"
        if label:
            event = _around(m, label, start, stop, 0.55, 0.55)
            yield Event(label, max(event.start, earliest), min(event.stop, latest))


def _merge_rebounds(m: Measures, jumps: list[Event]) -> Iterator[Event]:
    """Hops, bounces and jumping jacks are one ongoing activity each, not jumps to count."""
    for label in sorted({jump.label for jump in jumps}):
        same = [jump for jump in jumps if jump.label == label]
        if not label.startswith(("hop", "jack", "bounce")):
            yield from same
            continue
        covered = np.zeros(m.frames, bool)
        for jump in same:
            covered[jump.start : jump.stop] = True
        trim = round(0.35 * m.fps)
        yield from (Event(label, a + trim, b - trim, True) for a, b in _lasting(m, covered, 1.7))


def _gaits(m: Measures) -> Iterator[Event]:
    left, forward = m.velocity.T
    angle = np.degrees(np.arctan2(left, forward))
    airborne = smooth((m.sole_heights.min(axis=1) > 0.025).astype(np.float32), 0.3 * m.fps)
    alternating = smooth(abs(np.diff(m.foot_speed))[:, 0], 0.25 * m.fps) > 0.8 * m.speed
    level = m.usually(m.sole_heights.min(axis=1) < 0.1, 0.3) & alternating
    running = (m.speed > 2.1) | ((m.speed > 1.4) & (airborne > 0.2))
    tall = m.usually((m.hip_height > 0.85) & (m.upright > 0.93))
    arms_down = m.usually(m.hands[..., 1].max(axis=1) < m.hip_height + 0.2)
    knee_lift = smooth(m.knees[..., 1].max(axis=1), 0.3 * m.fps)
    stepping = level & ~running & (m.speed > 0.27)
    walking = stepping & tall & arms_down & (knee_lift < 0.6)
    running &= level & m.usually((m.upright > 0.85) & (m.hands[..., 1].max(1) < m.head[:, 1]))
    ahead, behind, on_spot = abs(angle) < 30, abs(angle) > 145, level & (m.speed < 0.3) & tall
    lifting = smooth(m.sole_heights.max(axis=1), 0.25 * m.fps)
    swapping = smooth(abs(m.rate(np.sign(np.diff(m.sole_heights))[:, 0])), 0.4 * m.fps) / 2
    gaits = {
        "walk": walking & ahead,
        "walk_backward": walking & behind,
        "side_left": stepping & tall & (abs(angle - 90) < 35),
        "side_right": stepping & tall & (abs(angle + 90) < 35),
        "run": running & ahead,
        "run_backward": running & behind,
        "walk_crouched": stepping & ahead & m.usually(m.hip_height < 0.79) & (m.upright > 0.4),
        "march": stepping & ahead & tall & (knee_lift > 0.63),
        "walk_arms_out": stepping & ahead & m.usually(abs(m.hands[..., 0]).min(axis=1) > 0.5),
        "jog_on_spot": on_spot & (lifting > 0.08) & (swapping > 2.1),
        "march_on_spot": on_spot
        & (lifting > 0.08)
        & (swapping > 1)
        & (swapping <= 2.1)
        & arms_down,
        "stand": tall
        & arms_down
        & (m.speed < 0.1)
        & (abs(m.turn_rate) < 12)
        & m.usually((m.hand_speed.max(1) < 0.3) & (m.foot_speed.max(1) < 0.15))
        & (m.sole_heights.max(axis=1) < 0.04),
    }
    for label, flags in gaits.items():
        shortest_s = 1.5 if "spot" in label else 0.9 if "walk" in label or "march" in label else 0.6
        for start, stop in _lasting(m, m.usually(flags, 0.12), shortest_s):
            pace = np.quantile(m.speed[start:stop], 0.7)
            manner = ""
            if label == "walk":
                manner = "_slow" if pace < 0.72 else "_fast" if pace > 1.38 else ""
            elif label == "run":
                manner = "_fast" if pace > 3.3 else "_slow" if pace < 2.4 else ""
            straight = _lasting(m, abs(m.turn_rate[start:stop]) < 16, shortest_s)
            yield from (Event(label + manner, start + a, start + b, True) for a, b in straight)


def _turns(m: Measures) -> Iterator[Event]:
    for side, sign in zip(_SIDES, (1, -1), strict=True):
        for start, stop in runs(sign * m.turn_rate > 16):
            angle = sign * (m.heading[stop - 1] - m.heading[start])
            speed, seconds = m.speed[start:stop], (stop - start) / m.fps
            if m.upright[start:stop].min() < 0.85 or m.sole_heights[start:stop].min(1).max() > 0.15:
                continue
            if np.quantile(m.hands[start:stop, :, 1].max(axis=1), 0.8) > 1.35 and angle < 300:
                continue
            moving = m.velocity[start:stop, 1].mean() > 0.45
            gait = "run" if speed.mean() > 1.7 else "walk" if moving else "stand"
            if moving and angle > 230 and seconds > 2.5 and angle / seconds < 150:
                yield Event(f"{gait}_circle_{side}", start, stop, ongoing=True)
            elif not moving and speed.mean() > 0.45:
                continue
            elif 30 < angle < 60 and moving:
                yield Event(f"{gait}_veer_{side}", start, stop)
            elif 68 < angle < 115 and seconds < 4:
                yield Event(f"{gait}_turn_{side}", start, stop)
            elif 150 < angle < 210 and seconds < 5:
                yield Event(f"{gait}_around_{side}", start, stop)
            elif 290 < angle < 800 and not moving:
                yield Event(f"spin_{side}", start, stop)


def _arm_events(m: Measures) -> Iterator[Event]:
    settled = (m.upright > 0.85) & (m.hip_height > 0.8) & (m.speed < 0.3) & (abs(m.turn_rate) < 35)
    settled &= m.sole_heights.max(axis=1) < 0.1
    hands = m.hands - m.shoulders
    above, low = m.hands[..., 1] > m.head[:, 1:2] + 0.1, hands[..., 1] < -0.12
    level = (abs(hands[..., 1]) < 0.2) & (m.arm_reach > 0.43)
    poses = {
        "raise": above,
        "out": level & (hands[..., 0] * [1, -1] > 0.38),
        "reach": level & (hands[..., 2] > 0.38),
    }
    lowered = hands[..., 1] < -0.3
    for name, flags in poses.items():
        for side, holds, arms in (
            ("both", flags.all(axis=1), [0, 1]),
            ("left", flags[:, 0] & low[:, 1], [0]),
            ("right", flags[:, 1] & low[:, 0], [1]),
        ):
            for start, stop in _lasting(m, holds & settled, 0.3 if name == "raise" else 0.6):
                # From the last moment the arm hung to the next, where those are near.
                down, limit = lowered[:, arms].all(axis=1), round(1.3 * m.fps)
                since = np.flatnonzero(down[max(start - limit, 0) : start][::-1])
                until = np.flatnonzero(down[stop : stop + limit])
                margins = [(gap[0] / m.fps + 0.25) if len(gap) else 0.4 for gap in (since, until)]
                if stop - start < 5 * m.fps:
                    yield _around(m, f"{name}_{side}", start, stop, *margins)

    sway = m.rate(smooth(m.hands[..., 0], 0.05 * m.fps))
    for arm, side in enumerate(_SIDES):
        swings = _reversals(m, sway[:, arm], 0.3)
        waving = settled & (hands[:, arm, 1] > -0.08) & low[:, 1 - arm] & (swings > 2)
        for start, stop in _lasting(m, m.usually(waving, 0.15), 0.9):
            yield _around(m, f"wave_{side}", start, stop, 0.5, 0.5)
        thrust = (
            (m.arm_reach[:, arm] > 0.42)
            & (hands[:, arm, 2] > 0.25)
            & (abs(hands[:, arm, 1]) < 0.22)
        )
        for start, stop in runs(thrust & (m.upright > 0.8) & (m.speed < 0.7)):
            before = slice(max(start - 5, 0), start + 1)
            chambered = m.arm_reach[before, arm].min() < 0.3 and hands[before, arm, 1].max() < 0.15
            guarded = m.arm_reach[start, 1 - arm] < 0.36
            if (
                chambered
                and guarded
                and m.arm_reach[start:stop, arm].max() > 0.46
                and m.hand_speed[before, arm].max() > 2
                and stop - start < 0.5 * m.fps
            ):
                yield _around(m, f"punch_{side}", start, stop, 0.35, 0.35)
        wound_up = (hands[:, arm, 1] > 0.03) & (hands[:, arm, 2] < 0) & (m.upright > 0.7)
        for _, release in runs(wound_up & ~above[:, 1 - arm]):
            after = slice(release, release + round(0.35 * m.fps))
            if (hands[after, arm, 2] > 0.3).any() and m.hand_speed[after, arm].max() > 3.5:
                yield _around(m, f"throw_{side}", release, release, 1.1, 0.9)

    fists_up = (m.arm_reach < 0.37) & (hands[..., 1] > -0.25) & (hands[..., 2] > 0.05)
    guarding = (
        fists_up.all(axis=1)
        & (m.hip_height > 0.75)
        & (m.upright > 0.8)
        & (m.speed < 0.45)
        & (abs(m.turn_rate) < 30)
    )
    yield from (Event("guard", *span, True) for span in _lasting(m, guarding, 0.7))

    gap = distance(m.hands[:, 0], m.hands[:, 1])
    clapping = settled & m.usually(gap < 0.33) & (hands[..., 2].min(axis=1) > 0.12)
    clapping &= (_reversals(m, m.rate(gap), 0.45) > 2.5) & (abs(np.diff(hands[..., 1]))[:, 0] < 0.1)
    yield from (Event("clap", *span, True) for span in _lasting(m, m.usually(clapping, 0.15), 1))


def _reversals(m: Measures, velocity: Array, least_speed: float) -> Array:
    """How often per second a brisk movement changes direction."""
    brisk = np.flatnonzero(abs(velocity) > least_speed)
    flips = np.zeros(m.frames, np.float32)
    flips[brisk[1:][np.diff(np.sign(velocity[brisk])) != 0]] = m.fps
    return smooth(flips, 0.35 * m.fps)


def _leg_events(m: Measures) -> Iterator[Event]:
    for leg, side in enumerate(_SIDES):
        supported = (m.sole_heights[:, 1 - leg] < 0.08) & (m.hip_height > 0.7) & (m.upright > 0.3)
        for start, stop in runs(supported & (m.sole_heights[:, leg] > 0.12)):
            span, seconds = slice(start, stop), (stop - start) / m.fps
            ankle = m.ankles[span, leg]
            out = (ankle[:, 1] > 0.42) & (m.leg_reach[span, leg] > 0.7) & (ankle[:, 2] > -0.1)
            if out.any() and m.foot_speed[span, leg].max() > 3 and seconds < 1.5:
                if m.speed[span].mean() < 1 and abs(m.heading[stop - 1] - m.heading[start]) < 100:
                    yield _around(m, f"kick_{side}", start, stop, 0.45, 0.45)
            elif m.speed[span].mean() < 0.22 and np.ptp(m.heading[span]) < 45:
                if seconds > 1.8:
                    yield Event(f"balance_{_SIDES[1 - leg]}", start, stop, ongoing=True)
                elif m.knees[span, leg, 1].max() > 0.75 and seconds > 0.6:
                    yield _around(m, f"knee_{side}", start, stop, 0.3, 0.3)


def _whole_body_events(m: Measures) -> Iterator[Event]:
    for start, stop in _lasting(m, m.upright < -0.5, 0.15):
        on_hands = m.hands[start:stop, :, 1].min() < 0.2
        if on_hands and stop - start < 1.2 * m.fps and m.speed[start:stop].mean() > 0.5:
            yield _around(m, "cartwheel", start, stop, 1.2, 1.2)
    lively = m.usually((m.hand_speed.max(axis=1) > 0.6) & (m.foot_speed.max(axis=1) > 0.4), 0.5)
    yield from (Event("dance", *span, True) for span in _lasting(m, lively & (m.upright > 0.6), 3))


def find_events(m: Measures) -> list[Event]:
    """Events in order of their start. They may overlap, as a turn does the walk that it is in."""
    standing = (m.hip_height > 0.85) & (m.upright > 0.88)
    jumps = list(_merge_rebounds(m, list(_jumps(m))))
    others = [*_posture_events(m, standing), *_turns(m), *_arm_events(m), *_leg_events(m)]
    # A jump starts with a squat and swings the arms, and a wave raises a hand; neither is news.
    grander = [*jumps, *(event for event in others if event.label.startswith("wave"))]
    others = [
        event
        for event in others
        if not any(
            other is not event and min(other.stop, event.stop) - max(other.start, event.start) > 3
            for other in grander
        )
    ]
    found = [*jumps, *others, *_gaits(m), *_whole_body_events(m)]
    return sorted(found, key=lambda event: event.start)
