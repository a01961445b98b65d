import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from conftest import tiny
from numpy.testing import assert_allclose

import gambol
from gambol.evaluation import metrics
from gambol.evaluation.own import OwnEvaluator
from gambol.evaluation.protocol import RealTakes
from gambol.models import open_model
from gambol.training.build import build_dataset


@pytest.mark.parametrize("preset", ["fast", "mdm", "stgmd"])
def test_train_distil_and_generate_in_turn(run, training_set, tmp_path, preset):
    geometric = ["position_weight=1", "foot_weight=1", "velocity_weight=1"] * (preset == "mdm")
    assert "validation loss" in run(
        "train", training_set, "-o", "run", "--preset", preset, *tiny(*geometric)
    )
    assert list(tmp_path.glob("run/logs/events*")) and list(tmp_path.glob("run/previews/*.png"))
    run(
        "distill",
        "run",
        "--data",
        training_set,
        "-o",
        "student",
        "--steps",
        2,
        "--set",
        "updates=2",
        "--set",
        "batch_size=2",
    )
    for name in ("run", "student"):
        run("generate", "a person walks", "--model", name, "--seconds", 2, "-o", f"{name}.bvh")
        assert len(gambol.read(f"{name}.bvh")) == 60
    handing_over = gambol.Model(open_model("student"), fallback=tmp_path / "run")
    assert [handing_over.sampler(steps).method.student for steps in (2, 3)] == ["folded", "no"]
    assert "is a student" in run("train", training_set, "--from", "student", "-o", "x", fails=True)
    assert "did not start from" in run(
        "train", training_set, "--from", "teacher", "-o", "run", fails=True
    )
    assert "distilled for 2 steps" in run(
        "generate", "walks", "--model", "student", "--steps", 3, fails=True
    )
    assert "built in" in run("generate", "walks", "--model", "student", "--guidance", 4, fails=True)


def test_action_and_unconditional_models_from_a_toml_file(run, training_set, tmp_path):
    for condition, words in (("action", ["--action", "walk"]), ("none", [])):
        (tmp_path / "c.toml").write_text(
            f'condition = "{condition}"\narchitecture = "gru"\nsteps = 3\n'
        )
        run(
            "train", training_set, "-o", condition, "--preset", "mdm", "--config", "c.toml", *tiny()
        )
        run("generate", *words, "--model", condition)
    scores = json.loads(
        run(
            "evaluate", "action", "--data", training_set, "--repetitions", 2, "--json"
        ).splitlines()[0]
    )
    assert (
        scores["metrics"]["real"]["accuracy"]["mean"]
        > 0.8
        > scores["metrics"]["model"]["accuracy"]["mean"]
    )
    assert "takes no prompt" in run("generate", "walks", "--model", "none", fails=True)


def test_a_guided_student_from_a_text_file_can_change_its_guidance(run, training_set, tmp_path):
    (tmp_path / "prompts.txt").write_text("a person walks\na person jumps\n")
    run("train", training_set, "-o", "run", "--preset", "mdm", *tiny())
    run(
        "distill",
        "run",
        "--data",
        "prompts.txt",
        "-o",
        "student",
        "--set",
        "student=guided",
        "--set",
        "updates=1",
    )
    assert "seed 1" in run("generate", "walks", "--model", "student", "--guidance", 4, "--seed", 1)


def weights(folder):
    return np.concatenate([array.ravel() for array in open_model(folder).weights.values()])


@pytest.mark.parametrize("preset", ["fast", "mdm"])
def test_resuming_is_exact(run, training_set, preset):
    run("train", training_set, "-o", "whole", "--preset", preset, *tiny("updates=6"))
    run("train", training_set, "-o", "legs", "--preset", preset, *tiny("updates=3"))
    assert "has reached updates = 3" in run("train", training_set, "-o", "legs")
    assert "Resuming legs at update 3" in run(
        "train", training_set, "-o", "legs", "--set", "updates=6"
    )
    run("train", training_set, "-o", "again", "--config", "legs/used-settings.toml")
    assert (weights("whole") == weights("legs")).all() and (
        weights("whole") == weights("again")
    ).all()
    assert "belongs to a run" in run("pack", "legs", "-o", "legs/model.gambol", fails=True)
    assert "is a run" in run("evaluate", training_set, "--data", "legs", fails=True)
    assert "cannot become 64" in run(
        "train", training_set, "-o", "legs", "--set", "width=64", fails=True
    )


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("widht=3", "use one of width"),
        ("width=wide", "whole number"),
        ("process=vp", "one of flow"),
        ("attention_only_layers=[6]", "counted from 0"),
    ],
)
def test_bad_settings_are_named(run, training_set, setting, cause):
    assert cause in run("train", training_set, "-o", "run", "--set", setting, fails=True)


def test_two_processes_get_one_process_s_gradients_and_a_killed_run_resumes(
    run, training_set, tmp_path
):
    options = [
        "--preset",
        "mdm",
        *tiny("dropout=0.0", "mixed_precision=no", "batch_size=5", "updates=1"),
    ]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [*launcher, "-m", "gambol", "train", training_set, "-o", "two"]
    run("train", training_set, "-o", "one", *options)
    subprocess.run([*command, *options], check=True, capture_output=True)
    one, two = (
        torch.load(f"{name}/checkpoint.pt")["optimiser0"]["state"] for name in ("one", "two")
    )
    for index in one:  # after one update, Adam's first moment is a tenth of the gradient
        assert_allclose(two[index]["exp_avg"], one[index]["exp_avg"], atol=1e-7)

    checkpoint = tmp_path / "two/checkpoint.pt"
    before = checkpoint.stat().st_mtime_ns
    with subprocess.Popen(
        [*command, "--set", "updates=0", "--set", "checkpoint_minutes=0.01"],
        stderr=subprocess.DEVNULL,
    ) as running:
        while checkpoint.stat().st_mtime_ns == before and running.poll() is None:
            time.sleep(0.05)
        import psutil

        for process in psutil.Process(running.pid).children(recursive=True):
            process.kill()
        running.send_signal(signal.SIGTERM)
    reached = torch.load(checkpoint)["update"]
    assert len(gambol.load(tmp_path / "two").generate("walks", seconds=1, steps=2)) == 30
    assert f"update {reached + 2}," in run(
        "train", training_set, "-o", "two", "--set", f"updates={reached + 2}"
    )


def test_fine_tuning_the_shipped_model_starts_from_it_and_packs(
    run, training_set, model, monkeypatch
):
    monkeypatch.setattr("gambol.training.imagined._REHEARSED_CLIPS", 8)
    run(
        "train",
        training_set,
        "-o",
        "tuned",
        "--from",
        "teacher",
        "--set",
        "updates=2",
        "--set",
        "batch_size=4",
    )
    run("pack", "tuned", "-o", "tuned.gambol", "--no-weights")
    tuned, original = (
        m.generate("a person waves", seed=0, seconds=2).positions
        for m in (gambol.load("tuned.gambol"), gambol.load("teacher"))
    )
    assert 0 < abs(tuned - original).mean() < 0.05


def test_our_evaluator_knows_real_motion_from_spoiled(accad, tmp_path):
    dataset, rng = build_dataset([accad], tmp_path, rule_captions=False), np.random.default_rng(0)
    evaluator = OwnEvaluator(dataset, tmp_path, text=True)
    items, motions = RealTakes(dataset, "test", "text", None, 196).draw(rng)
    texts, real = evaluator.embed_texts(items), evaluator.embed_motions(motions)
    assert metrics.r_precision(texts, real)[2] > 4 * 3 / 32
    for spoil in (
        lambda m: m[[0] * len(m)],
        lambda m: m + 3 * dataset.deviation * rng.normal(size=m.shape),
        rng.permutation,
    ):
        assert metrics.matched_distance(
            texts, evaluator.embed_motions(list(map(spoil, motions)))
        ) > metrics.matched_distance(texts, real)
