"""Builds a training set from folders of takes."""

import os
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from gambol import formats
from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import NATIVE, Layout, layout_named
from gambol.files import PathLike
from gambol.motion.body import pair
from gambol.motion.clip import Clip
from gambol.motion.feet import plant_feet
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.retarget import to_body
from gambol.progress import track
from gambol.training.captioning.events import Event
from gambol.training.captioning.rules import rule_items, take_events
from gambol.training.dataset import Dataset, Item, Take, measure_statistics
from gambol.training.takes import SourceTake, find_takes

MIN_SECONDS = 1.0
_GLITCH_DEGREES = 100  # between two frames
_NOTABLE_FLOOR_M = 0.15
_TAKES_PER_WORKER = 40  # fewer are done before a worker process has started


@dataclass
class _Prepared:
    features: Array | None = None
    events: list[Event] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _glitches(clip: Clip) -> Array:
    """(T,) frames at which a joint snaps round. Wrists are too noisy to judge by."""
    rotations = np.delete(clip.world_rotations, pair("Hand"), axis=1)
    traces = np.einsum("tjab,tjab->tj", rotations[1:], rotations[:-1])
    return np.append(False, traces.min(axis=1) < 1 + 2 * np.cos(np.radians(_GLITCH_DEGREES)))


def _prepare(take: SourceTake, layout: Layout, rules: bool, options: formats.ReadOptions) -> _Prepared:
    try:
        source = formats.read(take.path, options)
        if source.seconds < MIN_SECONDS:
            raise GambolError(f"it lasts {source.seconds:.2f} s, under {MIN_SECONDS:g} s")
        source = source.resampled(layout.fps)
        clip, floor = to_body(source, Humanoid(source.skeleton, options.bones, source))
    except (GambolError, OSError) as error:
        return _Prepared(notes=[f"left out {take.name}: {str(error).removeprefix(f'{take.path}: ')}"])
    prepared, glitches = _Prepared(layout.encode(plant_feet(clip, OURS))), _glitches(clip)
    if glitches.any():
        first_s = glitches.argmax() / clip.fps
        prepared.notes.append(f"glitch in {take.name}: a joint turns over {_GLITCH_DEGREES}° in a frame at {first_s:.1f} s")
    if abs(floor) > _NOTABLE_FLOOR_M:
        prepared.notes.append(f"floor of {take.name}: found at {floor:+.2f} m and moved to 0")
    if rules and take.split == "train" and prepared.features is not None:
        captions = [row.caption for row in take.rows if row.caption]
        prepared.events = take_events(prepared.features, captions, glitches)
    return prepared


def _written_items(source: SourceTake, take: Take, fps: float, notes: list[str]) -> list[Item]:
    items, frames = [], take.stop - take.start
    for row in source.rows:
        start, stop = round(row.start_s * fps), round(min(row.end_s * fps, frames))
        if stop - start < MIN_SECONDS * fps:
            notes.append(f"left out a caption of {take.name}: from {row.start_s:g} s it covers under {MIN_SECONDS:g} s of the take")
        elif row.caption or row.action:
            span = (take.start + start, take.start + stop)
            items.append(Item([span], row.caption, take.split, row.source, row.action))
    # Each stretch counts once, however many captions it has; longer ones count a little more.
    captions_of = Counter(item.spans[0] for item in items)
    return [
        item._replace(weight=round(min(item.frames / fps / 6, 3) ** 0.4 / captions_of[item.spans[0]], 4))
        for item in items
    ]


def build_from_takes(
    folders: Sequence[Path],
    output: PathLike,
    *,
    features: str = NATIVE.name,
    more_captions: Sequence[Path] = (),
    rule_captions: bool = True,
    options: formats.ReadOptions | None = None,
) -> Dataset:
    layout = layout_named(features)
    sources, notes = find_takes(folders, more_captions)
    rules = rule_captions and layout is NATIVE
    workers = Parallel(-1 if len(sources) > _TAKES_PER_WORKER * 2 else 1, return_as="generator")
    results = workers(delayed(_prepare)(take, layout, rules, options or formats.ReadOptions()) for take in sources)

    takes, items, events, row = [], [], {}, 0
    with tempfile.TemporaryFile() as spill:  # so that memory does not grow with the corpus
        for source, prepared in zip(sources, track(results, len(sources), "Reading takes"), strict=True):
            notes += prepared.notes
            if prepared.features is not None:
                takes.append(Take(source.name, row, row + len(prepared.features), source.split))
                row = takes[-1].stop
                spill.write(prepared.features.tobytes())
                items += _written_items(source, takes[-1], layout.fps, notes)
                if source.split == "train":
                    events[takes[-1]] = prepared.events
        if not takes:
            raise GambolError(f"no usable take in {folders[0]}" + (f"; {notes[0]}" if notes else ""))
        spill.flush()
        table = np.asarray(np.memmap(spill, np.float32, "r", shape=(row, layout.width)))
        if rules:
            items += rule_items(table, events)
        actions = sorted({item.action for item in items if item.action})
        mean, deviation = measure_statistics(layout, table, takes)
        Dataset(layout, table, mean, deviation, takes, items, actions, list(dict.fromkeys(notes))).save(output)
    return Dataset.load(output)
