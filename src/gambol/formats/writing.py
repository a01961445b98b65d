"""Writes a clip in the format that a file name asks for."""

from pathlib import Path

from gambol.errors import GambolError
from gambol.files import PathLike, write_bytes
from gambol.formats import bvh, fbx, npy, smpl
from gambol.formats.gltf.writing import animated
from gambol.formats.preview import page
from gambol.motion.clip import Clip

WRITABLE = (".glb", ".gltf", ".bvh", ".fbx", ".npy", ".npz", ".html", ".png", ".gif", ".mp4")


def check_writable(path: PathLike) -> str:
    """The path's suffix, if we can write it."""
    suffix = Path(path).suffix.lower()
    if suffix not in WRITABLE:
        raise GambolError(f"cannot write {path}: the name must end in {', '.join(WRITABLE)}")
    return suffix


def encode(clip: Clip, name: PathLike) -> bytes:
    match suffix := check_writable(name):
        case ".glb":
            return animated(clip).to_glb()
        case ".gltf":
            return animated(clip).to_gltf()
        case ".bvh":
            return bvh.encode(clip)
        case ".fbx":
            document = animated(clip)
            del document.json["animations"][1:]  # Blender bakes one
            return fbx.from_glb(document.to_glb(), clip.fps)
        case ".npy":
            return npy.encode(clip, features="features" in Path(name).stem.lower())
        case ".npz":
            return smpl.encode(clip)
        case ".html":
            return page.encode_html(clip)
    from gambol.formats.preview import pictures  # needs the video extra

    if suffix == ".gif":
        return pictures.encode_gif([clip])
    return pictures.encode_png(clip) if suffix == ".png" else pictures.encode_mp4(clip)


def write(clip: Clip, path: PathLike) -> None:
    write_bytes(path, encode(clip, path))


notebook_view = page.inline_frame
