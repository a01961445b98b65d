import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gambol
from gambol import GambolError
from gambol.evaluation.checks import Motion, does
from gambol.evaluation.physics import join_roughness, measured_positions, skating_ratio
from gambol.formats.gltf import document
from gambol.motion.body import BODY, JOINT, PARTS, pair
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.rotations import about_axis, to_quaternions

WAYPOINTS = [(0, 0), (0, 3), (-3, 3), (-3, 5)]


def worst_miss(clip, waypoints, hips=0):
    return max(
        np.linalg.norm(clip.positions[:, hips, ::2] - point, axis=-1).min() for point in waypoints
    )


@pytest.fixture(params=["daz with fingers", "odd rest pose"])
def take(request, reference, accad):
    """Real takes, far from the origin and not on y = 0."""
    if request.param == "odd rest pose":
        clip = gambol.read(accad / "bvh/Male1_B15_WalkTurnAround.bvh")
    else:
        clip = gambol.read(reference / "bvh/cmu_02_03_daz.bvh")[6:]
    return clip.turned(about_axis(1, np.float32(2))).shifted(np.float32([5, 0.4, -3]))


@pytest.mark.parametrize("prompt", [None, "a person waves"])
def test_in_betweening_keeps_the_rest_and_joins_smoothly(model, take, prompt):
    start, stop = int(0.3 * len(take)), int(0.7 * len(take))
    edited = model.edit(take, prompt, between=(start / take.fps, stop / take.fps), seed=0)
    kept = np.r_[: start + 1, stop : len(take)]
    assert (edited.skeleton, edited.fps, len(edited)) == (take.skeleton, take.fps, len(take))
    assert_allclose(edited.positions[kept], take.positions[kept], atol=1e-5)
    assert abs(edited.positions - take.positions).max() > 0.03
    assert join_roughness(edited.positions, [start, stop]) < 1.5
    rig = Humanoid(take.skeleton)
    extra = np.setdiff1d(range(len(take.skeleton)), rig.part_joints(BODY.names))
    assert_allclose(edited.rotations[:, extra], take.rotations[:, extra], atol=1e-4)


@pytest.mark.parametrize("part", ["upper", "lower", "left-arm"])
def test_a_part_is_redone_and_other_joints_keep_their_rotations(model, take, part):
    edited = model.edit(take, "a person raises both arms", part=part, seed=0)
    changed = abs(edited.rotations - take.rotations).max(axis=(0, 2, 3)) > 1e-3
    assert changed.any() and set(np.flatnonzero(changed)) <= set(
        Humanoid(take.skeleton).part_joints(PARTS[part])
    )


def test_an_in_between_does_what_its_prompt_says(model, walk):
    assert does(
        "jump",
        measured_positions(model.edit(walk, "a person jumps up", between=(1, 3), seed=0)[30:90]),
    )


def test_a_walker_can_be_made_to_raise_a_hand(model, walk):
    edited = model.edit(walk, "a person raises the right hand above the head", part="upper", seed=0)
    assert does("raise right hand", measured_positions(edited)) and not does(
        "raise right hand", measured_positions(walk)
    )


def test_extending_goes_on_from_the_last_frame(model, take):
    longer = model.edit(take, "a person walks forward", extend=3, seed=0)
    assert len(longer) == len(take) + round(3 * take.fps)
    assert_allclose(longer.positions[: len(take)], take.positions, atol=1e-5)
    assert join_roughness(longer.positions, [len(take)]) < 1.5
    assert np.linalg.norm(longer.positions[-1, 0] - take.positions[-1, 0]) > 1


def test_each_prompt_of_a_timeline_is_obeyed_in_its_span(run):
    run("generate", "walks", "sits down", "--seconds", "4,5", "--seed", 0, "-o", "a.bvh")
    clip = gambol.read("a.bvh")
    assert does("walk forward", measured_positions(clip[:120])) and does(
        "sit down", measured_positions(clip[120:])
    )
    assert join_roughness(clip.positions, [120]) < 1.5


def test_one_prompt_runs_for_minutes(model):
    last = measured_positions(model.generate("a person walks forward", seconds=180, seed=0))[-100:]
    assert does("walk forward", last) and np.median(last[:, pair("ToeBase"), 1].min(axis=1)) < 0.03


@pytest.mark.parametrize(
    ("prompt", "seconds", "sign"),
    [("a person walks", 8, 1), ("a person walks backwards", None, -1), ("a person runs", None, 1)],
)
def test_a_path_is_followed_facing_as_the_prompt_implies(model, prompt, seconds, sign):
    clip = model.generate(prompt, path=WAYPOINTS, seconds=seconds, seed=0)
    positions = measured_positions(clip)
    assert worst_miss(clip, WAYPOINTS) < 0.1
    assert sign * Motion(positions).forward > 7
    assert skating_ratio(positions[:, pair("ToeBase")]) <= 0.05


@pytest.mark.parametrize(
    "prompt", ["a person walks", "a person runs", "a person jumps", "a person turns left"]
)
def test_a_loop_closes_in_pose_and_velocity(model, prompt):
    clip = model.generate(prompt, seconds=3, loop=True, in_place=True, seed=0)
    assert len(clip) == 90
    assert_allclose(clip.positions[-1], clip.positions[0], atol=1e-4)
    assert join_roughness(np.concatenate([clip.positions[:-1], clip.positions]), [89]) < 1.5
    assert abs(clip.positions[:, 0, ::2]).max() < 0.3


def test_root_motion_moves_a_root_bone_and_extras_describe_the_cycle(
    model, tmp_path, validate_gltf
):
    plain, rooted = (
        model.generate("a person walks", seconds=3, seed=0, loop=True, root_motion=on)
        for on in (False, True)
    )
    rooted.save(tmp_path / "a.glb")
    validate_gltf(tmp_path / "a.glb")
    back = gambol.read(tmp_path / "a.glb")
    assert back.skeleton.names[:2] == ("Root", "Hips") and not back.positions[:, 0, 1].any()
    assert_allclose(back.positions[:, 1:], plain.positions, atol=1e-4)
    assert abs(back.translations[:, 1, ::2]).max() < 0.15
    extras = document.parse((tmp_path / "a.glb").read_bytes(), None).json["animations"][0]["extras"]
    assert extras["speed"] == pytest.approx(
        np.linalg.norm(back.positions[-1, 0]) / (89 / 30), rel=0.02
    )
    assert len(extras["foot_contacts"]["left"]) >= 2


def pin(joint, frame, position):
    return {"type": "effector_target", "joint": joint, "frames": [frame], "positions": [position]}


@pytest.mark.parametrize(
    ("joint", "position"),
    [
        ("RightHand", (-0.3, 1.7, 0.4)),
        ("LeftHand", (1.5, 0.4, 2)),
        ("RightHand", (-0.2, 0.1, 0.5)),
        ("LeftFoot", (0.3, 0.5, 0.6)),
        ("RightToeBase", (-1, 0.025, 1)),
    ],
)
def test_a_pin_is_met(model, joint, position):
    clip = model.generate(
        "a person stands", seconds=4, seed=0, constraints=[pin(joint, 75, position)]
    )
    assert_allclose(clip.positions[75, JOINT[joint]], position, atol=0.01)
    assert_allclose(clip.positions[0, 0, ::2], 0, atol=1e-3)
    turns = np.einsum("tjab,tjab->tj", clip.rotations[1:], clip.rotations[:-1])
    assert np.degrees(np.arccos((turns.min() - 1) / 2)) < 35


def test_a_pin_on_a_clip_in_place_is_beside_the_body(model):
    place = (-0.3, 1.5, 0.3)
    clip = model.generate(
        "a person walks",
        seconds=3,
        seed=1,
        in_place=True,
        constraints=[pin("RightHand", 45, place)],
    )
    assert_allclose(clip.positions[45, JOINT["RightHand"]], place, atol=0.01)


def test_an_edited_leg_stays_out_of_the_floor_and_an_edited_loop_stays_closed(model):
    cycle = model.generate("a person walks", seconds=3, seed=1, loop=True, in_place=True)
    kicking, waving = (
        model.edit(cycle, prompt, part=part, seed=1)
        for prompt, part in (("kicks", "left-leg"), ("waves", "upper"))
    )
    assert kicking.positions[:, JOINT["LeftToeBase"], 1].min() > -0.005
    assert_allclose(waving.positions[-1], waving.positions[0], atol=1e-3)
    assert waving.info["loop"]


def test_key_poses_come_from_rotations_or_from_a_file(model, run, tmp_path):
    kick = model.generate("a person kicks", seconds=3, seed=0)
    frame = int(kick.positions[:, pair("Foot"), 1].max(axis=1).argmax())
    kick.save("kick.bvh")
    rotations = dict(zip(BODY.names, to_quaternions(kick.rotations[frame]).tolist(), strict=True))
    place = kick.positions[frame, 0] + np.float32([0.5, 0, 1])
    listed = {
        "type": "pose_keyframe",
        "frame": 45,
        "joint_rotations": rotations,
        "root_position": place.tolist(),
    }
    filed = {"type": "pose_keyframe", "time": 4, "file": "kick.bvh", "file_frame": frame}
    (tmp_path / "c.json").write_text(json.dumps([listed, filed]))
    run(
        "generate",
        "a person walks",
        "--seconds",
        5,
        "--seed",
        0,
        "--constraints",
        "c.json",
        "-o",
        "a.bvh",
    )
    clip = gambol.read("a.bvh")
    assert_allclose(clip.positions[45], kick.positions[frame] + (0.5, 0, 1), atol=0.01)
    assert_allclose(clip.rotations[120, 1:], kick.rotations[frame, 1:], atol=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"path": [(0, 0), (0, 50)]}, "too long for the time"),
        (
            {"constraints": [pin("LeftHand", 30, (0, 1, 0)), pin("LeftHand", 30, (0, 1.5, 0))]},
            "contradict",
        ),
        (
            {"constraints": [pin("LeftHand", 30, (3, 1, 0)), pin("RightFoot", 30, (-3, 0.1, 0))]},
            "contradict",
        ),
        (
            {"constraints": [pin("LeftHand", 30, (0, 1, 0)), pin("LeftHand", 31, (9, 1, 0))]},
            "contradict",
        ),
        ({"constraints": [pin("LeftHand", 30, (0, 5, 0))]}, "out of reach"),
        ({"constraints": [pin("LeftHand", 300, (0, 1, 0))]}, "after the clip's end"),
        ({"constraints": [pin("Tail", 3, (0, 1, 0))]}, "no joint 'Tail'"),
        ({"constraints": [pin("LeftHand", 3, (0, 1))]}, "positions must be"),
    ],
)
def test_impossible_demands_are_named(model, options, cause):
    with pytest.raises(GambolError, match=cause):
        model.generate("a person walks", seconds=3, seed=0, **options)


def test_a_span_outside_the_clip_is_refused(model, walk):
    with pytest.raises(GambolError, match=r"inside the clip's 0:4\.00"):
        model.edit(walk, between=(3, 5))


def test_controls_combine_on_a_small_rig(model):
    small = Humanoid(BODY.transformed(np.eye(3, dtype=np.float32) * 0.7))
    clip = model.generate(
        ["a person walks", "a person runs"],
        seconds=[4, 3],
        path=WAYPOINTS,
        rig=small,
        root_motion=True,
        seed=0,
    )
    assert worst_miss(clip, WAYPOINTS, hips=1) < 0.1 and clip.positions[:, 1, 1].max() < 0.72


def test_clean_up_keeps_jumps_airborne_and_lying_bodies_down(model):
    jump, lying = (
        model.generate(prompt, seconds=4, seed=0)
        for prompt in ("a person jumps up high", "a person lies on the floor")
    )
    assert jump.positions[:, pair("ToeBase"), 1].min(axis=1).max() > 0.15
    assert lying.positions[-1, 0, 1] < 0.3 and lying.positions[..., 1].min() > -0.02
    assert gambol.retarget(replace(jump, contacts=None), OURS).positions[:, 0, 1].max() > 1.1


def test_a_pose_from_a_file_stands_on_the_floor_on_a_rig_of_another_size(model, walk, tmp_path):
    walk.save(tmp_path / "a.bvh")
    small = Humanoid(BODY.transformed(np.eye(3, dtype=np.float32) * 0.6))
    pose = {"type": "pose_keyframe", "frame": 30, "file": str(tmp_path / "a.bvh"), "file_frame": 10}
    clip = model.generate("a person walks", seconds=2, seed=0, rig=small, constraints=[pose])
    assert abs(clip.positions[30, pair("ToeBase"), 1].min()) < 0.04


def test_loops_combine_with_paths_and_with_constraints_at_their_seam(model):
    pose = {"type": "pose_keyframe", "frame": 89, "joint_rotations": {"RightArm": [0, 0, 0, 1]}}
    for options in (
        {"path": [(0, 2), (2, 2)]},
        {"constraints": [pin("LeftHand", 82, (0.4, 1.2, 0.2)), pose]},
    ):
        clip = model.generate(
            "a person stands", seconds=3, seed=0, loop=True, in_place=True, **options
        )
        assert_allclose(clip.positions[-1], clip.positions[0], atol=0.01)


def test_paths_in_any_order_are_one_path(model):
    def piece(*times, **more):
        return {
            "type": "root_path",
            "times": times,
            "positions_xz": [[0, t] for t in times],
            **more,
        }

    clip = model.generate(
        "a person walks", seconds=4, seed=0, constraints=[piece(0, 3), piece(2, 3), piece(1)]
    )
    assert_allclose(clip.positions[[30, 60, 90], 0, 2], [1, 2, 3], atol=0.1)
    with pytest.raises(GambolError, match="every root_path"):
        model.generate("walks", constraints=[piece(0, 1), piece(2, heading_radians=[0])])
