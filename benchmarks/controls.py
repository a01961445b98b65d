"""How well each control holds, over varied test takes and prompts.

python benchmarks/controls.py CMU_FOLDER ACCAD_FOLDER [--cases 50] [--model NAME]
"""

import argparse
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from common import print_table

import gambol
from gambol.evaluation.behaviour import BEHAVIOURS
from gambol.evaluation.checks import Motion, does
from gambol.evaluation.physics import (
    join_roughness,
    measured_positions,
    physical_measures,
    skating_ratio,
)
from gambol.motion.body import BODY, JOINT, PARTS, SIDES, pair
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.retarget import to_body
from gambol.motion.rotations import to_quaternions, unit
from gambol.training.takes import find_takes

GAITS = [
    ("a person walks", 1.1, 1),
    ("a person jogs", 2.2, 1),
    ("a person walks backwards", 0.7, -1),
]
GAITS += [("a person sneaks", 0.7, 1), ("an old man walks slowly", 0.6, 1), ("a person runs", 3, 1)]
ARM_ACTIONS = [
    "raise left hand",
    "raise right hand",
    "raise both hands",
    "wave",
    "arms out",
    "punch",
]
IN_TURN = [
    "walk forward",
    "jump",
    "run",
    "crouch",
    "walk backward",
    "wave",
    "kick right",
    "sit down",
]


def prompt_for(behaviour, case):
    return BEHAVIOURS["single"][behaviour]["prompts"][case % 4]


def skating(clip, rig=OURS):
    return skating_ratio(clip.resampled(20).positions[:, rig.pair("ToeBase")])


def edits(model, take, case):
    rig, rng = Humanoid(take.skeleton), np.random.default_rng(case)
    start = int(rng.uniform(0.2, 0.4) * len(take))
    stop = min(start + int(rng.uniform(0.8, 2.5) * take.fps), len(take) - 6)
    prompt = prompt_for(IN_TURN[case % 8], case) if case % 2 else None
    edited = model.edit(take, prompt, between=(start / take.fps, stop / take.fps), seed=case)
    kept = np.r_[: start + 1, stop : len(take)]
    yield (
        "in-between: kept frames, mm",
        1000 * abs(edited.positions - take.positions)[kept].max(),
        1,
    )
    yield "in-between: join", join_roughness(edited.positions, [start, stop]), 1.5
    yield (
        "in-between: the span stands still",
        np.ptp(edited.positions[start:stop], axis=0).max() < 0.01,
        0,
    )

    # No one sits down and gets up so fast.
    if prompt and stop - start > 1.5 * take.fps and case % 8 != 7:
        yield (
            "in-between: prompt not obeyed",
            not does(IN_TURN[case % 8], measured_positions(edited[start:stop])),
            0,
        )

    longer = model.edit(take, prompt_for("walk forward", case), extend=3, seed=case)
    yield "extend: join", join_roughness(longer.positions, [len(take)]), 1.5

    action = ARM_ACTIONS[case % 6]
    edited = model.edit(take, prompt_for(action, case // 6), part="upper", seed=case)
    others = np.setdiff1d(range(len(take.skeleton)), rig.part_joints(PARTS["upper"]))
    yield (
        "part: other joints, degrees",
        np.degrees(abs(edited.rotations - take.rotations)[:, others].max()),
        0.1,
    )
    yield "part: prompt not obeyed", not does(action, measured_positions(edited)), 0


def timelines(model, case):
    first, second = IN_TURN[case % 7], IN_TURN[(case % 7 + 1 + case // 7 % 7) % 8]
    clip = model.generate(
        [prompt_for(first, case), prompt_for(second, case)], seconds=[4, 5], seed=case
    )
    yield "timeline: join", join_roughness(clip.positions, [120]), 1.5
    for behaviour, span in ((first, clip[:120]), (second, clip[120:])):
        yield "timeline: prompt not obeyed", not does(behaviour, measured_positions(span)), 0

    clip = model.generate(
        prompt_for(IN_TURN[case % 7], case),
        seconds=1.5 + case % 4,
        seed=case,
        loop=True,
        in_place=True,
    )
    yield (
        "loop: last frame from first, mm",
        1000 * abs(clip.positions[-1] - clip.positions[0]).max(),
        1,
    )
    yield (
        "loop: join",
        join_roughness(np.concatenate([clip.positions[:-1], clip.positions]), [len(clip) - 1]),
        1.5,
    )


def paths(model, case):
    rng, (prompt, speed, sign) = np.random.default_rng(case), GAITS[case % 6]
    angles, sizes = np.cumsum(rng.uniform(-1.6, 1.6, 3)), rng.uniform(1.5, 3, (3, 1)) * speed**0.5
    waypoints = np.cumsum(sizes * np.stack([np.sin(angles), np.cos(angles)], axis=-1), axis=0)
    seconds = sizes.sum() / speed * rng.uniform(0.8, 1.25) if case // 6 % 2 else None
    clip = model.generate(prompt, path=waypoints, seconds=seconds, seed=case)
    gaps = np.linalg.norm(clip.positions[:, 0, None, ::2] - waypoints, axis=-1)
    yield "path: waypoint, cm", 100 * gaps.min(axis=0).max(), 10
    yield "path: skating ratio", skating(clip), 0.05
    yield (
        "path: faces the wrong way",
        sign * Motion(measured_positions(clip)).forward < 0.8 * sizes.sum(),
        0,
    )


def poses_and_pins(model, take, case):
    rng, joint = (
        np.random.default_rng(case),
        ["LeftHand", "RightHand", "LeftFoot", "RightFoot"][case % 4],
    )
    target = (
        rng.uniform([-1, 0.5, 0], [1, 1.8, 2])
        if "Hand" in joint
        else rng.uniform([-1, 0.1, 0], [1, 0.6, 2])
    )
    pose = gambol.retarget(take)[len(take) // 2 :][:1]
    place = pose.positions[0, 0] * [0, 1, 0] + [0, 0, 2]
    rotations = dict(zip(BODY.names, to_quaternions(pose.rotations[0]).tolist(), strict=True))
    constraints = [
        {"type": "effector_target", "joint": joint, "frames": [70], "positions": [target]},
        {
            "type": "pose_keyframe",
            "frame": 150,
            "joint_rotations": rotations,
            "root_position": place,
        },
    ]
    clip = model.generate("a person walks", seconds=6, seed=case, constraints=constraints)
    yield "pin, cm", 100 * np.linalg.norm(clip.positions[70, JOINT[joint]] - target), 2
    wanted = pose.positions[0] - pose.positions[0, 0] + place
    yield "key pose, cm", 100 * np.linalg.norm(clip.positions[150] - wanted, axis=-1).max(), 2
    yield "pin and key pose: join", join_roughness(clip.positions, [70, 150]), 1.5


def rigs(model, rig, case):
    prompt = prompt_for(IN_TURN[case % 8], case)
    plain, rigged = (model.generate(prompt, seed=case, rig=chosen) for chosen in (None, rig))
    for limb in (("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot")):
        ours = unit(np.diff(plain.positions[:, [pair(part) for part in limb]], axis=1))
        theirs = unit(
            np.diff(
                rigged.positions[:, [[rig.joints[s + part] for s in SIDES] for part in limb]],
                axis=1,
            )
        )
        yield (
            "rig: limb direction, degrees",
            np.degrees(np.arccos((ours * theirs).sum(-1).clip(-1, 1))).max(),
            10,
        )
    if "LeftToeBase" in rig.joints:
        yield "rig: skating ratio", skating(rigged, rig), 0.03


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--cases", type=int, default=50)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    model, results = gambol.load(arguments.model), defaultdict(list)
    tests = [take.path for take in find_takes(arguments.folders, [])[0] if take.split == "test"]
    clips = (
        gambol.read(tests[index]) for index in np.random.default_rng(0).permutation(len(tests))
    )
    takes = [
        clip[: int(8 * clip.fps)]
        for clip in islice((c for c in clips if c.seconds > 2.5), arguments.cases)
    ]
    rig_files = cycle(
        sorted({path.stem.split("_")[0].lstrip("0123456789"): path for path in tests}.values())
    )
    for case, take in enumerate(takes):
        groups = [edits(model, take, case), timelines(model, case), paths(model, case)]
        groups += [
            poses_and_pins(model, take, case),
            rigs(model, gambol.read_rig(next(rig_files)), case),
        ]
        for name, value, limit in (result for group in groups for result in group):
            results[name, limit].append(float(value))
    rows = [
        (
            name,
            limit,
            np.median(values),
            max(values),
            f"{sum(v <= limit for v in values)} of {len(values)}",
        )
        for (name, limit), values in results.items()
    ]
    print_table(["Measure", "Limit", "Median", "Worst", "Within the limit"], rows)
    copied = (to_body(take, Humanoid(take.skeleton, motion=take))[0] for take in takes)
    print(
        "The takes on our skeleton, without clean-up:",
        physical_measures(map(measured_positions, copied)),
    )


if __name__ == "__main__":
    main()
