"""Rule captions for a training set: of stretches of takes, and of newly joined motions."""

import re
from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np

from gambol.arrays import Array
from gambol.features import NATIVE
from gambol.training.captioning.composer import MAX_FRAMES, Composer
from gambol.training.captioning.events import Event, find_events
from gambol.training.captioning.measures import Measures
from gambol.training.captioning.wording import describe, event_entry
from gambol.training.dataset import RULE_SOURCE, Item, Take

_FRAMES_PER_COMPOSED_ITEM = 14
_MAX_COMPOSED_ITEMS = 60_000
_FRAMES_PER_WINDOW_TRIED = 12
_UNEDITED_SHARE = 0.25  # of the rule captions' weight


def take_events(features: Array, captions: list[str], glitches: Array) -> list[Event]:
    """The take's events, less those that hold a glitch or that its captions give no hint of."""
    if len(features) < NATIVE.fps:
        return []
    text = " ".join(captions).lower()
    return [
        event
        for event in find_events(Measures(NATIVE.decode(features, NATIVE.fps)))
        if (entry := event_entry(event.label))
        and not glitches[event.start : event.stop].any()
        and (re.search(entry.get("cues", ""), text) or not (captions or entry.get("needs_cue")))
    ]


def _window_labels(
    events: list[Event], turns: Array, start: int, stop: int
) -> list[tuple[str, bool]]:
    """What happens in the frames, in order; nothing if they hold much that the rules cannot
    name."""
    covered, turning, found = np.zeros(stop - start, bool), np.zeros(stop - start, bool), []
    inside = [event for event in events if event.start < stop and event.stop > start]
    for event in sorted(inside, key=lambda event: event.ongoing):
        span = slice(max(event.start - start, 0), min(event.stop, stop) - start)
        fresh, size = int((~covered[span]).sum()), event.stop - event.start
        if not event.ongoing or "circle" in event.label:
            if fresh < 0.85 * size:
                return []
            found.append((span.start, event))
        elif fresh >= 16:
            found.append((span.start, event))
        covered[span] = True
        turning[span] |= bool(re.search("turn|veer|around|circle|spin", event.label))
    if covered.mean() < 0.75 or abs(np.degrees(turns[start:stop][~turning].sum())) > 22:
        return []
    labels = [
        (event.label, event.ongoing) for _, event in sorted(found, key=lambda entry: entry[0])
    ]
    spoken = [label for label in labels if not re.fullmatch("stand|guard|.*_hold", label[0])]
    return spoken or labels


def rule_items(features: Array, events: dict[Take, list[Event]], seed: int = 0) -> list[Item]:
    rng = Random(seed)
    windows, pool = [], []
    for take, found in events.items():
        frames = take.stop - take.start
        pool += [replace(e, start=e.start + take.start, stop=e.stop + take.start) for e in found]
        for _ in range(frames // _FRAMES_PER_WINDOW_TRIED if found and frames >= 30 else 0):
            size = min(frames, int(30 * (MAX_FRAMES / 30) ** rng.random()))
            start = rng.randint(0, frames - size)
            labels = _window_labels(found, features[take.start : take.stop, 0], start, start + size)
            if 0 < len(set(labels)) <= 3 and len(labels) <= 5:
                spans = [(take.start + start, take.start + start + size)]
                windows.append(
                    (frozenset(labels), Item(spans, describe(labels, rng), source=RULE_SOURCE))
                )

    composer = Composer(features, pool, rng)
    wanted = sum(take.stop - take.start for take in events) // _FRAMES_PER_COMPOSED_ITEM
    composed = [
        item for _ in range(min(wanted, _MAX_COMPOSED_ITEMS)) if (item := composer.compose())
    ]
    # Rare actions count for more, or nearly every window would be a walk.
    counts = Counter(labels for labels, _ in windows)
    total = sum(counts[labels] ** -0.5 for labels, _ in windows)
    scale = max(len(composed), 1) * _UNEDITED_SHARE / (1 - _UNEDITED_SHARE) / max(total, 1e-9)
    return composed + [
        item._replace(weight=round(scale * counts[labels] ** -0.5, 4)) for labels, item in windows
    ]
