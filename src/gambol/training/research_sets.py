"""Reads the HumanML3D, KIT, HumanAct12 and UESTC folders as training sets."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import ACTION, action_classes, layout_named
from gambol.features.statistics import find_statistics
from gambol.formats.humanml3d import BENCHMARKS
from gambol.formats.pickles import load_npy, load_pickle
from gambol.motion.rotations import about_axis, from_rotation_vectors, rotate
from gambol.tables import read_text
from gambol.training.collector import Collector
from gambol.training.dataset import SPLITS, Item

_FRAME_RANGE = {"humanml3d": (40, 200), "kit": (24, 200)}
_CAPTION_FPS = 20  # the published loader uses this for KIT too
_UESTC_NAME = re.compile(r"a(\d+)_d(\d+)_p(\d+)_c(\d+)")
_UESTC_SHORTEST_TRAINING_FRAMES = 45
_UESTC_TRAINING_SUBJECTS = {
    1, 2, 6, 12, 13, 16, 21, 24, 28, 29, 30, 31, 33, 35, 39, 41, 42, 45, 47, 50, 52, 54, 55, 57, 59,
    61, 63, 64, 67, 69, 70, 71, 73, 77, 81, 84, 86, 87, 88, 90, 91, 93, 96, 99, 102, 103, 104, 107,
    108, 112, 113,
}  # fmt: skip


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).split("\n") if line.strip()]


def caption_items(lines: list[str], frames: int, frame_range: tuple[int, int]) -> list[Item]:
    """Items for `caption#word/POS …#start#end` lines; spans count from the clip's first frame."""
    items, (shortest, too_long) = [], frame_range
    for line in lines if shortest <= frames < too_long else []:
        try:
            caption, tagged, *times = line.rsplit("#", 3)
            start, end = (
                0 if math.isnan(time) else int(_CAPTION_FPS * time) for time in map(float, times)
            )
        except ValueError, OverflowError:
            raise GambolError(
                f"the caption line {line[:40]!r} is not caption#words#start#end"
            ) from None
        span = (max(start, 0), min(end, frames)) if start or end else (0, frames)
        if span[1] - span[0] >= shortest:
            items.append(Item([span], caption.strip(), tagged_words=tagged.strip()))
    return items


def _text_benchmark(folder: Path) -> Collector:
    listed = [
        (s, name)
        for s in SPLITS
        if (folder / f"{s}.txt").is_file()
        for name in _lines(folder / f"{s}.txt")
    ]
    if not listed:
        raise GambolError(f"{folder} has no train.txt, val.txt or test.txt that lists clips")
    widths = {benchmark.width: benchmark.name for benchmark in BENCHMARKS}
    origin = f"the dataset (github.com/EricGuo5513/HumanML3D), and belong in {folder}"
    mean = load_npy((folder / "Mean.npy").read_bytes()) if (folder / "Mean.npy").is_file() else ()
    layout = layout_named(widths.get(len(mean), "humanml3d"))
    collector = Collector(
        layout, find_statistics([folder], ("Mean.npy", "Std.npy"), layout.width, origin)
    )
    for split, name in listed:
        try:
            features = np.atleast_2d(
                load_npy((folder / "new_joint_vecs" / f"{name}.npy").read_bytes())
            )
            if features.shape[1:] != (layout.width,):
                raise GambolError(f"its shape is {features.shape}")
            items = caption_items(
                _lines(folder / "texts" / f"{name}.txt"), len(features), _FRAME_RANGE[layout.name]
            )
            if not items:
                raise GambolError(
                    "it has {} frames or no caption; {} to {} are kept".format(
                        len(features), *np.subtract(_FRAME_RANGE[layout.name], (0, 1))
                    )
                )
            collector.add(name, split, features, items)
        except FileNotFoundError as error:
            collector.leave_out(
                name, f"{Path(error.filename).relative_to(folder).as_posix()} is missing"
            )
        except GambolError as error:
            collector.leave_out(name, str(error))
    return collector


def _add_action(
    collector: Collector, name: str, split: str, rotations: Array, travel: Array, label: int
) -> None:
    if len(rotations) < 2:
        collector.leave_out(name, "it has under two frames")
        return
    rows = np.minimum(
        np.arange(max(len(rotations), action_classes.SAMPLE_FRAMES)), len(rotations) - 1
    )
    item = Item([(0, len(rows))], "", action=collector.actions[label])
    collector.add(name, split, ACTION.pack(rotations, travel)[rows], [item])


def _smpl_rotations(poses: Array) -> Array:
    return from_rotation_vectors(np.asarray(poses, np.float32).reshape(-1, 24, 3))


def _humanact12(folder: Path) -> Collector:
    data, collector = (
        load_pickle(folder / "humanact12poses.pkl"),
        Collector(ACTION, actions=action_classes.HUMANACT12),
    )
    for index, (poses, joints, label) in enumerate(
        zip(data["poses"], data["joints3D"], data["y"], strict=True)
    ):
        _add_action(
            collector, f"clip {index}", "train", _smpl_rotations(poses), joints[:, 0], int(label)
        )
    return collector


def _uestc_clips(folder: Path) -> Iterator[tuple[str, int, Array, Array]]:
    fits, travels = (
        load_pickle(folder / "vibe_cache_refined.pkl"),
        load_pickle(folder / "globtrans_usez.pkl"),
    )
    names, counts = (
        _lines(folder / "info" / "names.txt"),
        _lines(folder / "info" / "num_frames_min.txt"),
    )
    for name, count, poses, joints, travel in zip(
        names, counts, fits["pose"], fits["joints3d"], travels, strict=True
    ):
        frames = min(int(count), len(poses))
        yield name, frames, _smpl_rotations(poses[:frames]), joints[:frames, 8] + travel[:frames]


def _uestc(folder: Path) -> Collector:
    named = folder / "info" / "action_classes.txt"
    collector = Collector(
        ACTION, actions=_lines(named) if named.is_file() else action_classes.UESTC
    )
    for name, frames, rotations, travel in _uestc_clips(folder):
        match = _UESTC_NAME.match(name)
        if not match:
            raise GambolError(f"{name!r} is not a UESTC clip name")
        label, view, subject, side = map(int, match.groups())
        split = "train" if subject in _UESTC_TRAINING_SUBJECTS else "test"
        if side != 1 and view == 8:
            collector.leave_out(name, "its camera moves")
        elif split == "train" and frames < _UESTC_SHORTEST_TRAINING_FRAMES:
            collector.leave_out(name, f"it has only {frames} frames")
        else:
            to_front = about_axis(1, np.radians(-45.0 * view * (side != 1)))
            rotations[:, 0] = to_front @ rotations[:, 0]
            _add_action(collector, name, split, rotations, rotate(to_front, travel), label)
    return collector


_READERS = {
    "new_joint_vecs": _text_benchmark,
    "humanact12poses.pkl": _humanact12,
    "vibe_cache_refined.pkl": _uestc,
}


def read_research_set(folder: Path) -> Collector | None:
    """None if the folder is not one of these datasets."""
    for marker, reader in _READERS.items():
        if (folder / marker).exists():
            try:
                return reader(folder)
            except GambolError:
                raise
            except (LookupError, TypeError, ValueError) as error:
                raise GambolError(
                    f"{folder} is not laid out as its dataset is published ({error!r})"
                ) from None
    return None
