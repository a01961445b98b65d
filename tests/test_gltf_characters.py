"""What else a glTF file holds must survive a new animation."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gambol
from gambol import GambolError, ReadOptions, formats
from gambol.formats.gltf.writing import animated
from gambol.motion import cycles
from gambol.motion.body import BODY
from gambol.motion.humanoid import Humanoid


def parsed(document, **options):
    return formats.parse_clips(document.to_glb(), "a.glb", ReadOptions(**options))


def under_armature(document, **transform):
    armature = document.add("nodes", {"name": "Armature", "children": [0], **transform})
    scene = document.json["scenes"][0]
    document.json["scenes"] = [{"nodes": [armature if n == 0 else n for n in scene["nodes"]]}]
    return document


def rooted(clip):
    return cycles.with_root_motion(clip, Humanoid(clip.skeleton, motion=clip), loops=False)


def test_a_new_root_bone_leaves_other_animations_and_skins_alone(walk, validate_gltf, tmp_path):
    document = under_armature(animated(walk), translation=[2, 0, 0])
    document.add("animations", document.json["animations"][0] | {"name": "other"})
    stranger = document.add("nodes", {"name": "stranger"})
    document.json["scenes"][0]["nodes"].append(stranger)
    document.add("skins", {"joints": [stranger]})
    first, other = parsed(document)
    written = animated(rooted(first))
    assert written.json["skins"][1]["joints"] == [stranger]
    for clip, before in zip(parsed(written), (first, other), strict=True):
        assert_allclose(clip.positions[:, 1:], before.positions, atol=1e-4)
    rooted(first).save(tmp_path / "a.glb")
    validate_gltf(tmp_path / "a.glb")


def test_root_motion_on_a_rigify_rig_that_has_no_root(walk):
    names = ["spine", *(f"spine.00{number}" for number in (1, 2, 3, 4, 6))]
    for parts in ("shoulder upper_arm forearm hand", "thigh shin foot toe"):
        names += [f"{part}.{side}" for side in "LR" for part in parts.split()]
    document = animated(
        replace(walk, skeleton=replace(BODY, names=tuple(f"DEF-{n}" for n in names)))
    )
    nodes = document.json["nodes"] = [dict(node) for node in document.json["nodes"]]
    # As in an export, a shoulder hangs from a control and not from the chest.
    nodes[3]["children"] = [child for child in nodes[3]["children"] if child != 6]
    control = document.add(
        "nodes",
        {
            "name": "ORG-shoulder",
            "children": [6],
            "translation": (BODY.rest_positions[3] - BODY.rest_positions[0]).tolist(),
        },
    )
    nodes[0]["children"] = [*nodes[0]["children"], control]
    rig = formats.parse_rig(document.to_glb(), "a.glb")
    assert rig.character.acting and rig.hips == 0
    clip = rooted(gambol.retarget(walk, rig))
    assert_allclose(parsed(animated(clip))[0].positions, clip.positions, atol=1e-4)


@pytest.mark.parametrize("source_fps", [None, 60])
def test_props_stay_in_step_with_the_bones(walk, source_fps):
    document = animated(walk)
    animation = document.json["animations"][0]
    late = document.add_array(document.array(animation["samplers"][0]["input"]) + 2, bounds=True)
    animation["samplers"] = [sampler | {"input": late} for sampler in animation["samplers"]]
    prop = document.add("nodes", {"name": "prop"})
    animation["channels"].append({"sampler": 0, "target": {"node": prop, "path": "rotation"}})
    [clip] = parsed(document, fps=source_fps)
    written = animated(clip)
    bone, *_, prop = (written.array(s["input"]) for s in written.json["animations"][0]["samplers"])
    assert_allclose(bone, prop, atol=1e-5)
    assert np.max(clip.info["foot_contacts"]["left"]) < clip.seconds


def test_joints_under_an_uneven_scale_are_where_the_clip_has_them(walk):
    document = under_armature(animated(walk), scale=[1, 1.2, 1])
    clip = gambol.retarget(walk, formats.parse_rig(document.to_glb(), "a.glb"))
    assert_allclose(parsed(animated(clip))[0].positions, clip.positions, atol=1e-4)


def test_a_bone_hidden_by_a_scale_of_0_is_read_and_stays_hidden(walk):
    document = animated(walk)
    document.json["nodes"][5] = document.json["nodes"][5] | {"scale": [0, 0, 0]}
    [clip] = parsed(document)
    assert_allclose(clip.positions, walk.positions, atol=1e-4)
    assert animated(clip).json["nodes"][5]["scale"] == [0, 0, 0]


def test_a_missing_texture_stops_only_what_needs_it(walk, tmp_path):
    scene = json.loads(animated(walk).to_gltf()) | {"images": [{"uri": "../skin.png"}]}
    (tmp_path / "a.gltf").write_text(json.dumps(scene))
    clip = gambol.read(tmp_path / "a.gltf")
    clip.save(tmp_path / "a.bvh")
    with pytest.raises(GambolError, match=r"skin\.png"):
        clip.save(tmp_path / "a.glb")


def test_a_cycle_s_speed_scales_with_the_rig(model):
    cycle = model.generate("a person walks", seconds=2, seed=0, loop=True, in_place=True)
    half = gambol.retarget(cycle, Humanoid(BODY.transformed(np.eye(3, dtype=np.float32) / 2)))
    assert half.info["speed"] == pytest.approx(cycle.info["speed"] / 2, abs=1e-3)
