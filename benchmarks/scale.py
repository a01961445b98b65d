"""Time and memory of the long commands, on a usual input and on ten times as much.

python benchmarks/scale.py CMU_FOLDER SET WORK_FOLDER

SET is the whole corpus, which is repeated ten times over; that needs 5 GB of disk.
"""

import argparse
import csv
import shutil
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from common import print_table, run_gambol

from gambol.training.captioning.wording import random_caption
from gambol.training.dataset import Dataset

UPDATES = "updates=20"


def copy_takes(corpus, folder, count):
    with (corpus / "captions.csv").open(encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    chosen = set(Random(0).sample(sorted({row["file"] for row in rows}), count))
    for name in chosen:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus / name, folder / name)
    with (folder / "captions.csv").open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(row for row in rows if row["file"] in chosen)


def repeat_set(dataset, folder, times):
    shifts = len(dataset.features) * np.arange(times)
    takes = [
        take._replace(start=take.start + shift, stop=take.stop + shift)
        for shift in shifts.tolist()
        for take in dataset.takes
    ]
    items = [
        item._replace(spans=(item.spans + shift).tolist())
        for shift in shifts
        for item in dataset.items
    ]
    replace(dataset, features=np.tile(dataset.features, (times, 1)), takes=takes, items=items).save(
        folder
    )


def commands(corpus, whole_set, work, times):
    takes, data, prompts, rng = work / "takes", work / "set", work / "prompts.txt", Random(0)
    copy_takes(corpus, takes, 100 * times)
    prompts.write_text("\n".join(random_caption(rng) for _ in range(100 * times)), "utf-8")
    repeat_set(Dataset.load(whole_set), work / "corpus", times)
    return {
        "generate --prompts, 100 clips of 6 s": run_gambol(
            "generate", "--prompts", prompts, "--seconds", 6, "-o", work / "clips"
        ),
        "data build, 100 takes": run_gambol("data", "build", takes, "-o", data),
        "train on them, 20 updates": run_gambol(
            "train", data, "-o", work / "run", settings=UPDATES
        ),
        "evaluate on them, with training the evaluator": run_gambol(
            "evaluate", "default", "--data", data, "--no-behaviours"
        ),
        "train on the corpus, 20 updates": run_gambol(
            "train", work / "corpus", "-o", work / "corpus-run", settings=UPDATES
        ),
    }


def main(corpus, data, work):
    usual, large = (commands(corpus, data, work / str(times), times) for times in (1, 10))
    print_table(
        ["Command", "Seconds", "MB", "Ten times: seconds", "MB"],
        [(name, *usual[name], *large[name]) for name in usual],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "data", "work"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
