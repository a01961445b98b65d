"""SMPL poses, played on our own skeleton so that the licensed body model is not needed."""

import io

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.formats.joint_arrays import SMPL_PARENTS, TO_OUR_ORDER
from gambol.formats.pickles import read_npz
from gambol.motion.body import BODY
from gambol.motion.clip import Clip
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.retarget import transfer
from gambol.motion.rotations import IDENTITY, from_rotation_vectors, to_rotation_vectors

# About where the neutral body has it when `trans` is 0.
_PELVIS_M = np.array([0, -0.22, 0.03], np.float32)
_RATE_KEYS = ("mocap_framerate", "mocap_frame_rate", "frame_rate", "fps")


def clip_from_rotations(rotations: Array, pelvis: Array, fps: float) -> Clip:
    """From (T, 22 or more, 3, 3) local rotations in SMPL's order."""
    world = BODY.to_world(rotations[:, TO_OUR_ORDER].astype(np.float32))
    return Clip.from_world(BODY, fps, world, pelvis)


def smpl_rotations(clip: Clip) -> tuple[Array, Array]:
    """(T, 24, 3, 3) local rotations, and the pelvis's positions."""
    ours = (
        clip
        if clip.skeleton is BODY
        else transfer(clip, Humanoid(clip.skeleton, motion=clip), OURS)
    )
    rotations = np.tile(IDENTITY, (len(clip), len(SMPL_PARENTS), 1, 1))
    rotations[:, TO_OUR_ORDER] = ours.rotations
    return rotations, ours.positions[:, 0]


def parse(content: bytes, fps: float | None) -> Clip:
    """AMASS's keys (`poses`, `trans`), or SMPL's own arguments (`global_orient`, `body_pose`)."""
    arrays = read_npz(
        content, ("poses", "trans", "transl", "global_orient", "body_pose", *_RATE_KEYS)
    )
    parts = ["poses"] if "poses" in arrays else ["global_orient", "body_pose"]
    if not set(parts) <= set(arrays):
        raise GambolError(
            "not SMPL poses: it has neither `poses` nor `global_orient` and `body_pose` "
            "(features and positions go in a .npy)"
        )
    poses = np.concatenate(
        [arrays[part].reshape(len(arrays[part]), -1, 3) for part in parts], axis=1
    )
    travel = arrays.get("trans", arrays.get("transl", np.zeros((len(poses), 3))))
    if (
        poses.shape[1] < len(BODY)
        or not len(poses)
        or not (np.isfinite(poses).all() and np.isfinite(travel).all())
    ):
        raise GambolError("the poses are empty, hold NaN, or have fewer than 22 joints")
    rates = [fps] if fps else [float(arrays[key].item()) for key in _RATE_KEYS if key in arrays]
    if not rates:
        raise GambolError("it gives no frame rate; give --source-fps")
    return clip_from_rotations(
        from_rotation_vectors(poses[:, : len(BODY)]), travel + _PELVIS_M, rates[0]
    )


def encode(clip: Clip) -> bytes:
    rotations, pelvis = smpl_rotations(clip)
    poses, stream = to_rotation_vectors(rotations).reshape(len(clip), -1), io.BytesIO()
    np.savez(
        stream,
        poses=poses,
        trans=pelvis - _PELVIS_M,
        mocap_framerate=clip.fps,
        betas=np.zeros(10),
        gender="neutral",
    )
    return stream.getvalue()
