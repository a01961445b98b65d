"""Contact sheets, GIFs and MP4s."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from gambol.errors import GambolError
from gambol.formats.preview.drawing import Camera, label
from gambol.motion.clip import Clip

MAX_GIF_SECONDS = 120  # Pillow holds every frame in memory
_GIF_FPS = 20  # GIF counts in hundredths of a second, so 30 fps cannot be said
_SHEET_CELL = (150, 220)


def _caption(clip: Clip) -> str:
    seed = clip.info.get("seed")
    return str(clip.info.get("prompt") or "") + ("" if seed is None else f" (seed {seed})")


def contact_sheet(clips: Sequence[Clip], columns: int = 10) -> Image.Image:
    """A row of evenly spaced poses for each clip."""
    width, height = _SHEET_CELL
    sheet = Image.new("RGB", (width * columns, height * len(clips)))
    for row, clip in enumerate(clips):
        shown = np.linspace(0, len(clip) - 1, columns).round().astype(int).tolist()
        strip = Image.new("RGB", (sheet.width, height))
        for column, frame in enumerate(shown):
            cell = Camera(clip[frame : frame + 1], _SHEET_CELL).picture(0)
            label(cell, f"{frame / clip.fps:.1f} s", top=height - 20)
            strip.paste(cell, (column * width, 0))
        label(strip, _caption(clip))
        sheet.paste(strip, (0, row * height))
    return sheet


def encode_png(clip: Clip) -> bytes:
    stream = io.BytesIO()
    contact_sheet([clip]).save(stream, "PNG")
    return stream.getvalue()


def frames(clips: Sequence[Clip], size: tuple[int, int], columns: int = 1) -> Iterator[Image.Image]:
    """The clips side by side; a shorter one holds its last pose."""
    cameras = [Camera(clip, size) for clip in clips]
    for frame in range(max(map(len, clips))):
        page = Image.new("RGB", (size[0] * columns, size[1] * -(-len(clips) // columns)), "white")
        for index, (clip, camera) in enumerate(zip(clips, cameras, strict=True)):
            row, column = divmod(index, columns)
            page.paste(
                camera.picture(min(frame, len(clip) - 1), _caption(clip)),
                (column * size[0], row * size[1]),
            )
        yield page


def encode_gif(
    clips: Sequence[Clip], size: tuple[int, int] = (360, 360), columns: int = 1
) -> bytes:
    if max(clip.seconds for clip in clips) > MAX_GIF_SECONDS:
        raise GambolError(f"a GIF is limited to {MAX_GIF_SECONDS} s; write an .mp4")
    pages, stream = (
        frames([clip.resampled(_GIF_FPS) for clip in clips], size, columns),
        io.BytesIO(),
    )
    first = next(pages).quantize(96)
    rest = (page.quantize(palette=first, dither=Image.Dither.NONE) for page in pages)
    first.save(
        stream,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=1000 // _GIF_FPS,
        loop=0,
        optimize=False,
    )
    return stream.getvalue()


def encode_mp4(clip: Clip, size: tuple[int, int] = (640, 480)) -> bytes:
    import av

    rate, stream = min(round(clip.fps), 60), io.BytesIO()
    with av.open(stream, "w", format="mp4") as container:
        video = container.add_stream("h264", rate, {"preset": "veryfast"})
        codec = video.codec_context
        codec.width, codec.height = size
        codec.pix_fmt = "yuv420p"
        codec.thread_type = "FRAME"  # so that frames are encoded while the next is drawn
        for page in frames([clip.resampled(rate)], size):
            container.mux(video.encode(av.VideoFrame.from_image(page)))
        container.mux(video.encode())
    return stream.getvalue()
