"""The headline: a new prompt to a finished 9.8 s clip, beside stand-ins for the peers.

python benchmarks/speed.py [--model NAME] [--paper-size]
"""

import argparse
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import baselines
import numpy as np
import psutil
from common import median_seconds, print_table

import gambol

SECONDS = 9.8
VERBS = ["walks forward and sits down", "runs and jumps", "dances", "kicks with the left leg"]
MEMORY_PROBE = (
    "import gambol, sys; model = gambol.load(sys.argv[1]);"
    "[model.generate(f'a person walks {n} steps', seconds=9.8) for n in "
    "range(200)]; print(flush=True); input()"
)


def new_clip(model):
    numbers = count()

    def job():
        number = next(numbers)
        # Reading `rotations` finishes the clip: they are worked out on first use.
        return model.generate(
            f"person {number} {VERBS[number % 4]}", seconds=SECONDS, fps=20, seed=number
        ).rotations

    return job


def command(*words):
    return lambda: subprocess.run(
        [sys.executable, *map(str, words)], check=True, capture_output=True
    )


def memory_mb(name):
    with subprocess.Popen(
        [sys.executable, "-c", MEMORY_PROBE, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as probe:
        probe.stdout.readline()
        resident = psutil.Process(probe.pid).memory_info().rss
        probe.communicate(b"\n")
    return resident / 1e6


def headline(name):
    job, mdm, lcm = new_clip(gambol.load(name)), baselines.mdm(), baselines.motion_lcm()
    # Taking turns keeps a busy machine from favouring one of them.
    rounds = [
        (median_seconds(job, 60), median_seconds(mdm, 1), median_seconds(lcm, 5)) for _ in range(3)
    ]
    ours, mdm_s, lcm_s = np.median(rounds, axis=0)
    with tempfile.TemporaryDirectory() as folder:
        words = [
            "-m",
            "gambol",
            "generate",
            "a person walks",
            "--seconds",
            SECONDS,
            "--model",
            name,
        ]
        pair = command(*words, "-o", Path(folder, "a.glb")), command("-c", "import torch")
        cold, torch_s = np.median(
            [[median_seconds(run, 0) for run in pair] for _ in range(5)], axis=0
        )
    print_table(
        ["Job", "Time, ms", "Over gambol's"],
        [
            ("gambol, warm, with clean-up", f"{1000 * ours:.1f}", 1),
            ("MDM stand-in, 50 steps", round(1000 * mdm_s), round(mdm_s / ours)),
            ("MotionLCM-V2 stand-in, 1 step", round(1000 * lcm_s), lcm_s / ours),
            ("`gambol generate`, cold, GLB written", round(1000 * cold), 1),
            ('`python -c "import torch"`', round(1000 * torch_s), torch_s / cold),
        ],
    )
    print(f"Resident memory after 200 clips: {memory_mb(name):.0f} MB")


def paper_size():
    """Our MDM at the paper's size against the eager baseline, with random weights."""
    from gambol.method import Method
    from gambol.modelfile import ModelFile
    from gambol.networks import build_network
    from gambol.settings import updated
    from gambol.training import imagined
    from gambol.training.batches import Batches
    from gambol.training.config import Training, preset_values
    from gambol.training.dataset import Item
    from gambol.training.denoising import Denoising
    from gambol.training.loop import Trainer

    values = preset_values("mdm") | {"features": "humanml3d"}
    method, training = updated(Method(), values), updated(Training(), values)
    network = build_network(method)
    weights = {key: tensor.numpy() for key, tensor in network.state_dict().items()}
    model = ModelFile(method, np.zeros(263, np.float32), np.ones(263, np.float32), weights)
    dataset = imagined.prompts_only(model, ["a person walks"])
    dataset.items = [Item([(0, baselines.FRAMES)], "a person walks")]
    objective = Denoising(model, training, Batches(dataset, "train", model, training), None)
    trainer = Trainer(Path(), model, network, objective, training)
    jobs = {
        "50-step guided clip": (new_clip(gambol.Model(model)), baselines.mdm()),
        "Training step, 64 clips": (trainer.step, baselines.mdm_training_step()),
    }
    times = {
        job: [min(median_seconds(run, 1) for _ in range(2)) for run in pair]
        for job, pair in jobs.items()
    }
    print_table(
        ["Job", "Ours, s", "Baseline, s", "Ratio"],
        [(job, a, b, b / a) for job, (a, b) in times.items()],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--paper-size", action="store_true")
    arguments = parser.parse_args()
    paper_size() if arguments.paper_size else headline(arguments.model)
