"""Joins events from different takes, where their poses match, into new captioned motions.

Takes are short and mostly walking. Joining gives each action at every length, in every order
and with every count, in the proportions that phrases.toml asks for.
"""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

import numpy as np

from gambol.arrays import Array
from gambol.features import NATIVE
from gambol.training.captioning.events import Event
from gambol.training.captioning.wording import describe, event_entry
from gambol.training.dataset import RULE_SOURCE, Item, Span

MAX_FRAMES = 200
_MIN_PIECE_FRAMES = 10
_MAX_MISMATCH = 0.75  # of pose descriptors, in metres
_CANDIDATES = 6
_POSTURES = ("sit", "floor", "lie", "fours", "kneel", "squat", "bend")
_COUNTING_SHARE = 0.15  # of the plans: one event, done one to five times


@dataclass
class _Step:
    label: str
    spoken: bool = True
    frames: int = 0  # for an ongoing activity, how long it lasts


class _NoMatch(Exception):
    pass


def _postures(label: str) -> tuple[str, str]:
    """The posture that an event starts in, and the one it ends in."""
    posture, _, change = label.partition("_")
    if posture not in _POSTURES or not change:
        return "stand", "stand"
    return ("stand" if change == "down" else posture), ("stand" if change == "up" else posture)


def _countable(label: str) -> bool:
    return "counted" in (event_entry(label) or {})


class Composer:
    def __init__(self, features: Array, events: list[Event], rng: Random) -> None:
        """`events` count their frames in rows of `features`."""
        self._rng = rng
        self._events: dict[str, list[Event]] = defaultdict(list)
        self._poses: dict[Event, Array] = {}
        for event in events:
            if event.stop - event.start >= _MIN_PIECE_FRAMES + 2:
                self._events[event.label].append(event)
                self._poses[event] = _pose_descriptors(features[event.start : event.stop])
        self._events = dict(self._events)
        self._labels = list(self._events)
        # A label with few examples is shown less, as it would only be learned by heart.
        self._weights = [
            (event_entry(label) or {}).get("weight", 1)
            * min(1, len(self._events[label]) / 8) ** 0.5
            for label in self._labels
        ]
        self._counting_weights = [
            weight * _countable(label)
            for label, weight in zip(self._labels, self._weights, strict=True)
        ]

    def compose(self) -> Item | None:
        """One new item, or None if the events drawn do not fit together."""
        if not self._labels:
            return None
        steps = self._plan()
        for _ in range(3):
            try:
                spans, lead_frames = self._realise(steps)
            except _NoMatch:
                continue
            if 28 <= sum(stop - start for start, stop in spans) <= MAX_FRAMES * 1.12:
                said = [(step.label, self._ongoing(step.label)) for step in steps if step.spoken]
                return Item(
                    spans, describe(said, self._rng), source=RULE_SOURCE, lead_frames=lead_frames
                )
        return None

    def _ongoing(self, label: str) -> bool:
        return self._events[label][0].ongoing

    def _usual_frames(self, label: str) -> int:
        if self._ongoing(label):
            return 110 if "circle" in label else 36
        return int(np.median([event.stop - event.start for event in self._events[label]]))

    def _filler(self, label: str, posture: str) -> str:
        """What goes on, unmentioned, beside an event."""
        if label == "leap" or label.startswith("run_"):
            return "run"
        if label.startswith("walk_"):
            return "walk"
        if label.startswith("punch") and "guard" in self._events:
            return "guard"
        return "stand" if posture == "stand" else f"{posture}_hold"

    def _plan(self) -> list[_Step]:
        rng, steps, posture = self._rng, list[_Step](), ""
        if rng.random() < _COUNTING_SHARE and any(self._counting_weights):
            label = rng.choices(self._labels, self._counting_weights)[0]
            repeats = rng.choices([1, 2, 3, 4, 5], [12, 42, 31, 10, 5])[0]
            return self._fill([_Step(label) for _ in range(repeats)])
        wanted = rng.choices([1, 2, 3], [44, 46, 10])[0]
        continues = rng.random() < 0.1  # the model is given an opening that the caption ignores
        for index, label in enumerate(
            rng.choices(self._labels, self._weights, k=wanted + continues)
        ):
            start, end = _postures(label)
            if index == 1 and not continues and rng.random() < 0.3 and "walk" in self._events:
                label, (start, end) = rng.choice(
                    [("walk", ("stand", "stand")), (label, (start, end))]
                )
            if posture and posture != start:
                changes = [f"{posture}_up"] * (posture != "stand") + [f"{start}_down"] * (
                    start != "stand"
                )
                steps += [
                    _Step(change, change.endswith("up") and rng.random() < 0.7)
                    for change in changes
                ]
            repeats = 2 if _countable(label) and rng.random() < 0.15 else 1
            steps += [_Step(label) for _ in range(repeats)]
            if continues and not index:
                steps = [_Step(label, spoken=False, frames=-1)]
            posture = end
        steps = [step for step in steps if step.label in self._events]
        return self._fill(steps)

    def _fill(self, steps: list[_Step]) -> list[_Step]:
        """Stretch the plan to a random length, with its own activities or with quiet ones."""
        rng = self._rng
        first, last = steps[0].label, steps[-1].label
        if (
            not self._ongoing(first)
            and steps[0].spoken
            and (first.startswith(("walk", "run")) or rng.random() < 0.9)
        ):
            steps.insert(0, _Step(self._filler(first, _postures(first)[0]), spoken=False))
        if not self._ongoing(last) and (last.startswith(("walk", "run")) or rng.random() < 0.85):
            steps.append(_Step(self._filler(last, _postures(last)[1]), spoken=False))
        steps = [step for step in steps if step.label in self._events]
        elastic = [step for step in steps if self._ongoing(step.label) and step.frames >= 0]
        for step in elastic:
            step.frames = self._usual_frames(step.label) if step.spoken else _MIN_PIECE_FRAMES
        needed = sum(
            step.frames if step in elastic else self._usual_frames(step.label) for step in steps
        )
        spare = max(MAX_FRAMES - needed, 0) * rng.random() ** 1.8
        # A quiet opening stays brief. Were a jump as likely at any time, few-step samples would
        # hold several faint ones.
        elastic = [s for s in elastic if s.spoken or s is steps[-1] or s.label in ("walk", "run")]
        shares = [
            rng.uniform(0.5, 1) * (1 if step.spoken else 0.5 if step is steps[-1] else 0.2)
            for step in elastic
        ]
        for step, share in zip(elastic, shares, strict=True):
            step.frames += int(spare * share / sum(shares))
        return steps

    def _realise(self, steps: list[_Step]) -> tuple[list[Span], int]:
        pieces: list[tuple[Event, int, int]] = []  # an event, and the frames of it that are used
        for step in steps:
            lacking = step.frames if self._ongoing(step.label) and step.frames > 0 else 1
            while lacking > 0:
                event, entry = self._next_piece(step.label, pieces)
                stop = event.stop - event.start
                if step.frames < 0:
                    entry = max(entry, stop - self._rng.randint(14, 26))
                elif event.ongoing:
                    stop = min(stop, entry + max(lacking, _MIN_PIECE_FRAMES) + 4)
                pieces.append((event, entry, stop))
                lacking -= stop - entry
        spans = [(event.start + entry, event.start + stop) for event, entry, stop in pieces]
        return spans, max(spans[0][1] - spans[0][0] - 4, 0) if steps[0].frames < 0 else 0

    def _next_piece(self, label: str, pieces: list[tuple[Event, int, int]]) -> tuple[Event, int]:
        """The best of a few events to follow on; the last piece is trimmed to meet it."""
        rng = self._rng
        options = rng.choices(
            self._events[label], k=_CANDIDATES * (2 if self._ongoing(label) else 1)
        )

        def entries(event: Event) -> int:
            return min(max(event.stop - event.start - 18, 4), 60) if event.ongoing else 3

        if not pieces:
            return options[0], rng.randrange(entries(options[0]))
        last, entry, stop = pieces[-1]
        earliest = min(
            max(stop - (14 if last.ongoing else 4), entry + _MIN_PIECE_FRAMES - 2), stop - 1
        )
        exits = self._poses[last][earliest:stop]
        starts = np.concatenate([self._poses[event][: entries(event)] for event in options])
        squared = (exits**2).sum(1)[:, None] + (starts**2).sum(1) - 2 * exits @ starts.T
        leave, start = divmod(int(squared.argmin()), len(starts))
        if squared[leave, start] > (_MAX_MISMATCH * (1 if last.label == label else 1.35)) ** 2:
            raise _NoMatch
        pieces[-1] = (last, entry, earliest + leave)
        for event in options:
            if start < entries(event):
                break
            start -= entries(event)
        return event, start


def _pose_descriptors(features: Array) -> Array:
    """Rows that are near each other where one frame can follow on from the other."""
    positions = features[:, NATIVE.slices["positions"]]
    arms = NATIVE.channels(
        "positions", joints=("LeftHand", "RightHand", "LeftForeArm", "RightForeArm")
    )
    weights: Array = np.where(arms[NATIVE.slices["positions"]], 0.6, 1)
    positions = positions * weights
    parts = [
        positions,
        2.5 * np.gradient(positions, axis=0),
        5 * features[:, NATIVE.slices["travel"]],
    ]
    return np.concatenate(parts, axis=1, dtype=np.float32)
