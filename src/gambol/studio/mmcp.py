"""gambol as a backbone of the Motion Model Context Protocol."""

from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
from motionmcp import Backbone, GenerateRequest, ModelSpec, MotionResult
from motionmcp.backbone import Limits
from motionmcp.errors import ProtocolError
from motionmcp.schemas import Options, Skeleton

from gambol.errors import GambolError
from gambol.formats.constraints import parse_constraints
from gambol.formats.gltf.character import character_of
from gambol.formats.gltf.document import Document
from gambol.formats.gltf.writing import node_tracks
from gambol.generation.sampler import Sampler
from gambol.generation.timeline import window_edges
from gambol.generator import DEFAULT_FPS, Model, choose_seed
from gambol.motion import cycles
from gambol.motion.body import BODY, SIDES
from gambol.motion.clip import Clip
from gambol.motion.humanoid import Humanoid
from gambol.motion.rotations import rotate
from gambol.studio.guard import MAX_REQUEST_BYTES, MAX_SECONDS, Worker

MODEL_ID = "gambol"
_MAX_JOINTS = 500
_FIT_M = 0.1
_MAX_POSES = 1_500_000
_CONTACT_JOINTS = [side + part for side in SIDES for part in ("Foot", "ToeBase")]


def _our_skeleton() -> Skeleton:
    joints = [
        {
            "name": name,
            "parent": BODY.names[parent] if parent >= 0 else None,
            "rest_translation": np.round(offset.astype(float), 5).tolist(),
            "rest_rotation": (0, 0, 0, 1),
        }
        for name, parent, offset in zip(BODY.names, BODY.parents, BODY.offsets, strict=True)
    ]
    return Skeleton.model_validate({"joints": joints})


@lru_cache(maxsize=8)
def _rig(joints: tuple[tuple[Any, ...], ...]) -> Humanoid:
    """MMCP's joints are glTF nodes by other names."""
    if len(joints) > _MAX_JOINTS:
        raise ProtocolError("invalid_skeleton", f"a skeleton may have at most {_MAX_JOINTS} joints")
    nodes = {
        name: {"name": name, "translation": at, "rotation": turn, "children": []}
        for name, _, at, turn in joints
    }
    for index, (_, parent, _, _) in enumerate(joints[1:], 1):
        nodes[parent]["children"].append(index)
    try:
        character = character_of(Document({"nodes": list(nodes.values())}, bytearray()))
        return Humanoid(character.skeleton, character=character)
    except GambolError as error:
        raise ProtocolError("invalid_skeleton", str(error).partition("; ")[0]) from None


def _result(clips: list[Clip], rig: Humanoid, loop: bool, seams: list[int]) -> MotionResult:
    # Clients expect travel on the root, so what the hips move below it is handed up.
    rotations, roots = [], []
    for clip in clips:
        moved = clip.translations[:, rig.hips] - rig.skeleton.offsets[rig.hips]
        above = clip.world_rotations[:, rig.skeleton.parents[rig.hips]]
        rotations.append(node_tracks(clip, rig.character)[0])
        roots.append(clip.translations[:, 0] + rotate(above, moved) * bool(rig.hips))
    names = rig.skeleton.names
    contacts = np.reshape([np.asarray(clip.contacts) for clip in clips], (len(clips), -1, 4))
    mapping = {ours: names[joint] for ours, joint in rig.joints.items()}
    return MotionResult(
        rotations=np.array(rotations),
        root_translations=np.array(roots),
        joint_names=names,
        chunk_boundaries=[seams] * len(clips),
        trajectories=[_trajectory(clip, rig, loop) for clip in clips],
        foot_contacts={
            mapping[name]: contacts[..., index]
            for index, name in enumerate(_CONTACT_JOINTS)
            if name in mapping
        },
        canonical_to_request=None if names == BODY.names else mapping,
    )


def _trajectory(clip: Clip, rig: Humanoid, loop: bool) -> dict[str, Any]:
    """The travel that --in-place would remove; the SDK's own fit takes longer than generating."""
    places = cycles.travel(clip, rig, loop)[:, ::2].astype(float)
    shapes = {"still": places[0], "line": np.linspace(places[0], places[-1], len(places))}
    fitting = (name for name, shape in shapes.items() if abs(places - shape).max() < _FIT_M)
    return {
        "model": next(fitting, "arc" if loop else "bezier"),
        "loop": loop,
        "params": {"speed": cycles.mean_speed(clip, rig, loop)},
        "position": places.round(4).tolist(),
        "yaw": cycles.turning(clip, rig, loop).astype(float).round(5).tolist(),
    }


def _seams(sampler: Sampler, segment_frames: list[int], fps: float) -> list[int]:
    """The frames at which one of the model's windows follows another."""
    rate = sampler.layout.fps / fps
    edges = np.rint(np.cumsum([0, *segment_frames]) * rate).astype(int).tolist()
    starts = [window_edges(sampler, start, stop - start)[:-1] for start, stop in pairwise(edges)]
    return sorted({round(start / rate) for start in chain(*starts)} - {0})


def _can_guide(model: Model, scale: float) -> bool:
    try:
        model.sampler(guidance=scale)
    except GambolError:
        return False
    return True


class GambolBackbone(Backbone):
    def __init__(self, model: Model, worker: Worker) -> None:
        self._model, self._worker = model, worker
        self._spec = ModelSpec(
            id=MODEL_ID,
            fps=DEFAULT_FPS,
            canonical_skeleton=_our_skeleton(),
            supports_retargeting=True,
            supports_segment_seed=True,
            supports_loop=True,
            supported_constraints=["root_path", "effector_target", "pose_keyframe"],
            supported_segments=["unconditioned"] + ["text"] * (model.method.condition != "none"),
            supported_guidance_types=[
                kind
                for kind, scale in (("nocfg", 1.0), ("regular", 1.7))
                if _can_guide(model, scale)
            ],
            predicted_contact_joints=_CONTACT_JOINTS,
            native_clip_seconds=model.method.max_frames / model.sampler().layout.fps,
            chunking="stitched",
            recommended_max_duration_seconds=MAX_SECONDS,
            limits=Limits(
                max_duration_seconds=MAX_SECONDS,
                max_request_bytes=MAX_REQUEST_BYTES,
                max_prompt_length=1000,
                max_batch_size=4,
            ),
        )

    def capabilities(self) -> ModelSpec:
        return self._spec

    async def generate(self, request: GenerateRequest) -> MotionResult:
        return await self._worker.run(lambda: self._generate(request))

    def _generate(self, request: GenerateRequest) -> MotionResult:
        rig = _rig(
            tuple(
                (j.name, j.parent, j.rest_translation, j.rest_rotation)
                for j in request.skeleton.joints
            )
        )
        options, fps, segments = (
            request.options or Options(),
            request.fps(DEFAULT_FPS),
            request.segments or [request],
        )
        if options.num_samples * request.total_frames * len(rig.skeleton) > _MAX_POSES:
            raise GambolError(f"samples times frames times joints may be at most {_MAX_POSES:,}")
        guidance = options.guidance
        if guidance and guidance.type not in self._spec.supported_guidance_types:
            raise ProtocolError("invalid_options", f"{guidance.type} guidance is not supported")
        seed = choose_seed() if options.seed is None else options.seed
        seeds = [
            seed if (own := getattr(segment, "seed", None)) is None else own for segment in segments
        ]
        clips = self._model.generate(
            [getattr(segment, "prompt", "") for segment in segments],
            seconds=[segment.duration_frames / fps for segment in segments],
            seed=[number % 2**64 for number in seeds],  # the protocol allows negative ones
            count=options.num_samples,
            fps=fps,
            # The protocol's default of 100 steps is meant for slow models.
            steps=options.diffusion_steps
            if "diffusion_steps" in options.model_fields_set
            else None,
            guidance=guidance and (guidance.weight or [1.0])[0],
            raw=not options.post_processing,
            loop=options.loop,
            constraints=parse_constraints(
                [entry.model_dump() for entry in request.constraints], rig, fps, None
            ),
            rig=rig,
        )
        seams = _seams(
            self._model.sampler(), [segment.duration_frames for segment in segments], fps
        )
        return _result(clips, rig, options.loop, seams)
