import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gambol
from gambol.evaluation.behaviour import check_model
from gambol.evaluation.physics import contact_drifts, measured_positions
from gambol.motion.body import pair
from gambol.motion.humanoid import OURS
from gambol.text import minilm


def test_a_clip_starts_at_the_origin_facing_z_on_the_floor(walk):
    assert (walk.fps, len(walk)) == (30, 120)
    assert_allclose(walk.positions[0, 0, ::2], 0, atol=1e-6)
    assert abs(OURS.headings(walk)[0]) < 0.15
    assert_allclose(np.linalg.det(walk.rotations), 1, atol=1e-4)
    toes = measured_positions(walk)[:, pair("ToeBase")]
    assert toes[..., 1].min() > 0 and np.median(toes[..., 1].min(axis=1)) < 0.03
    assert max(contact_drifts(toes)) < 0.01


def test_the_shipped_model_obeys_and_keeps_its_feet(model):
    results = check_model(model, seeds=1)
    assert results["passed"]["single"] >= 0.75
    physics = results["physics"]
    assert (
        physics["skating_ratio"] <= 0.02
        and physics["depth_mm"] <= 0.5
        and physics["jerk_m_s3"] <= 130
    )


def test_a_seed_gives_the_same_clip_alone_or_in_a_batch(run, tmp_path):
    (tmp_path / "prompts.txt").write_text("a person runs\na person jumps\n")
    run("generate", "--prompts", "prompts.txt", "--count", 2, "--seed", 6, "-o", "out/c.bvh")
    assert "seed 7" in run("generate", "a person jumps", "--seed", 7, "-o", "alone.bvh")
    third, fourth, alone = (
        (tmp_path / name).read_bytes() for name in ("out/c_3.bvh", "out/c_4.bvh", "alone.bvh")
    )
    assert third != fourth == alone


def test_the_printed_seed_makes_the_clip_again(run, tmp_path):
    seed = run("generate", "a person waves").split()[-1]
    run("generate", "a person waves", "--seed", seed, "-o", "again.glb")
    assert (tmp_path / "clip.glb").read_bytes() == (tmp_path / "again.glb").read_bytes()


@pytest.mark.parametrize("options", [{"steps": 7}, {"guidance": 1.0}, {"raw": True}])
def test_options_take_effect(model, options):
    plain, other = (model.generate("a person runs", seed=0, **chosen) for chosen in ({}, options))
    assert abs(plain.positions - other.positions).max() > 0.005


@pytest.mark.parametrize(
    ("seconds", "fps"), [(0.2, 30), (1, 1), (3.33, 29.97), (9.8, 20), (25, 120)]
)
def test_any_length_and_rate(model, seconds, fps):
    clip = model.generate("a person walks", seconds=seconds, fps=fps, seed=0)
    assert len(clip) == max(round(seconds * fps), 2) and np.isfinite(clip.positions).all()


def test_the_length_fits_the_prompt(model):
    long = "a person walks forward, then turns around, and then sits down on a chair"
    assert model.generate("a person jumps").seconds + 2 < model.generate(long).seconds


def test_the_end_of_a_long_prompt_is_read(model):
    first, second = (
        model.generate("a person " + "really " * 200 + verb, seed=0, seconds=2)
        for verb in ("jumps", "sits")
    )
    assert (first.positions != second.positions).any()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["walks", "--model", "nope"], "unknown model 'nope'"),
        (["walks", "--model", "old.bvh"], "cannot open old.bvh"),
        (["walks", "--seconds", "0"], "duration"),
        (["walks", "--seconds", "nan"], "duration"),
        (["walks", "--seconds", "1e9"], "duration"),
        (["walks", "sits", "--seconds", "1,2,3"], "2 prompts but 3 durations"),
        (["walks", "--fps", "0"], "frame rate"),
        (["walks", "--steps", "0"], "steps"),
        (["walks", "--guidance", "-1"], "guidance"),
        (["walks", "--seed", "-1"], "--seed"),
        (["walks", "--action", "walk"], "no action"),
        (["walks", "--rig", "missing.glb"], "missing.glb: No such file"),
        (["walks", "--path", "0,0 1"], "--path"),
        (["walks", "--constraints", "old.bvh"], "not valid JSON"),
        (["walks " * 300], "at most 256"),
        ([" "], "give a prompt"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_output_alone(run, tmp_path, words, cause):
    (tmp_path / "old.bvh").write_text("precious")
    assert cause in run("generate", *words, "-o", "old.bvh", fails=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_an_interrupted_save_leaves_the_old_file(walk, tmp_path, monkeypatch):
    def interrupted(path, content):
        path.write_text("half")
        raise KeyboardInterrupt

    walk.save(tmp_path / "a.bvh")
    monkeypatch.setattr(type(tmp_path), "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        walk[:5].save(tmp_path / "a.bvh")
    assert [len(gambol.read(path)) for path in tmp_path.iterdir()] == [120]


def test_a_batch_of_one_goes_into_its_folder(run, tmp_path):
    (tmp_path / "prompts.txt").write_text("a person runs\n")
    run("generate", "--prompts", "prompts.txt", "-o", "clips")
    assert [path.name for path in (tmp_path / "clips").iterdir()] == ["clip_1.glb"]


def test_a_rate_that_an_array_cannot_store_is_refused(run):
    assert "20 fps" in run("generate", "walks", "--fps", 60, "-o", "a.npy", fails=True)


@pytest.mark.parametrize("damaged", ["tokenizer.json", "onnx/model_quantized.onnx"])
def test_a_damaged_text_encoder_is_named(run, tmp_path, monkeypatch, damaged):
    (tmp_path / "onnx").mkdir()
    shutil.copy(minilm._find("tokenizer.json", None), tmp_path)
    (tmp_path / damaged).write_text("version https://git-lfs.github.com/spec/v1")
    monkeypatch.setenv("GAMBOL_MINILM", str(tmp_path))
    assert Path(damaged).name in run("generate", "walks", fails=True)


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    env = {k: v for k, v in os.environ.items() if k not in ("ORT_DISABLE_TELEMETRY", "CI")} | home
    subprocess.run(
        [sys.executable, "-c", "import gambol; gambol.load().generate()"], env=env, check=True
    )
    assert not list(tmp_path.rglob("*onnxruntime*"))
