import csv
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

import gambol
from gambol.cli import main

ROOT = Path(__file__).parents[1]
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def needs(available, reason):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {reason}")


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    needs((folder / "reference").is_dir(), "the reference files and corpora in ../shared")
    return folder


@pytest.fixture(scope="session")
def reference(shared):
    return shared / "reference"


@pytest.fixture(scope="session")
def accad(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    with tarfile.open(shared / "data" / "accad.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "accad"


@pytest.fixture(scope="session")
def takes(accad, tmp_path_factory):
    """A folder of 30 real takes with their captions."""
    folder = tmp_path_factory.mktemp("takes")
    with (accad / "captions.csv").open(encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    chosen = sorted({row["file"] for row in rows})[::10]
    (folder / "bvh").mkdir()
    for name in chosen:
        shutil.copy(accad / name, folder / name)
    with (folder / "captions.csv").open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(
            stream, ["file", "start", "end", "caption", "action"], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(row for row in rows if row["file"] in chosen)
    return folder


@pytest.fixture(scope="session")
def training_set(takes, tmp_path_factory):
    from gambol.training.build import build_dataset

    folder = tmp_path_factory.mktemp("set")
    build_dataset([takes], folder)
    return folder


@pytest.fixture(scope="session")
def model():
    return gambol.load()


@pytest.fixture(scope="session")
def walk(model):
    return model.generate("a person walks forward and turns left", seconds=4, seed=1)


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command in a scratch folder and returns what it printed, or its error."""
    monkeypatch.chdir(tmp_path)

    def invoke(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["gambol", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed, code = capsys.readouterr(), stopped.value.code
        assert bool(code) == fails, code
        if fails:
            assert code.startswith("error: ") and "\n" not in code
        return code if fails else printed.out + printed.err

    return invoke


@pytest.fixture(scope="session")
def blender():
    """Runs a script from tests/outside under Blender's Python, and returns its last line."""
    python = os.environ.get("GAMBOL_BLENDER")
    needs(python, "GAMBOL_BLENDER set to a Python that has bpy")

    def invoke(script, *arguments):
        done = subprocess.run(
            [python, ROOT / "tests/outside" / script, *map(str, arguments)],
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr

    return invoke


@pytest.fixture(scope="session")
def validate_gltf():
    modules = Path(os.environ.get("NODE_PATH", ""))
    needs(
        shutil.which("node") and (modules / "gltf-validator").is_dir(),
        "gltf-validator in NODE_PATH",
    )

    def check(path):
        script = ROOT / "tests/outside/validate.cjs"
        assert (
            subprocess.run(["node", script, path], capture_output=True, text=True).stdout.strip()
            == "[]"
        )

    return check


@pytest.fixture(scope="session")
def character(blender, tmp_path_factory):
    """An A-posed, skinned, textured character with Unreal's names, exported by Blender."""
    path = tmp_path_factory.mktemp("character") / "hero.glb"
    blender("make_character.py", path)
    return path


TINY = [
    "width=32",
    "layers=1",
    "feed_forward=32",
    "graph_width=8",
    "frames_per_token=4",
    "batch_size=4",
    "updates=3",
]


def tiny(*more):
    return [word for setting in (*TINY, *more) for word in ("--set", setting)]
