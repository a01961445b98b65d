"""Draws the mannequin with Pillow, from a camera that follows it."""

import textwrap
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gambol.arrays import Array
from gambol.formats.figure import capsules
from gambol.motion.clip import Clip
from gambol.motion.rotations import about_axis, rotate
from gambol.motion.signals import smooth

_VIEW = about_axis(0, 0.2) @ about_axis(1, 0.75)  # from the front right, above
_OVERSAMPLING = 2
_BACKGROUND, _GRID, _SHADOW, _INK = (247, 246, 243), (214, 212, 206), (222, 220, 214), (50, 52, 58)


class Camera:
    def __init__(self, clip: Clip, size: tuple[int, int]) -> None:
        self._size, parts = size, capsules(clip.skeleton)
        joints = [part.joint for part in parts]
        ends = np.array([(part.start, part.end) for part in parts], np.float32)
        self._ends = clip.positions[:, joints, None] + rotate(
            clip.world_rotations[:, joints, None], ends
        )
        self._radii = np.array([part.radii for part in parts])
        colours = np.array([part.colour for part in parts]) * 255
        self._lit, self._shaded = (
            [*map(tuple, (share * colours).astype(int).tolist())] for share in (1, 0.72)
        )
        self._body_m = max(float(np.ptp(clip.skeleton.rest_positions, axis=0).max()), 1e-3)
        centres = smooth(self._ends.mean(axis=(1, 2)), 0.15 * clip.fps)
        floor = min(float(self._ends[..., 1].min()), 0)
        centres[:, 1] = np.maximum(floor + 0.66 * self._body_m, centres[:, 1] - 0.2 * self._body_m)
        self._centres = centres

    def _project(self, points: Array, frame: int) -> tuple[Array, Array]:
        """Pixel positions, and pixels per metre at each point."""
        seen = rotate(_VIEW, points - self._centres[frame])
        distance = 3.2 * self._body_m
        scale = (
            _OVERSAMPLING
            * self._size[1]
            * 2.05
            / np.maximum(distance - seen[..., 2], 0.1 * distance)
        )
        return seen[..., :2] * scale[..., None] * (1, -1) + np.multiply(
            self._size, _OVERSAMPLING / 2
        ), scale

    def picture(self, frame: int, caption: str = "") -> Image.Image:
        image = Image.new(
            "RGB", (self._size[0] * _OVERSAMPLING, self._size[1] * _OVERSAMPLING), _BACKGROUND
        )
        pen = ImageDraw.Draw(image)
        spacing = 0.5 * 10 ** round(np.log10(self._body_m / 1.6))
        middle = np.round(self._centres[frame] / spacing) * (1, 0, 1)
        lines = np.array([[(k, 0, -4), (k, 0, 4)] for k in range(-4, 5)])
        for line in self._project(
            (np.concatenate([lines, lines[..., ::-1]]) + middle) * spacing, frame
        )[0]:
            pen.line(line.ravel().tolist(), _GRID, _OVERSAMPLING)

        shadows, scales = self._project(self._ends[frame] * (1, 0, 1), frame)
        for ends, radii in zip(
            shadows.tolist(), (scales * self._radii * 0.6).tolist(), strict=True
        ):
            _capsule(pen, ends, radii, _SHADOW)
        pixels, scales = self._project(self._ends[frame], frame)
        radii = scales * self._radii
        layers = (
            (pixels.tolist(), radii.tolist(), self._shaded),
            ((pixels - 0.16 * radii[..., None]).tolist(), (0.74 * radii).tolist(), self._lit),
        )
        for part in np.argsort(scales.mean(axis=1)).tolist():
            for ends, sizes, colours in layers:
                _capsule(pen, ends[part], sizes[part], colours[part])
        image = image.reduce(_OVERSAMPLING)
        if caption:
            label(image, caption)
        return image


def label(image: Image.Image, text: str, top: int = 4) -> None:
    image.paste(_INK, (6, top), _lettering(text, image.width))


@lru_cache(64)
def _lettering(text: str, width: int) -> Image.Image:
    """A mask, since a video has the same caption on every frame."""
    mask, wrapped = (
        Image.new("L", (width, 56)),
        textwrap.fill(text, max(width // 7, 8), max_lines=3),
    )
    ImageDraw.Draw(mask).text((0, 0), wrapped, 255, ImageFont.load_default(13))
    return mask


def _capsule(
    pen: ImageDraw.ImageDraw, ends: list[list[float]], radii: list[float], colour: tuple[int, ...]
) -> None:
    (x0, y0), (x1, y1) = ends
    r0, r1 = radii
    span = max(((x1 - x0) ** 2 + (y1 - y0) ** 2) ** 0.5, 1e-6)
    dx, dy = (y0 - y1) / span, (x1 - x0) / span
    corners = [
        (x0 + dx * r0, y0 + dy * r0),
        (x1 + dx * r1, y1 + dy * r1),
        (x1 - dx * r1, y1 - dy * r1),
        (x0 - dx * r0, y0 - dy * r0),
    ]
    pen.polygon(corners, colour)
    pen.circle((x0, y0), r0, colour)
    pen.circle((x1, y1), r1, colour)
