"""`gambol evaluate`: a model's samples against real takes, over several repetitions."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.evaluation import metrics
from gambol.evaluation.action_recognisers import HumanAct12Evaluator, StgcnEvaluator
from gambol.evaluation.batched import BATCH, sample_batch
from gambol.evaluation.behaviour import check_model
from gambol.evaluation.evaluators import Evaluator
from gambol.evaluation.guo import GuoEvaluator
from gambol.evaluation.own import OwnEvaluator
from gambol.evaluation.physics import FPS, measured_positions, physical_measures
from gambol.files import PathLike
from gambol.generation.hints import decode_onto
from gambol.generator import Model
from gambol.models import open_model, teacher_of
from gambol.motion.feet import plant_feet
from gambol.networks import build_network
from gambol.networks.torch_files import load_torch_file
from gambol.progress import track
from gambol.training.dataset import SPLITS, Dataset, Item
from gambol.training.loop import training_device

_log = logging.getLogger("gambol")

_FEWEST_ITEMS = 4
_PHYSICS_CLIPS = 300
_MULTIMODALITY_REPETITIONS = 5
_FEW_STEPS = 32


@dataclass(frozen=True)
class Protocol:
    split: str | None = None  # by default the first of test, val and train that has enough takes
    source: str | None = None  # only captions from this source
    repetitions: int | None = None
    samples: int = 1000
    steps: int | None = None
    guidance: float | None = None
    evaluator: Path | None = None
    glove: Path | None = None
    statistics: Path | None = None  # of a published evaluator
    smpl: Path | None = None
    behaviours: bool | None = None


def open_evaluator(dataset: Dataset, folder: Path, condition: str, protocol: Protocol) -> Evaluator:
    if (path := protocol.evaluator) is None:
        captioned = any(item.caption for item in dataset.items)
        return OwnEvaluator(
            dataset, folder, text=condition == "text" or (condition == "none" and captioned)
        )
    if not path.is_file():
        raise GambolError(
            f"{path} is missing; the evaluators come from MDM's repository (folder prepare)"
        )
    state = load_torch_file(path)
    if "text_encoder" in state and condition != "action":
        return GuoEvaluator(path, state, dataset.layout, protocol.glove, protocol.statistics)
    state = state.get("model", state)
    if (
        dataset.layout.name == "action"
        and condition != "text"
        and ("A" in state or "recurrent.weight_ih_l0" in state)
    ):
        return (StgcnEvaluator if "A" in state else HumanAct12Evaluator)(path, state, protocol.smpl)
    raise GambolError(
        f"{path} is not a published evaluator for {condition} models on "
        f"{dataset.layout.name} features"
    )


class RealTakes:
    """A split's stretches of motion; each draw picks a caption and a crop for every one."""

    def __init__(
        self, dataset: Dataset, split: str, condition: str, source: str | None, longest: int
    ) -> None:
        self._dataset, self._longest = dataset, longest
        groups = defaultdict(list)
        for item in dataset.select(split, rules=False):
            if (condition == "none" or item.prompt(condition)) and source in (None, item.source):
                groups[tuple(item.spans[0])].append(item)
        self.groups = list(groups.values())

    def draw(
        self, rng: np.random.Generator, most: int | None = None
    ) -> tuple[list[Item], list[Array]]:
        items, motions = [], []
        for index in rng.permutation(len(self.groups))[:most]:
            item = self.groups[index][rng.integers(len(self.groups[index]))]
            frames = min(item.frames // 4 * 4, self._longest)
            frames -= 4 * (rng.random() < 1 / 3 and 8 < frames < self._longest)
            start = item.spans[0][0] + int(rng.integers(item.frames - frames + 1))
            items.append(item)
            motions.append(
                self._dataset.layout.crop(
                    np.asarray(self._dataset.features[start : start + frames])
                )
            )
        return items, motions


class _Evaluation:
    def __init__(self, model: Model, dataset: Dataset, folder: Path, protocol: Protocol) -> None:
        self.model, self.dataset, self.protocol, self.condition = (
            model,
            dataset,
            protocol,
            model.method.condition,
        )
        self.sampler = model.sampler(protocol.steps, protocol.guidance)
        splits = {
            split: RealTakes(
                dataset, split, self.condition, protocol.source, model.method.max_frames
            )
            for split in reversed(SPLITS)
        }
        if protocol.split not in (None, *splits):
            raise GambolError(f"unknown split {protocol.split!r}; use one of {', '.join(SPLITS)}")
        usable = [split for split, takes in splits.items() if len(takes.groups) >= _FEWEST_ITEMS]
        self.split = protocol.split or next(iter(usable), "test")
        if self.split not in usable:
            raise GambolError(
                f"the {self.split} split has under {_FEWEST_ITEMS} takes that "
                "this model could be asked for"
            )
        if self.split == "train" and not protocol.split:
            _log.warning(
                "these are scores on the training takes, as neither test nor val has %d "
                "captioned stretches; mark some in a split column",
                _FEWEST_ITEMS,
            )
        self.real, self.training = splits[self.split], splits["train"]
        self.evaluator = open_evaluator(dataset, folder, self.condition, protocol)
        self.retrieval_batch = min(metrics.RETRIEVAL_BATCH, len(self.real.groups), protocol.samples)
        self.gpu_network, weights = None, self.sampler.model.weights
        if weights and (device := training_device()).type != "cpu":
            self.gpu_network = build_network(self.sampler.method, weights).to(device).eval()

    def generate(
        self, items: list[Item], lengths: list[int], rng: np.random.Generator
    ) -> list[Array]:
        prompts = [item.prompt(self.condition) for item in items]
        conditions = list(map(self.model.condition, prompts))
        if self.gpu_network is None:
            jobs = track(zip(conditions, lengths, strict=True), len(items), "Generating")
            return [self.sampler.sample(condition, frames, rng) for condition, frames in jobs]
        batches = [slice(start, start + BATCH) for start in range(0, len(items), BATCH)]
        return [
            motion
            for rows in track(batches, len(batches), "Generating")
            for motion in sample_batch(
                self.sampler, self.gpu_network, conditions[rows], lengths[rows], rng
            )
        ]

    def scores(
        self, items: list[Item], embedded: Array, reference: Array, rng: np.random.Generator
    ) -> dict[str, float]:
        text = self.condition == "text"
        precision, recall = metrics.precision_recall(embedded, reference)
        scores = {
            "fid": metrics.fid(embedded, reference),
            "kid": metrics.kid(embedded, reference, rng),
            "precision": precision,
            "recall": recall,
            "diversity": metrics.diversity(embedded, 300 if text else 200, rng, replace=not text),
        }
        if text:
            texts = self.evaluator.embed_texts(items)
            tops = metrics.r_precision(texts, embedded, self.retrieval_batch)
            scores |= {f"r_precision_top{rank}": float(share) for rank, share in enumerate(tops, 1)}
            scores["mm_dist"] = metrics.matched_distance(texts, embedded)
        elif self.condition == "action":
            labels = np.array([self.dataset.actions.index(item.action) for item in items])
            scores["accuracy"] = float((self.evaluator.classify(embedded) == labels).mean())
            classes = [embedded[labels == label] for label in np.unique(labels)]
            scores["multimodality"] = metrics.multimodality(classes, 20, rng, replace=True)
        return scores

    def text_multimodality(
        self, items: list[Item], motions: list[Array], rng: np.random.Generator
    ) -> float:
        """Published: 100 prompts of 30 samples. Otherwise as many clips as the other metrics
        use."""
        each = 30 if self.evaluator.published else 10
        prompts = min(
            len(items),
            100,
            max(self.protocol.samples // 10 if self.evaluator.published else len(items) // each, 1),
        )
        repeated = np.repeat(np.arange(prompts), each)
        samples = self.generate(
            [items[i] for i in repeated], [len(motions[i]) for i in repeated], rng
        )
        return metrics.multimodality(
            np.split(self.evaluator.embed_motions(samples), prompts), 10, rng
        )

    def repetition(
        self, number: int
    ) -> tuple[dict[str, dict[str, float]], list[Array], list[Array]]:
        rng, embed = np.random.default_rng(number), self.evaluator.embed_motions
        all_items, all_motions = self.real.draw(rng)
        reference = embed(all_motions)
        items, motions = self.real.draw(rng, self.protocol.samples)
        generated = self.generate(items, list(map(len, motions)), rng)
        embedded = embed(generated)
        rows = {
            "model": self.scores(items, embedded, reference, rng),
            "real": self.scores(all_items, reference, embed(motions), rng),
        }
        if self.split != "train" and len(self.training.groups) >= _FEWEST_ITEMS:
            trained_on = embed(self.training.draw(rng, len(items))[1])
            rows["model"]["fid_train"] = metrics.fid(embedded, trained_on)
            # Other real takes, as many as were generated: the least that a model could honestly
            # score.
            rows["real"]["fid_train"] = metrics.fid(trained_on, reference)
        if self.condition == "text" and number < _MULTIMODALITY_REPETITIONS:
            rows["model"]["multimodality"] = self.text_multimodality(items, motions, rng)
        return rows, generated, motions

    def physics(self, motions: list[Array], *, cleaned: bool = False) -> dict[str, float]:
        decoded = (
            decode_onto(self.dataset.layout, motion, FPS, None)
            for motion in motions[:_PHYSICS_CLIPS]
        )
        return physical_measures(
            measured_positions(plant_feet(clip, rig) if cleaned else clip) for clip, rig in decoded
        )


def evaluate(name: PathLike, data: PathLike, protocol: Protocol | None = None) -> dict[str, Any]:
    dataset, protocol = Dataset.load(data), protocol or Protocol()
    model = Model(open_model(name, statistics=(dataset.mean, dataset.deviation)), teacher_of(name))
    dataset.check_features(model.method.features)
    if protocol.samples < _FEWEST_ITEMS or (
        protocol.repetitions is not None and protocol.repetitions < 1
    ):
        raise GambolError(f"evaluation needs at least 1 repetition and {_FEWEST_ITEMS} samples")
    run = _Evaluation(model, dataset, Path(data), protocol)
    repetitions = protocol.repetitions or (20 if run.evaluator.published else 3)
    collected: dict[str, dict[str, list[float]]] = {
        row: defaultdict(list) for row in ("real", "model")
    }
    for number in range(repetitions):
        rows, generated, real = run.repetition(number)
        for row, scores in rows.items():
            for metric, value in scores.items():
                collected[row][metric].append(value)
    results = {
        "model": str(name),
        "evaluator": run.evaluator.name,
        "published_evaluator": run.evaluator.published,
        "split": run.split,
        "steps": protocol.steps or run.sampler.method.steps,
        "guidance": run.sampler.method.guidance if protocol.guidance is None else protocol.guidance,
        "samples": len(generated),
        "repetitions": repetitions,
        "retrieval_batch": run.retrieval_batch,
        "metrics": {
            row: {
                metric: metrics.with_interval(v, published=run.evaluator.published)
                for metric, v in scores.items()
            }
            for row, scores in collected.items()
        },
        "physics": {
            "real": run.physics(real),
            "model, raw": run.physics(generated),
            "model": run.physics(generated, cleaned=True),
        },
    }
    method = run.sampler.method
    quick = method.takes_masks and (protocol.steps or method.steps) <= _FEW_STEPS
    if method.condition == "text" and (
        quick if protocol.behaviours is None else protocol.behaviours
    ):
        results["behaviours"] = check_model(
            model, 3 if quick else 1, steps=protocol.steps, guidance=protocol.guidance
        )
    return results
