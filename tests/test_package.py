import ast
import os
import re
import shlex
import subprocess
import sys
from dataclasses import fields

from conftest import ROOT

from gambol.method import Method
from gambol.training.config import Training

# A module imports only from its own row and those above it.
LAYERS = [
    "errors arrays files progress settings tables runtime method",
    "motion",
    "formats",
    "features",
    "diffusion",
    "text duration modelfile",
    "networks",
    "models generation generator",
    "training",
    "evaluation",
    "studio cli __main__ __init__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def test_imports_point_up_the_layers():
    source, against = ROOT / "src/gambol", set()
    for path in source.rglob("*.py"):
        own = path.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "gambol":
                used = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                against |= {(path.name, name) for name in used if LEVEL[name] > LEVEL[own]}
    assert against == {("clip.py", "formats")}  # Clip.save


def test_the_wheel_generates_outside_the_checkout_without_torch(tmp_path):
    def call(*words):
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    assert not call(sys.executable, "-m", "build", "--wheel", "--outdir", ".", ROOT).returncode
    assert not call(sys.executable, "-m", "venv", "env").returncode
    assert not call(scripts / "pip", "install", "--no-compile", *tmp_path.glob("*.whl")).returncode
    for name in ("a.glb", "a.bvh", "a.html"):
        assert "seed" in call(scripts / "gambol", "generate", "a person walks", "-o", name).stdout
        assert (tmp_path / name).stat().st_size > 10_000
    assert call(scripts / "gambol", "train", "set", "-o", "run").stderr.endswith(
        "its [train] extra\n"
    )


def test_every_setting_is_documented():
    page = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    assert not [
        field.name
        for kind in (Method, Training)
        for field in fields(kind)
        if f"`{field.name}`" not in page
    ]


def test_the_manual_s_commands_run(run, character, takes, tmp_path, monkeypatch):
    """Blocks marked `sh` run in turn, with training cut short; those marked `text` need other
    files."""
    monkeypatch.setattr("gambol.training.imagined._REHEARSED_CLIPS", 8)
    (tmp_path / "character.glb").write_bytes(character.read_bytes())
    (tmp_path / "prompts.txt").write_text("a person walks\na person jumps\n")
    ran = 0
    for name in ("generating", "rigs", "formats", "training", "api"):
        page = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
        for language, title, code in re.findall(
            r"```(sh|json|python)(?: title=(\S+))?\n(.*?)```", page, re.S
        ):
            ran += 1
            if title:
                (tmp_path / title).write_text(code)
            elif language == "python":
                exec(code, {})
            for line in code.splitlines() if language == "sh" else []:
                line = re.sub(r"--minutes \S+", "--set updates=1 --set batch_size=2", line)
                words = [
                    takes if word == "takes" else word
                    for word in shlex.split(line, comments=True)[1:]
                ]
                run(*words, *["--samples", 4, "--no-behaviours"] * (words[0] == "evaluate"))
    assert ran >= 10
