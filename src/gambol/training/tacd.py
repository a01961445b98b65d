"""TACD: segmented on-policy distillation, with control of the last segment's weight.

The student's one clean prediction for a segment is fitted to what the teacher predicts at M
points along the path that an averaged copy of the student takes through that segment.
"""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gambol.arrays import Array
from gambol.diffusion import sampling
from gambol.diffusion.processes import Flow, Process, process_of
from gambol.errors import GambolError
from gambol.features.outline import outline_width, unguided_channels
from gambol.modelfile import ModelFile
from gambol.networks.base import Network
from gambol.training.batches import Batch, Batches
from gambol.training.config import Training
from gambol.training.denoising import denoiser, draw_noise
from gambol.training.grounding import Grounding
from gambol.training.loop import Objective, training_device
from gambol.training.losses import MotionLoss
from gambol.training.optimisers import update_average

_SMALL_MARGIN = 0.001


class Schedule(NamedTuple):
    grid: Array  # (K + 1,)
    query_times: Array  # (K, M)
    coefficients: Array  # (K, M) the b of each query
    weights: Array  # (K, M) w_k / M times b


def schedule(
    process: Process,
    steps: int,
    queries: int,
    form: str,
    segment_weights: Sequence[float] = (),
    shift: float = 0,
) -> Schedule:
    if len(segment_weights) not in (0, steps):
        raise GambolError(f"segment_weights has {len(segment_weights)} entries for {steps} steps")
    grid, fractions = process.student_grid(steps), (np.arange(1, queries + 1) - shift) / queries
    starts, ends = grid[:-1, None], grid[1:, None]
    if isinstance(process, Flow):
        half_segment = (1 - grid[-2]) / 2  # 1 / 2K on an even grid
        times = starts + fractions * (
            np.minimum(ends, 1 - (half_segment if form == "margin" else _SMALL_MARGIN)) - starts
        )
        # Matching velocities weights the clean prediction by this, which explodes near the end.
        amplification = (1 - times) ** -2.0
        limits = {"endpoint": 1, "capped": half_segment**-2}
        coefficients = np.minimum(amplification, limits.get(form, np.inf))
    else:
        times = np.floor(starts + fractions * (np.maximum(ends, 0) - starts) + 1e-9)
        coefficients = np.ones(times.shape)
    shares = np.array(segment_weights or [1 / steps] * steps)
    return Schedule(grid, times, coefficients, shares[:, None] / queries * coefficients)


class Tacd(Objective):
    name = "distillation"

    def __init__(
        self,
        student: ModelFile,
        teacher: Network,
        training: Training,
        sources: Sequence[tuple[Batches, float]],
    ) -> None:
        """`sources` are where conditions come from, each with its share of the batches."""
        method = self._method = student.method
        self._training, self._sources, self._device = training, sources, training_device()
        self._process, self._loss = process_of(method), MotionLoss(student, training, self._device)
        grounded = outline_width(method) and (training.amount_weight or training.manner_weight)
        self._grounding = Grounding(self._loss, training) if grounded else None
        self._schedule = schedule(
            self._process,
            method.steps,
            training.queries,
            training.tacd_form,
            training.segment_weights,
            training.query_shift,
        )
        self.examples = sources[0][0].typical_items(4)
        self.teacher = teacher.to(self._device).eval().requires_grad_(False)
        self.rollout = copy.deepcopy(self.teacher)
        self.state = nn.ModuleDict({"teacher": self.teacher, "rollout": self.rollout})

    def _denoisers(
        self, network: nn.Module, batch: Batch, *, guided: bool
    ) -> list[sampling.Denoiser]:
        """One for each segment."""
        method = self._method
        pair = denoiser(network, batch), denoiser(network, batch.unconditioned())
        guided_steps = method.guided_steps(method.steps) if guided and method.can_be_guided else 0
        pushed = sampling.guided(*pair, method.guidance, spared=unguided_channels(method))
        return [pushed if segment < guided_steps else pair[0] for segment in range(method.steps)]

    def loss(self, network: nn.Module, rng: np.random.Generator, rows: slice) -> tuple[Tensor, int]:
        batches = self._sources[
            rng.choice(len(self._sources), p=[share for _, share in self._sources])
        ][0]
        whole = batches.draw(rng)
        batch, noisy = (
            whole.share(rows, self._device),
            draw_noise(rng, whole.motion.shape)[rows].to(self._device),
        )
        plan, student_guided, total = self._schedule, self._method.student == "guided", []
        student, rollout = (
            self._denoisers(one, batch, guided=student_guided) for one in (network, self.rollout)
        )
        teacher = self._denoisers(self.teacher, batch, guided=True)
        predictions = []
        for segment, (start, end) in enumerate(pairwise(map(float, plan.grid))):
            predicted = student[segment](noisy, start)
            predictions.append(predicted)
            with torch.no_grad():
                averaged = self._training.rollout_ema > 0
                held = rollout[segment](noisy, start) if averaged else predicted.detach()
                targets = [
                    teacher[segment](
                        sampling.ddim_step(self._process, noisy, held, start, time), time
                    )
                    for time in plan.query_times[segment].tolist()
                ]
            for weight, target in zip(plan.weights[segment].tolist(), targets, strict=True):
                total.append(
                    weight * self._loss.distance(predicted, target, batch.frame_mask).sum()
                )
            noisy = sampling.ddim_step(self._process, noisy, held, start, end)
        if self._grounding:
            total.append(self._grounding(torch.stack(predictions), batch))
        return torch.stack(total).sum(), len(whole.motion)

    def after_update(self, network: Network) -> None:
        update_average(self.rollout, network, self._training.rollout_ema)
