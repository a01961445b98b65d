import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gambol
from gambol import GambolError
from gambol.evaluation.physics import skating_ratio
from gambol.motion.body import BODY, JOINT, SIDES
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.naming import match_joints
from gambol.motion.rotations import about_axis, unit

# The trunk, and a side's arm and leg, with {} for the side.
CONVENTIONS = {
    "unreal": (
        "pelvis spine_01 spine_02 spine_03 neck_01 head",
        "clavicle_{} upperarm_{} lowerarm_{} hand_{} thigh_{} calf_{} foot_{} ball_{}",
        "l r",
    ),
    "unity": (
        "Hips Spine Chest UpperChest Neck Head",
        "{}Shoulder {}UpperArm {}LowerArm {}Hand {}UpperLeg {}LowerLeg {}Foot {}Toes",
        "Left Right",
    ),
    "vrm": (
        "J_Bip_C_Hips J_Bip_C_Spine J_Bip_C_Chest J_Bip_C_UpperChest J_Bip_C_Neck J_Bip_C_Head",
        " ".join(
            f"J_Bip_{{}}_{part}"
            for part in (
                "Shoulder",
                "UpperArm",
                "LowerArm",
                "Hand",
                "UpperLeg",
                "LowerLeg",
                "Foot",
                "ToeBase",
            )
        ),
        "L R",
    ),
    "rigify": (
        "DEF-spine DEF-spine.001 DEF-spine.002 DEF-spine.003 DEF-spine.004 DEF-spine.006",
        " ".join(
            f"DEF-{part}.{{}}"
            for part in ("shoulder", "upper_arm", "forearm", "hand", "thigh", "shin", "foot", "toe")
        ),
        "L R",
    ),
    "daz": (
        "hip abdomen abdomen2 chest neck head",
        "{}Collar {}Shldr {}ForeArm {}Hand {}Thigh {}Shin {}Foot {}Toe",
        "l r",
    ),
    "cmu": (
        "root lowerback upperback thorax lowerneck head",
        "{}clavicle {}humerus {}radius {}wrist {}femur {}tibia {}foot {}toes",
        "l r",
    ),
    "smpl": (
        "pelvis spine1 spine2 spine3 neck head",
        "{}_collar {}_shoulder {}_elbow {}_wrist {}_hip {}_knee {}_ankle {}_foot",
        "left right",
    ),
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_bones_are_matched_by_name(convention):
    trunk, limbs, sides = CONVENTIONS[convention]
    left, right = (limbs.replace("{}", side).split() for side in sides.split())
    names = (*trunk.split(), *left[:4], *right[:4], *left[4:], *right[4:])
    assert match_joints(replace(BODY, names=names)) == OURS.joints


def test_unknown_names_are_listed_and_a_bone_map_settles_them(run, walk, tmp_path):
    replace(walk, skeleton=replace(BODY, names=tuple(f"b{joint}" for joint in range(22)))).save(
        "rig.bvh"
    )
    assert "LeftArm, LeftForeArm" in run("generate", "walks", "--rig", "rig.bvh", fails=True)
    (tmp_path / "bones.json").write_text(
        json.dumps({name: f"b{joint}" for name, joint in JOINT.items()})
    )
    run(
        "generate",
        walk.info["prompt"],
        "--seconds",
        4,
        "--seed",
        1,
        "--rig",
        "rig.bvh",
        "--bones",
        "bones.json",
        "-o",
        "a.bvh",
    )
    assert_allclose(gambol.read("a.bvh").positions, walk.positions, atol=0.005)
    for name in ("a.npy", "a.npz"):
        run("convert", "a.bvh", "--bones", "bones.json", "-o", name)
        assert_allclose(gambol.read(name).positions[0], walk.positions[0], atol=0.02)
    with pytest.raises(GambolError, match="no such bone"):
        match_joints(BODY, {"Hips": "tail"})


def check_in_blender(blender, clip, path):
    blender("read_back.py", 30, len(clip), path)
    seen = np.load(f"{path}.seen.npz")
    assert_allclose(
        seen["joints"],
        clip.positions[:, [clip.skeleton.names.index(name) for name in seen["names"]]],
        atol=1e-3,
    )
    return seen


def check_likeness(clip, rig, source):
    for side in SIDES:
        for upper, lower in (
            ("Arm", "ForeArm"),
            ("ForeArm", "Hand"),
            ("UpLeg", "Leg"),
            ("Leg", "Foot"),
        ):
            ours, theirs = (
                unit(
                    c.positions[:, r.joints[side + lower]] - c.positions[:, r.joints[side + upper]]
                )
                for c, r in ((source, OURS), (clip, rig))
            )
            assert np.degrees(np.arccos((ours * theirs).sum(axis=-1).clip(-1, 1))).max() < 10
    if "LeftToeBase" in rig.joints:
        toes = clip.resampled(20).positions[:, rig.pair("ToeBase")]
        assert skating_ratio(toes) <= 0.03 and -0.005 < np.median(toes[..., 1].min(axis=1)) < 0.04


@pytest.mark.parametrize(
    "name",
    ["Male1_B15_WalkTurnAround", "Female1_A01_Stand", "cmu_16_02_asf_names", "cmu_02_03_daz"],
)
def test_real_skeletons_take_the_motion(walk, accad, reference, name):
    rig = gambol.read_rig((reference if name.startswith("cmu") else accad) / "bvh" / f"{name}.bvh")
    check_likeness(gambol.retarget(walk, rig), rig, walk)


def test_a_rig_that_rests_facing_backwards_still_walks_forwards(walk):
    rig = Humanoid(BODY.transformed(about_axis(1, np.float32(np.pi))))
    assert_allclose(
        gambol.retarget(walk, rig).positions, gambol.retarget(walk).positions, atol=1e-3
    )


@pytest.mark.parametrize("root_motion", [False, True])
def test_a_blender_character_comes_back_animated_and_undistorted(
    model, walk, character, blender, validate_gltf, tmp_path, root_motion
):
    rig, path = gambol.read_rig(character), tmp_path / "a.glb"
    clip = model.generate(walk.info["prompt"], seconds=4, seed=1, rig=rig, root_motion=root_motion)
    check_likeness(clip, rig, walk)
    clip.save(path)
    seen = check_in_blender(blender, clip, path)
    triangles = seen["vertices"][:, :3]
    sides = np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=-1)
    assert np.ptp(sides, axis=0).max() < 1e-4 and seen["materials"] == 1
    assert np.ptp(seen["vertices"][-1, :, 1]) == pytest.approx(1.5, abs=0.12)
    finger = clip.rotations[0, clip.skeleton.names.index("index_02_l")]
    assert 10 < np.degrees(np.arccos((np.trace(finger) - 1) / 2)) < 30


def test_root_motion_adds_a_bone_to_a_character_that_has_none(model, walk, tmp_path, validate_gltf):
    walk.save(tmp_path / "rig.glb")
    clip = model.generate("a person walks", seed=0, rig=tmp_path / "rig.glb", root_motion=True)
    clip.save(tmp_path / "a.glb")
    validate_gltf(tmp_path / "a.glb")
    assert_allclose(gambol.read(tmp_path / "a.glb").positions, clip.positions, atol=1e-4)


def test_a_generated_rigify_rig_moves_as_one_body(walk, blender, tmp_path):
    paths = [tmp_path / "full.glb", tmp_path / "deform.glb"]
    blender("make_rigify.py", *paths)
    for path in paths:
        rig = gambol.read_rig(path)
        clip = gambol.retarget(walk, rig)
        check_likeness(clip, rig, walk)
        assert [rig.skeleton.names[rig.joints[name]] for name in ("Hips", "Head")] == [
            "DEF-spine",
            "DEF-spine.006",
        ]
        clip.save(path)
        assert_allclose(gambol.read(path).positions, clip.positions, atol=1e-3)
    check_in_blender(blender, clip, path)


def test_numbered_bones_and_thighs_that_hang_from_the_spine_are_matched():
    numbered = tuple(f"mixamorig:{name}_{joint:02}" for name, joint in JOINT.items())
    assert match_joints(replace(BODY, names=numbered)) == OURS.joints
    parents = tuple(
        1 if name.endswith("UpLeg") else parent
        for name, parent in zip(BODY.names, BODY.parents, strict=True)
    )
    assert (
        match_joints(replace(BODY, names=("Bip01 Pelvis", *BODY.names[1:]), parents=parents))[
            "Hips"
        ]
        == 0
    )


def test_a_cycle_in_place_stays_one_through_files_rates_and_rigs(model, tmp_path):
    cycle = model.generate("a person runs", seconds=2, seed=1, loop=True, in_place=True)
    cycle.save(tmp_path / "a.glb")
    rig = Humanoid(BODY.transformed(np.diag(np.float32([1.2, 0.8, 1]))))
    for clip in (cycle, gambol.read(tmp_path / "a.glb").resampled(24)):
        hips = gambol.retarget(clip, rig).positions
        assert_allclose(hips[-1], hips[0], atol=1e-3)
        assert abs(hips[:, 0, ::2]).max() < abs(cycle.positions[:, 0, ::2]).max() + 0.02


def test_root_motion_goes_on_when_a_clip_is_extended_or_retargeted(model, character):
    rooted = model.generate("a person walks", seconds=3, seed=0, root_motion=True)
    for clip in (
        model.edit(rooted, "a person walks", extend=3, seed=0),
        gambol.retarget(rooted, character),
    ):
        assert np.linalg.norm(clip.positions[-1, 0, ::2] - clip.positions[-1, 1, ::2]) < 0.15


def test_a_rig_s_guessed_unit_is_told_and_can_be_set(run, walk, caplog):
    gambol.retarget(walk, Humanoid(BODY.transformed(np.eye(3, dtype=np.float32) * 0.4))).save(
        "s.bvh"
    )
    run("generate", "walks", "--rig", "s.bvh")
    assert "read with --rig-unit in" in caplog.text
    run("generate", "walks", "--rig", "s.bvh", "--rig-unit", "cm")
    assert_allclose(gambol.read("clip.glb").skeleton.offsets[1:], 0.4 * BODY.offsets[1:], atol=1e-4)
