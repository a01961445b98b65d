"""What users stored with a release still opens. Each archive was made by that release's code."""

import tarfile

import numpy as np
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose

import gambol
from gambol.models import SHIPPED
from gambol.training.dataset import Dataset


@pytest.fixture(params=sorted((ROOT / "tests/stored").glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_a_stored_model_samples_as_it_did_and_packs_again(stored, run):
    run("pack", "model.gambol", "-o", "again.gambol")
    for name in ("model.gambol", "again.gambol"):
        sample = gambol.load(stored / name).sampler().sample(None, 8, np.random.default_rng(0))
        assert_allclose(sample, np.load(stored / "sample.npy"), atol=1e-3)


def test_a_run_called_default_is_packed_and_not_the_shipped_teacher(stored, run):
    (stored / "run").rename(stored / "default")
    run("pack", "default", "-o", "packed.gambol")
    assert gambol.load("packed.gambol").method == gambol.load(stored / "default").method


def test_a_stored_run_resumes_on_its_stored_set_and_is_distilled(stored, run):
    assert [take.name for take in Dataset.load(stored / "set").takes] == ["0.bvh", "1.bvh"]
    assert "update 32," in run("train", "set", "-o", "run", "--set", "updates=32")
    settings = ["--set", "updates=1", "--set", "batch_size=2", "--set", "replay_share=0"]
    run("distill", "run", "--data", "set", "-o", "student", *settings)
    assert "seed 1" in run("generate", "a person jumps", "--model", "student", "--seed", 1)


def test_runs_that_began_from_the_shipped_teacher_resume_after_an_upgrade(stored, run, monkeypatch):
    few = ["--set", "batch_size=2", "--set", "replay_share=0.5"]
    commands = (
        ["train", "set", "--from", "teacher", "-o", "tuned", *few],
        ["distill", "teacher", "--data", "set", "-o", "student", *few],
    )
    monkeypatch.setattr("gambol.training.imagined._REHEARSED_CLIPS", 4)
    with monkeypatch.context() as earlier_release:
        earlier_release.setitem(SHIPPED, "teacher", stored / "model.gambol")
        for command in commands:
            run(*command, "--set", "updates=1")
    for command in commands:
        assert "update 2," in run(*command, "--set", "updates=2")
