"""FBX, converted to and from glTF by an installed Blender."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from gambol.errors import GambolError

BLENDER_VARIABLE = "GAMBOL_BLENDER"
_TIMEOUT_S = 600
_SCRIPT = """
import sys, bpy
source, target, fps = sys.argv[-3:]
bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
if source.endswith(".fbx"):
    bpy.ops.import_scene.fbx(filepath=source, use_image_search=False, anim_offset=0)
    bpy.ops.export_scene.gltf(filepath=target, export_optimize_animation_size=False)
else:
    scene.render.fps = round(float(fps))
    scene.render.fps_base = scene.render.fps / float(fps)
    bpy.ops.import_scene.gltf(filepath=source, disable_bone_shape=True)
    scene.frame_start, scene.frame_end = (round(frame) for frame in bpy.data.actions[0].frame_range)
    bpy.ops.export_scene.fbx(
        filepath=target, add_leaf_bones=False, bake_anim_simplify_factor=0, path_mode="COPY",
        embed_textures=True, bake_anim_use_all_actions=False, bake_anim_use_nla_strips=False,
    )
"""


def _command() -> list[str]:
    program = os.environ.get(BLENDER_VARIABLE) or shutil.which("blender")
    if not program:
        raise GambolError(
            f"FBX needs Blender 4.2 or later: put `blender` on the PATH, or set {BLENDER_VARIABLE} "
            "to it or to a Python that has bpy"
        )
    if Path(program).name.lower().startswith("python"):
        return [program, "-c", _SCRIPT]
    flags = ["--background", "--factory-startup", "--disable-autoexec", "--python-exit-code", "1"]
    return [program, *flags, "--python-expr", _SCRIPT, "--"]


def _convert(content: bytes, source_name: str, target_name: str, fps: float) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, source_name), Path(folder, target_name)
        source.write_bytes(content)
        try:
            done = subprocess.run(
                [*_command(), str(source), str(target), str(fps)],
                capture_output=True,
                timeout=_TIMEOUT_S,
                errors="replace",
            )
        except subprocess.TimeoutExpired:
            raise GambolError(f"Blender did not finish within {_TIMEOUT_S} s") from None
        if not target.exists():
            reasons = [line for line in done.stderr.splitlines() if "Error" in line] or [
                "no reason given"
            ]
            raise GambolError(
                f"Blender could not convert it: {reasons[-1].replace(str(source), 'the file')}"
            )
        return target.read_bytes()


def to_glb(fbx: bytes) -> bytes:
    return _convert(fbx, "in.fbx", "out.glb", 0)


def from_glb(glb: bytes, fps: float) -> bytes:
    return _convert(glb, "in.glb", "out.fbx", fps)
