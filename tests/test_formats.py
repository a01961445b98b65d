import io
import json
import pickle
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial.transform import Rotation, Slerp

import gambol
from gambol import GambolError, ReadOptions, formats
from gambol.formats import bvh
from gambol.formats.gltf.document import Document
from gambol.formats.gltf.writing import animated
from gambol.formats.units import Z_UP_TO_Y_UP
from gambol.motion.body import BODY


@pytest.mark.parametrize(
    ("name", "counts", "expected"),
    [
        (
            "cmu_02_03_daz",
            (174, 43, 14),
            {
                "hip": (48.4199, 87.8428, 19.1871),
                "lHand": (50.7536, 119.45, 31.3621),
                "lFoot": (54.3655, 35.8396, -20.9781),
            },
        ),
        (
            "cmu_16_02_asf_names",
            (466, 31, 7),
            {
                "hip": (1.1594, 17.7943, -16.699),
                "lwrist": (5.171, 14.5762, -15.7404),
                "lfoot": (2.6055, 1.5139, -17.9704),
            },
        ),
    ],
)
def test_real_bvh_files(reference, name, counts, expected):
    path = reference / "bvh" / f"{name}.bvh"
    clip = bvh.parse(path.read_text())
    assert (len(clip), len(clip.skeleton), len(clip.skeleton.tips)) == counts
    for joint, position in expected.items():
        assert_allclose(clip.positions[100, clip.skeleton.names.index(joint)], position, atol=1e-3)
    in_metres = gambol.read(path, ReadOptions(fps=120))
    assert in_metres.fps == 120 and 0.8 < np.median(in_metres.positions[:, 0, 1]) < 1.1


@pytest.mark.parametrize("suffix", ["bvh", "glb", "gltf", "npz"])
def test_round_trip(walk, tmp_path, suffix):
    walk.save(tmp_path / f"a.{suffix}")
    back = gambol.read(tmp_path / f"a.{suffix}")
    assert (back.fps, back.skeleton.names) == (30, BODY.names)
    assert_allclose(back.positions, walk.positions, atol=1e-4)


def bvh_text(clip, order="ZXY", scale=100, rename=str, six_channels=(), reference_node=False):
    """A writer that shares nothing with ours."""
    skeleton, columns = clip.skeleton, []

    def joint(index):
        moving = not index or index in six_channels
        channels = [f"{axis}position" for axis in "XYZ" * moving] + [
            f"{axis}rotation" for axis in order
        ]
        columns.extend([clip.translations[:, index] * scale] * moving)
        columns.append(Rotation.from_matrix(clip.rotations[:, index]).as_euler(order, degrees=True))
        offset = " ".join(map(str, skeleton.offsets[index] * scale))
        head = f"JOINT {rename(skeleton.names[index])}\n{{\nOFFSET {offset}\n"
        head += f"CHANNELS {len(channels)} {' '.join(channels)}\n"
        return (
            head
            + ("".join(map(joint, skeleton.children(index))) or "End Site\n{\nOFFSET 0 0 0\n}\n")
            + "}\n"
        )

    tree = joint(0)
    tree = (
        f"ROOT Reference\n{{\nOFFSET 0 0 0\nCHANNELS 0\n{tree}}}\n"
        if reference_node
        else tree.replace("JOINT", "ROOT", 1)
    )
    rows = "\n".join(" ".join(map(str, row)) for row in np.hstack(columns))
    return f"HIERARCHY\n{tree}MOTION\nFrames: {len(clip)}\nFrame Time: 0.0333\n{rows}\n"


def z_up(clip):
    turn = Z_UP_TO_Y_UP.T
    return replace(
        clip,
        skeleton=clip.skeleton.transformed(turn),
        world_rotations=turn @ clip.world_rotations @ turn.T,
        translations=clip.translations @ turn.T,
    )


SAVED_AS = {
    **{
        order: lambda clip, order=order: bvh_text(clip, order)
        for order in ("XYZ", "XZY", "YXZ", "YZX", "ZYX")
    },
    "metres": lambda clip: bvh_text(clip, scale=1),
    "inches": lambda clip: bvh_text(clip, scale=1 / 0.0254),
    "millimetres": lambda clip: bvh_text(clip, scale=1000),
    "z up": lambda clip: bvh_text(z_up(clip)),
    "z up by the root alone": lambda clip: bvh_text(clip.turned(Z_UP_TO_Y_UP.T)),
    "namespace": lambda clip: bvh_text(clip, rename="mixamorig9:{}".format),
    "dot sides": lambda clip: bvh_text(
        clip, rename=lambda name: re.sub(r"(L|R)(?:eft|ight)(.*)", r"\2.\1", name)
    ),
    "spaces": lambda clip: bvh_text(
        clip, rename=lambda name: re.sub(r"(?<=[a-z])([A-Z])", r" \1", name)
    ),
    "upper case": lambda clip: bvh_text(clip).upper(),
    "six channels": lambda clip: bvh_text(clip, six_channels=(1, 7, 15)),
    "reference node": lambda clip: bvh_text(clip, reference_node=True),
    "windows": lambda clip: "\ufeff" + bvh_text(clip).replace("\n", " \r\n") + "\r\n\r\n",
    "old mac": lambda clip: bvh_text(clip).replace("\n", "\r"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_take_saved_any_way_gives_the_same_motion(walk, way):
    plain, other = (
        gambol.retarget(formats.parse_clips(text.encode(), "take.BVH")[0])
        for text in (bvh_text(walk), SAVED_AS[way](walk))
    )
    assert other.fps == 30
    assert_allclose(other.positions, plain.positions, atol=0.005)


def test_an_unclear_unit_names_the_option_that_settles_it(walk):
    text = bvh_text(walk, scale=25).encode()
    with pytest.raises(GambolError, match="--unit"):
        formats.parse_clips(text, "a.bvh")
    assert_allclose(
        formats.parse_clips(text, "a.bvh", ReadOptions(unit="cm"))[0].positions * 4,
        walk.positions,
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[:500], "cut short"),
        (lambda text: text[: text.rindex("\n", 0, -2)], "promises 120 frames"),
        (lambda text: text[:-200], "cannot be read"),
        (lambda text: text.replace("Frames: 120", "Frames: 1000000000000"), "limit"),
        (lambda text: text.replace("0.0333", "0"), "frame rate"),
        (lambda text: text.rstrip().rpartition(" ")[0] + " nan", "NaN"),
        (
            lambda text: text.replace("JOINT Head", "JOINT a\n{\n" * 100_000 + "JOINT Head"),
            "limit of 2000 joints",
        ),
    ],
)
def test_broken_bvh_is_refused_with_its_cause(walk, damage, reason):
    with pytest.raises(GambolError, match=f"a.bvh: .*{reason}"):
        formats.parse_clips(damage(bvh_text(walk)).encode(), "a.bvh")


@pytest.mark.parametrize("suffix", ["bvh", "glb", "npy", "npz"])
@settings(max_examples=150)
@given(
    edits=st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 12),
            st.binary(max_size=4) | st.sampled_from([b"-1", b"{", b"}", b"9e99", b"\n"]),
        ),
        max_size=3,
    )
)
def test_fuzzed_files_give_a_sound_clip_or_a_clear_error(walk, suffix, edits):
    content = bytearray(formats.encode(walk[:3], f"a.{suffix}"))
    for place, size, inserted in edits:
        start = int(place * min(len(content), 12_000))
        content[start : start + (len(inserted) if suffix == "glb" else size)] = inserted
    with suppress(GambolError):
        for clip in formats.parse_clips(bytes(content), f"a.{suffix}"):
            assert np.isfinite(clip.positions).all()
            assert formats.encode(clip, "a.bvh")


def keyed_gltf(interpolation, path, values):
    document = Document({"asset": {"version": "2.0"}, "nodes": [{"name": "a"}]}, bytearray())
    sampler = {
        "input": document.add_array(np.float32([[0], [1]])),
        "output": document.add_array(np.float32(values)),
    }
    channel = {"sampler": 0, "target": {"node": 0, "path": path}}
    document.add(
        "animations",
        {"samplers": [sampler | {"interpolation": interpolation}], "channels": [channel]},
    )
    return formats.parse_clips(document.to_glb(), "a.glb")[0]


def test_gltf_keys_are_interpolated_as_the_specification_says():
    times = np.arange(31) / 30
    assert_allclose(
        keyed_gltf("STEP", "translation", [[0, 0, 0], [1, 0, 0]]).positions[:, 0, 0], times >= 1
    )
    cubic = keyed_gltf(
        "CUBICSPLINE",
        "translation",
        [[9, 9, 9], [0, 0, 0], [0, 0, 0], [3, 0, 0], [1, 0, 0], [9, 9, 9]],
    )
    assert_allclose(cubic.positions[:, 0, 0], times**3, atol=1e-6)
    ends = Rotation.from_rotvec([[0, 0, 0], [1, 2, 0]])
    linear = keyed_gltf("LINEAR", "rotation", ends.as_quat() * [[1], [-1]])
    assert_allclose(linear.rotations[:, 0], Slerp([0, 1], ends)(times).as_matrix(), atol=1e-5)


def test_several_animations_are_chosen_by_name_and_survive_an_edit(walk, tmp_path, run):
    document = animated(replace(walk, info={"name": "walk"}))
    document.add("animations", document.json["animations"][0] | {"name": "again"})
    (tmp_path / "two.glb").write_bytes(document.to_glb())
    assert "walk, again" in run("edit", "two.glb", "--extend", 1, "-o", "b.glb", fails=True)
    run("edit", "two.glb", "--animation", "again", "--extend", 1, "-o", "b.glb")
    assert {clip.info["name"]: len(clip) for clip in gambol.read_all("b.glb")} == {
        "again": 150,
        "walk": 120,
    }


@pytest.mark.parametrize("uri", ["../secret.bin", "http://localhost/a.bin"])
def test_a_gltf_cannot_pull_in_files_from_outside_its_folder(tmp_path, uri):
    (tmp_path / "secret.bin").write_bytes(b"1234")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.gltf").write_text(json.dumps({"buffers": [{"uri": uri, "byteLength": 4}]}))
    with pytest.raises(GambolError, match="not in its own folder"):
        gambol.read(tmp_path / "in/a.gltf")


def test_a_pickle_that_asks_for_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        stream, {"descr": "|O", "fortran_order": False, "shape": ()}
    )
    with pytest.raises(GambolError, match="only arrays"):
        formats.parse_clips(stream.getvalue() + pickle.dumps(Trap()), "results.npy")
    assert not (tmp_path / "ran").exists()


def test_blender_sees_the_same_joints_and_the_validator_is_content(
    walk, tmp_path, blender, validate_gltf
):
    paths = [tmp_path / "a.bvh", tmp_path / "a.glb"]
    for path in paths:
        walk.save(path)
    validate_gltf(paths[1])
    blender("read_back.py", 30, len(walk), *paths)
    for path in paths:
        seen = np.load(f"{path}.seen.npz")
        assert_allclose(
            seen["joints"],
            walk.positions[:, [BODY.names.index(name) for name in seen["names"]]],
            atol=1e-3,
        )
    assert np.ptp(seen["vertices"][0], axis=0)[1] == pytest.approx(1.72, abs=0.1)


def test_fbx_goes_out_and_comes_back_through_blender(walk, tmp_path, blender):
    walk.save(tmp_path / "a.fbx")
    back = gambol.read(tmp_path / "a.fbx")
    assert back.fps == 30
    assert_allclose(
        back.positions[:, [back.skeleton.names.index(name) for name in BODY.names]],
        walk.positions,
        atol=2e-3,
    )


def test_fbx_without_blender_says_what_to_install(walk, tmp_path, monkeypatch):
    monkeypatch.delenv("GAMBOL_BLENDER", raising=False)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(GambolError, match=r"FBX needs Blender.*PATH.*GAMBOL_BLENDER"):
        walk.save(tmp_path / "a.fbx")


def test_previews_show_a_moving_figure(walk, tmp_path):
    import av

    short = replace(walk[:30], info={"prompt": "</title><script>alert(1)</script>"})
    for suffix in ("png", "gif", "mp4", "html"):
        short.save(tmp_path / f"a.{suffix}")
    assert Image.open(tmp_path / "a.gif").n_frames == 20
    assert np.ptp(np.array(Image.open(tmp_path / "a.png"))[40:]) > 150
    with av.open(tmp_path / "a.mp4") as video:
        frames = [frame.to_ndarray() for frame in video.decode()]
    assert len(frames) == 30 and (frames[0] != frames[15]).mean() > 0.02
    assert "<script>alert" not in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert short._repr_html_().startswith("<iframe sandbox")


@pytest.mark.parametrize(
    ("written", "fps"),
    [
        ("0.017", 60),
        ("0.0042", 240),
        ("0.04", 25),
        ("0.05", 20),
        ("0.033367", 29.97),
        ("0.01", 100),
    ],
)
def test_bvh_rates_are_read_as_meant(walk, written, fps):
    assert bvh.parse(bvh_text(walk[:2]).replace("0.0333\n", written + "\n")).fps == pytest.approx(
        fps, rel=1e-5
    )


@pytest.mark.parametrize("fps", [5, 29.97, 1000])
def test_our_glb_keeps_its_rate_and_extras(walk, fps):
    back = formats.parse_clips(
        formats.encode(replace(walk, fps=np.float32(fps)), "a.glb"), "a.glb"
    )[0]
    assert (len(back), back.fps, back.info["seed"]) == (120, pytest.approx(fps), 1)


def test_channels_that_move_no_bone_are_kept(walk):
    document = animated(walk)
    animation, prop = document.json["animations"][0], document.add("nodes", {"name": "prop"})
    animation["channels"].append({"sampler": 0, "target": {"node": prop, "path": "rotation"}})
    document.add(
        "animations",
        {
            "name": "prop alone",
            "channels": animation["channels"][-1:],
            "samplers": animation["samplers"],
        },
    )
    [clip] = formats.parse_clips(document.to_glb(), "a.glb")
    assert [
        each["channels"][-1]["target"]["node"] for each in animated(clip).json["animations"]
    ] == [prop, prop]
