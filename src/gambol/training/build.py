"""Builds a training set from folders of takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from gambol import formats
from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import NATIVE, Layout, layout_named
from gambol.features.benchmarks import BenchmarkLayout
from gambol.files import PathLike
from gambol.formats.joint_arrays import has_our_joints
from gambol.motion.body import pair
from gambol.motion.clip import Clip
from gambol.motion.feet import plant_feet
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.retarget import to_body
from gambol.progress import track
from gambol.training.captioning.events import Event
from gambol.training.captioning.rules import rule_items, take_events
from gambol.training.collector import Collector
from gambol.training.dataset import Dataset, Item
from gambol.training.research_sets import read_research_set
from gambol.training.takes import SourceTake, find_takes

MIN_SECONDS = 1.0
MAX_CAPTION_CHARACTERS = 600  # ordinary text of this length is well within what encoders read
_GLITCH_DEGREES = 100  # between two frames
_NOTABLE_FLOOR_M = 0.15
_TAKES_FOR_WORKERS = 80  # fewer are done before a worker process has started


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


def _prepare(
    take: SourceTake, layout: Layout, rules: bool, options: formats.ReadOptions
) -> _Prepared:
    try:
        source = formats.read(take.path, replace(options, animation=take.animation))
        if source.seconds < MIN_SECONDS:
            raise GambolError(f"it lasts {source.seconds:.2f} s, under {MIN_SECONDS:g} s")
        source = source.resampled(layout.fps)
        clip, floor = to_body(source, Humanoid(source.skeleton, options.bones, source))
    except (GambolError, OSError) as error:
        return _Prepared(
            notes=[f"left out {take.name}: {str(error).removeprefix(f'{take.path}: ')}"]
        )
    # The published extraction takes positions as they were captured, without our clean-up.
    published = isinstance(layout, BenchmarkLayout)
    encoded = layout.encode(
        source
        if published and has_our_joints(source)
        else clip
        if published
        else plant_feet(clip, OURS)
    )
    prepared, glitches = _Prepared(encoded), _glitches(clip)
    if glitches.any():
        first_s = glitches.argmax() / clip.fps
        prepared.notes.append(
            f"glitch in {take.name}: a joint turns over {_GLITCH_DEGREES}° "
            f"in a frame at {first_s:.1f} s"
        )
    if abs(floor) > _NOTABLE_FLOOR_M:
        prepared.notes.append(f"floor of {take.name}: found at {floor:+.2f} m and moved to 0")
    if rules and take.split == "train" and prepared.features is not None:
        captions = [row.caption for row in take.rows if row.caption]
        prepared.events = take_events(prepared.features, captions, glitches)
    return prepared


def _written_items(source: SourceTake, frames: int, fps: float, collector: Collector) -> list[Item]:
    items = []
    for row in source.rows:
        start, stop = round(row.start_s * fps), round(min(row.end_s * fps, frames))
        if stop - start < MIN_SECONDS * fps - 1:
            reason = f"from {row.start_s:g} s it covers under {MIN_SECONDS:g} s of the take"
            collector.leave_out(f"a caption of {source.name}", reason)
        elif len(row.caption) > MAX_CAPTION_CHARACTERS:
            reason = f"it is over {MAX_CAPTION_CHARACTERS} characters long"
            collector.leave_out(f"a caption of {source.name}", reason)
        elif row.caption or row.action:
            weight = min((stop - start) / fps / 6, 3) ** 0.4  # longer stretches count a little more
            items.append(
                Item(
                    [(start, stop)],
                    row.caption,
                    source=row.source,
                    action=row.action,
                    weight=weight,
                )
            )
    return items


def build_dataset(
    folders: Sequence[Path],
    output: PathLike,
    *,
    features: str = NATIVE.name,
    more_captions: Sequence[Path] = (),
    rule_captions: bool = True,
    seed: int = 0,
    options: formats.ReadOptions | None = None,
) -> Dataset:
    """From folders of takes with a captions.csv, or from one research dataset."""
    if len(folders) == 1 and (research := read_research_set(folders[0])):
        return research.save(output)
    layout, options = layout_named(features), options or formats.ReadOptions()
    collector, rules = Collector(layout), rule_captions and layout is NATIVE
    sources, collector.notes = find_takes(folders, more_captions)
    workers = Parallel(-1 if len(sources) > _TAKES_FOR_WORKERS else 1, return_as="generator")
    results = workers(delayed(_prepare)(take, layout, rules, options) for take in sources)
    events = {}
    for prepared, source in zip(
        track(results, len(sources), "Reading takes"), sources, strict=True
    ):
        collector.notes += prepared.notes
        if prepared.features is not None:
            items = _written_items(source, len(prepared.features), layout.fps, collector)
            take = collector.add(source.name, source.split, prepared.features, items)
            if take and source.split == "train":
                events[take] = prepared.events
    if rules:
        collector.items += rule_items(collector.table(), events, seed)
    return collector.save(output)
