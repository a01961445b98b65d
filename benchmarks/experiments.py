"""Small-scale ablations of the three methods, as short single runs. Resumes if run again.

python benchmarks/experiments.py SET RUNS_FOLDER [--scale 1.0]

At scale 1 the training takes 200 minutes, and evaluation about 40 more.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from common import print_table

SMALL = "width=192 layers=4 feed_forward=512 frames_per_token=4 graph_width=16 dropout=0.0"
SMALL += " batching=buckets batch_size=32 learning_rate=5e-4 ema=0.995"
GEOMETRIC = "position_weight=1 velocity_weight=1 foot_weight=1"
FORMS = ("margin", "uncapped", "endpoint", "capped")
# name: (preset or teacher, minutes, settings)
TRAINED = {
    "mdm": ("mdm", 25, SMALL),
    "mdm-geometric": ("mdm", 25, f"{SMALL} {GEOMETRIC}"),
    "mdm-action": ("mdm", 15, f"{SMALL} condition=action max_frames=60"),
    "stgmd": ("stgmd", 25, SMALL),
    "stgmd-no-unet": ("stgmd", 25, f"{SMALL} graph_unet=false"),
    "flow": ("mdm", 25, f"{SMALL} process=flow sampler=ddim"),
}
STUDENT = "batching=buckets learning_rate=5e-5 ema=0.99"
DISTILLED = {f"student-{steps}": ("mdm", 8, f"{STUDENT} steps={steps}") for steps in (2, 4, 8)}
DISTILLED |= {f"flow-{form}": ("flow", 9, f"{STUDENT} steps=4 tacd_form={form}") for form in FORMS}
METRICS = ("fid", "r_precision_top3", "accuracy")


def gambol(*words, settings=""):
    options = [word for setting in settings.split() for word in ("--set", setting)]
    subprocess.run(
        [sys.executable, "-m", "gambol", *map(str, words), *options], check=True, stdout=sys.stderr
    )


def evaluated(name, model, data, runs, *options):
    path = runs / f"{name}.json"
    if not path.exists():
        gambol("evaluate", model, "--data", data, "--samples", 256, "-o", path, *options)
    results = json.loads(path.read_text())
    scores = results["metrics"]["model"]
    cells = [
        "{mean:.3f} ± {interval:.3f}".format(**scores[m]) if m in scores else "" for m in METRICS
    ]
    return [name, *cells, results["physics"]["model, raw"]["skating_ratio"]]


def main(data, runs, scale):
    rows = []
    for name, (origin, minutes, settings) in (TRAINED | DISTILLED).items():
        start = (
            ["train", data, "--preset", origin]
            if name in TRAINED
            else ["distill", runs / origin, "--data", data]
        )
        if not (runs / f"{name}.json").exists():
            gambol(*start, "-o", runs / name, "--minutes", minutes * scale, settings=settings)
        rows.append([*evaluated(name, runs / name, data, runs), minutes * scale])
    gambol("pack", runs / "mdm", "-o", runs / "ddim.gambol", settings="sampler=ddim")
    for steps in (2, 4, 8):
        rows.append(
            [*evaluated(f"teacher-{steps}", runs / "ddim.gambol", data, runs, "--steps", steps), ""]
        )
    print_table(["Run", *METRICS, "Raw skating", "Minutes"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    main(**vars(parser.parse_args()))
