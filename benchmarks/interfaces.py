"""Times every call on a usual input (6 s) and on one ten times as long.

python benchmarks/interfaces.py

With `upc-pymotion`, `bvhio` and `pygltflib` installed, their calls are timed too.
"""

import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from common import median_seconds, print_table

import gambol
from gambol.formats.joint_arrays import clip_from_positions, joint_positions
from gambol.motion.body import BODY
from gambol.motion.humanoid import Humanoid

PROMPT = "a person walks forward"


def controls(model, seconds):
    generate = partial(model.generate, PROMPT, seconds=seconds, seed=0)
    take = gambol.formats.parse_clips(gambol.formats.encode(generate(), "a.bvh"), "a.bvh")[0]
    edit, frame = partial(model.edit, take, PROMPT, seed=0), int(15 * seconds)
    rig = Humanoid(BODY.transformed(np.diag(np.float32([1.2, 0.9, 1]))))
    pin = {
        "type": "effector_target",
        "joint": "LeftHand",
        "frames": [frame],
        "positions": [[0, 1.5, 2]],
    }
    pose = {
        "type": "pose_keyframe",
        "frame": frame,
        "joint_rotations": {"Hips": [0, 0, 0, 1]},
        "fill_mode": "rest",
    }
    return {
        "generate": generate,
        "timeline": lambda: model.generate([PROMPT, "a person sits down"], seconds=seconds, seed=0),
        "path": partial(generate, path=[(0, seconds / 2), (seconds / 2, seconds / 2)]),
        "pin": partial(generate, constraints=[pin]),
        "key pose": partial(generate, constraints=[pose]),
        "loop, in place": partial(generate, loop=True, in_place=True),
        "root motion": partial(generate, root_motion=True),
        "rig": partial(generate, rig=rig),
        "in-between": partial(edit, between=(seconds / 3, 2 * seconds / 3)),
        "part": partial(edit, part="upper"),
        "extend": partial(edit, extend=seconds),
    }


def files(clip, folder):
    jobs = {}
    for name in ("a.bvh", "a.glb", "a.npz", "features.npy", "a.html", "a.png", "a.gif", "a.mp4"):
        path = folder / name
        jobs[f"write {path.suffix}"] = lambda path=path: clip[:].save(path)
        if path.suffix in (".bvh", ".glb", ".npz", ".npy"):
            jobs[f"read {path.suffix}"] = partial(gambol.read, path)
    clip.save(folder / "a.bvh")
    take = gambol.read(folder / "a.bvh")
    jobs["retarget"] = lambda: gambol.retarget(take[:])
    jobs["fit rotations"] = partial(clip_from_positions, joint_positions(clip), clip.fps)
    return jobs | peers(clip, folder)


def peers(clip, folder):
    jobs, source, target = {}, str(folder / "a.bvh"), str(folder / "peer.bvh")
    with suppress(ImportError):
        from pymotion.io.bvh import BVH
        from pymotion.ops.skeleton import from_root_positions

        loaded = BVH()
        jobs["pymotion: read .bvh"] = lambda: (loaded.load(source), loaded.get_data())
        jobs["pymotion: write .bvh"] = lambda: loaded.save(target)
        centred, parents = clip.positions - clip.positions[:, :1], np.maximum(BODY.parents, 0)
        jobs["pymotion: fit rotations"] = partial(
            from_root_positions, centred, parents, BODY.offsets
        )
    with suppress(ImportError):
        import bvhio

        container = bvhio.readAsBvh(source)
        jobs["bvhio: read .bvh"] = partial(bvhio.readAsBvh, source)
        jobs["bvhio: write .bvh"] = partial(bvhio.writeBvh, target, container)
    with suppress(ImportError):
        from pygltflib import GLTF2

        # Only the container: it neither decodes nor makes the keys and the mesh.
        clip.save(folder / "a.glb")
        jobs["pygltflib: read .glb"] = partial(GLTF2.load, folder / "a.glb")
        jobs["pygltflib: write .glb"] = partial(GLTF2.load(folder / "a.glb").save, folder / "b.glb")
    return jobs


def main():
    model, columns = gambol.load(), []
    for seconds in (6, 60):
        with tempfile.TemporaryDirectory() as folder:
            jobs = controls(model, seconds) | files(
                model.generate(PROMPT, seconds=seconds, seed=0), Path(folder)
            )
            columns.append({name: 1000 * median_seconds(job) for name, job in jobs.items()})
    usual, long = columns
    rows = [(name, f"{usual[name]:.1f}", f"{long[name]:.0f}") for name in usual]
    print_table(["Call", "6 s clip, ms", "60 s clip, ms"], rows)


if __name__ == "__main__":
    main()
