"""What `gambol evaluate` leaves out: each behaviour, the checks on real takes, the evaluator on
spoiled motion, and the distance to the nearest training window.

python benchmarks/quality.py SET [--model NAME]
"""

import argparse
from pathlib import Path

import numpy as np
from common import print_table

import gambol
from gambol.evaluation import metrics
from gambol.evaluation.behaviour import check_model, check_real_takes
from gambol.evaluation.own import OwnEvaluator
from gambol.evaluation.protocol import RealTakes
from gambol.features import NATIVE
from gambol.training.dataset import Dataset

WINDOW_FRAMES = 40


def windows(motion, hop):
    """Two seconds of joint positions, from the hips, at every fourth frame."""
    positions = np.asarray(motion[:, NATIVE.slices["positions"]])
    starts = np.arange(0, len(motion) - WINDOW_FRAMES + 1, hop)
    return positions[starts[:, None] + np.arange(0, WINDOW_FRAMES, 4)].reshape(
        len(starts), 10 * positions.shape[1]
    )


def nearest_training_cm(dataset, *groups):
    """Per group of motions: the median and the 5th percentile of RMS joint distance."""
    takes = [
        dataset.features[take.start : take.stop] for take in dataset.takes if take.split == "train"
    ]
    trained = np.concatenate(
        [windows(side, 2) for take in takes for side in (take, NATIVE.mirror(take))]
    )
    squares = np.square(trained).sum(axis=1)
    for motions in groups:
        asked = np.concatenate([windows(motion, WINDOW_FRAMES)[:1] for motion in motions])
        gaps = [
            (squares - 2 * part @ trained.T).min(axis=1) + np.square(part).sum(axis=1)
            for part in np.array_split(asked, 8)
        ]
        yield np.percentile(
            100 * np.sqrt(np.concatenate(gaps).clip(0) / (asked.shape[1] / 3)), [50, 5]
        ).tolist()


def main(data, name):
    dataset, model, rng = Dataset.load(data), gambol.load(name), np.random.default_rng(0)
    ours, real = check_model(model, seeds=5), check_real_takes(dataset)
    rows = [
        (
            behaviour,
            f"{share:.0%}",
            *(
                [
                    "{own:.0%} of {takes}".format(**real[behaviour]),
                    f"{real[behaviour]['others']:.0%}",
                ]
                if behaviour in real
                else ["", ""]
            ),
        )
        for group in ours["each"].values()
        for behaviour, share in group.items()
    ]
    print_table(["Check", "Model", "Real takes of it", "Other real takes"], rows)
    print(ours["clips"], "clips:", ours["passed"], ours["physics"])
    print(
        "Real takes:",
        {
            key: np.mean([scores[key] for scores in real.values()]).round(3)
            for key in ("own", "others")
        },
    )

    evaluator = OwnEvaluator(dataset, data, text=True)
    items, motions = RealTakes(dataset, "test", "text", "humanml3d", 196).draw(rng)
    texts, reference = evaluator.embed_texts(items), evaluator.embed_motions(motions)
    spoilers = {
        "real": lambda motion: motion,
        "frozen": lambda motion: motion[[0] * len(motion)],
        "noisy": lambda motion: motion + dataset.deviation * rng.normal(size=motion.shape),
        "shuffled": rng.permutation,
    }
    embedded = {
        how: evaluator.embed_motions(list(map(spoil, motions))) for how, spoil in spoilers.items()
    }
    print_table(
        ["Test takes", "Top 3", "FID"],
        [
            (how, metrics.r_precision(texts, e)[2], metrics.fid(e, reference))
            for how, e in embedded.items()
        ],
    )

    generated = [
        model.sampler().sample(model.condition(i.caption), len(m), rng)
        for i, m in zip(items, motions, strict=True)
    ]
    distances = zip(
        ("test takes", "generated"), nearest_training_cm(dataset, motions, generated), strict=True
    )
    print_table(
        ["Nearest training window, cm", "Median", "5th percentile"],
        [(what, *cm) for what, cm in distances],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", dest="name", default="default")
    main(**vars(parser.parse_args()))
