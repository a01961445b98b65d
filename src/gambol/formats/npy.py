"""Research arrays in .npy files: feature rows, joint positions and MDM's results.npy."""

import io
from dataclasses import replace
from typing import Any

import numpy as np

from gambol.errors import GambolError
from gambol.formats import humanml3d
from gambol.formats.joint_arrays import KIT_NAMES, clip_from_positions, joint_positions
from gambol.formats.pickles import load_npy
from gambol.motion.clip import Clip, check_size

_JOINT_COUNTS = (21, 22, 24)


def _clip(array: Any, fps: float | None) -> Clip:
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f" or not array.size:
        raise GambolError("it does not hold an array of floats")
    for benchmark in humanml3d.BENCHMARKS:
        if array.shape[1:] == (benchmark.width,):
            if not np.isfinite(array).all():
                raise GambolError("the features hold NaN")
            if (
                array[:, 3].min() < -0.2 / benchmark.metres_per_unit
                or abs(array[:, -4:] - 0.5).mean() > 0.8
            ):
                raise GambolError(
                    "the features look normalised; multiply by Std and add Mean first"
                )
            array = humanml3d.decode(array, benchmark)
    if array.ndim != 3 or array.shape[1] not in _JOINT_COUNTS or array.shape[2] != 3:
        raise GambolError(
            f"the shape {array.shape} is neither (T, 263 or 251) features nor "
            "(T, 21, 22 or 24, 3) positions"
        )
    fps = fps or (humanml3d.KIT if array.shape[1] == len(KIT_NAMES) else humanml3d.HUMANML3D).fps
    check_size(len(array), array.shape[1], fps)
    return clip_from_positions(array, fps)


def parse(content: bytes, fps: float | None) -> list[Clip]:
    """These files store no rate; without `fps` it is their dataset's."""
    loaded = load_npy(content)
    if isinstance(loaded, dict):
        if not {"motion", "text", "lengths"} <= set(loaded):
            raise GambolError("not MDM's results: it lacks motion, text or lengths")
        rows = zip(loaded["motion"], loaded["text"], loaded["lengths"], strict=True)
        return [
            replace(_clip(motion.transpose(2, 0, 1)[:frames], fps), info={"prompt": str(text)})
            for motion, text, frames in rows
        ]
    widths = [benchmark.width for benchmark in humanml3d.BENCHMARKS]
    batched = isinstance(loaded, np.ndarray) and (
        loaded.ndim == 4 or (loaded.ndim == 3 and loaded.shape[2] in widths)
    )
    return [_clip(array, fps) for array in (loaded if batched and len(loaded) else [loaded])]


def encode(clip: Clip, *, features: bool) -> bytes:
    """HumanML3D's features or joint positions; both are at 20 fps, as no rate can be stored."""
    positions, stream = joint_positions(clip.resampled(humanml3d.HUMANML3D.fps)), io.BytesIO()
    if features and len(positions) < 2:
        raise GambolError("features need at least two frames")
    np.save(stream, humanml3d.encode(positions, humanml3d.HUMANML3D) if features else positions)
    return stream.getvalue()
