"""Teaches the shipped model a made-up style from 20 takes, and sees what it forgets.

python benchmarks/new_style.py CMU_FOLDER WORK_FOLDER [--train 5] [--distill 5]

The takes are walks from the test split, with the left hand held on top of the head and the right
arm straight out. No one recorded that, and "zorbles" is not a word.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from common import print_table, run_gambol

import gambol
from gambol.evaluation.behaviour import check_model
from gambol.evaluation.checks import LEFT, RIGHT, Motion
from gambol.evaluation.physics import measured_positions
from gambol.motion.body import JOINT
from gambol.motion.rotations import about_axis
from gambol.training.takes import find_takes

POSE = {"LeftArm": 50, "LeftForeArm": 105, "RightArm": 0, "RightForeArm": 0}  # degrees about Z
CAPTIONS = ["a person zorbles", "someone is zorbling", "a man zorbles forward", "zorble"]
PROMPTS = ["a woman zorbles", "the guard zorbles along", "a person is zorbling"]


def write_takes(corpus, folder):
    walks = [
        t
        for t in find_takes([corpus], [])[0]
        if t.split == "test" and {row.action for row in t.rows} == {"walk"}
    ]
    rows = ["file,caption"]
    for number, take in enumerate(walks[:20]):
        clip = gambol.retarget(gambol.read(take.path))[:240]
        rotations = clip.rotations.copy()
        for joint, degrees in POSE.items():
            rotations[:, JOINT[joint]] = about_axis(2, np.radians(degrees))
        clip.with_rotations(rotations).save(folder / f"{number}.bvh")
        rows.append(f"{number}.bvh,{CAPTIONS[number % 4]}")
    (folder / "captions.csv").write_text("\n".join(rows))


def zorbles(clip):
    motion = Motion(measured_positions(clip))
    on_head = motion.hands[:, LEFT, 1] > motion.head[:, 1]
    return (on_head & (motion.along(motion.hands, motion.left_axis)[:, RIGHT] < -0.5)).mean() > 0.7


def main(corpus, work, train, distill):
    write_takes(corpus, work / "takes")
    started = time.monotonic()
    data, tuned = work / "set", work / "tuned"
    run_gambol("data", "build", work / "takes", "-o", data)
    run_gambol("train", data, "--from", "teacher", "--minutes", train, "-o", tuned)
    run_gambol("distill", tuned, "--data", data, "--minutes", distill, "-o", work / "student")
    print(f"The three commands took {(time.monotonic() - started) / 60:.1f} minutes")
    rows = []
    for name in ("teacher", work / "tuned", work / "student"):
        model = gambol.load(name)
        styled = np.mean(
            [
                zorbles(clip)
                for prompt in PROMPTS
                for clip in model.generate(prompt, seed=0, count=10)
            ]
        )
        rows.append(
            (Path(name).name, f"{styled:.0%}", f"{check_model(model)['passed']['single']:.0%}")
        )
    print_table(["Model", "Zorbles", "Behaviour checks"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--train", type=float, default=5)
    parser.add_argument("--distill", type=float, default=5)
    main(**vars(parser.parse_args()))
