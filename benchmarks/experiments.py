"""Small-scale ablations of the three methods, as short single runs. Resumes if run again.

python benchmarks/experiments.py SET RUNS_FOLDER [--scale 1.0]

Each run has one core, and --scale multiplies its updates.
"""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common import print_table, run_gambol

from gambol.models import open_model

SMALL = "width=128 layers=4 feed_forward=256 frames_per_token=4 graph_width=8 dropout=0.0 steps=20"
SMALL += " batching=buckets batch_size=32 optimiser=muon learning_rate=2e-3 warmup_updates=50"
SMALL += " gradient_clip=1 ema=0.99"
STUDENT = "batching=buckets learning_rate=1e-4 ema=0.95 rollout_ema=0.9"
TRAINING_UPDATES, DISTILLING_UPDATES = 3000, 300
TRAINED = {  # name: preset, settings
    "stgmd": ("stgmd", ""),
    "mdm": ("mdm", ""),
    "mdm-geometric": ("mdm", "position_weight=1 velocity_weight=1 foot_weight=1"),
    "stgmd-no-unet": ("stgmd", "graph_unet=false"),
    "flow": ("mdm", "process=flow sampler=ddim"),
    "mdm-action": ("mdm", "condition=action max_frames=60"),
}
FORMS = ("margin", "uncapped", "endpoint", "capped")
DISTILLED = {f"mdm-student-{steps}": ("mdm", f"steps={steps}") for steps in (8, 4, 2)}
DISTILLED |= {f"flow-{form}": ("flow", f"steps=4 tacd_form={form}") for form in FORMS}
DISTILLED |= {
    f"{teacher}-4-shifted": (teacher, "steps=4 tacd_form=endpoint queries=1 query_shift=0.6")
    for teacher in ("mdm", "flow")
}
PACKED = {f"mdm-ddim-{steps}": ("mdm", f"sampler=ddim steps={steps}") for steps in (8, 4, 2)}
PACKED |= {"mdm-float32": ("mdm", "precision=float32"), "flow-4": ("flow", "steps=4")}
METRICS = ("fid", "r_precision_top3", "accuracy")

on_one_core = partial(run_gambol, env=os.environ | {"OMP_NUM_THREADS": "1"})


def make(name, data, runs, scale):
    origin, settings = (TRAINED | DISTILLED | PACKED)[name]
    updates = round(scale * (TRAINING_UPDATES if name in TRAINED else DISTILLING_UPDATES))
    schedule = f"updates={updates} cooldown_updates={updates // 3}"
    if name in TRAINED:
        words, settings = ["train", data, "--preset", origin], f"{SMALL} {schedule} {settings}"
    elif name in DISTILLED:
        words = ["distill", runs / origin, "--data", data]
        settings = f"{STUDENT} {schedule} {settings}"
    else:
        words = ["pack", runs / origin]
    on_one_core(*words, "-o", runs / name, settings=settings)


def rows_of(name, data, runs, scale):
    """The run's row, and that of the real takes beside it."""
    path = runs / f"{name}.json"
    if not path.exists():
        make(name, data, runs, scale)
        on_one_core("evaluate", runs / name, "--data", data, "--samples", 192, "-o", path)
    results, leg = json.loads(path.read_text()), open_model(runs / name).history["runs"][-1]

    def cells(row, motion):
        scores, physics = results["metrics"][row], results["physics"][motion]
        shown = [
            "{mean:.3f} ± {interval:.3f}".format(**scores[m]) if m in scores else ""
            for m in METRICS
        ]
        return [*shown, f"{physics['skating_ratio']:.3f}", round(physics["jerk_m_s3"])]

    budget = "" if name in PACKED else "{updates}, {minutes} min".format(**leg)
    return [name, budget, *cells("model", "model, raw")], ["real", "", *cells("real", "real")]


def main(data, runs, scale):
    rows = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for names in (TRAINED, DISTILLED | PACKED):
            jobs = pool.map(partial(rows_of, data=data, runs=runs, scale=scale), names)
            rows |= zip(names, jobs, strict=True)
    real = [rows[name][1] for name in ("mdm", "mdm-action")]
    print_table(
        ["Run", "Updates", *METRICS, "Raw skating", "Jerk"],
        [*(rows[name][0] for name in sorted(rows)), *real],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    main(**vars(parser.parse_args()))
