"""The objective of `gambol train`: predict clean motion from noisy motion."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from gambol.diffusion.processes import process_of
from gambol.diffusion.sampling import Denoiser
from gambol.modelfile import ModelFile
from gambol.networks.base import Network
from gambol.training.batches import Batch, Batches
from gambol.training.config import Training
from gambol.training.loop import Objective, training_device
from gambol.training.losses import MotionLoss

_VALIDATION_CLIPS = 640
_REHEARSAL_WEIGHT = 4  # its targets have no noise in them, so its errors are small


def predict(network: nn.Module, noisy: Tensor, times: Tensor, batch: Batch) -> Tensor:
    """The network's clean motion, given the batch's condition and known values."""
    noisy = torch.where(batch.known, batch.given, noisy)
    clean: Tensor = network(
        noisy, times, batch.vectors, batch.ids, batch.known, batch.token_mask, batch.frame_mask
    )
    return clean.float()


def denoiser(network: nn.Module, batch: Batch) -> Denoiser:
    """A bare network embeds the condition once; one that processes share must be called whole."""
    embedded = cache(lambda bare: bare.embed(batch.vectors, batch.ids, batch.token_mask))

    def denoise(noisy: Tensor, time: float) -> Tensor:
        times = torch.full((len(noisy),), float(time), device=noisy.device)
        if not isinstance(network, Network):
            return predict(network, noisy, times, batch)
        noisy, (memory, summary) = torch.where(batch.known, batch.given, noisy), embedded(network)
        return network.denoise(
            noisy, times, memory, summary, batch.known, batch.token_mask, batch.frame_mask
        ).float()

    return denoise


def draw_noise(rng: np.random.Generator, shape: torch.Size) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(int(rng.integers(2**62))))


class Denoising(Objective):
    name = "training"

    def __init__(
        self, model: ModelFile, training: Training, batches: Batches, validation: Batches | None
    ) -> None:
        self._process, self._device = process_of(model.method), training_device()
        self._loss = MotionLoss(model, training, self._device)
        self._batches, self._validation = batches, validation
        self._rehearsal: tuple[Batches, Network] | None = None
        self.examples = (validation or batches).typical_items(4)

    def rehearse(self, batches: Batches, original: Network) -> None:
        """On these batches too, predict what `original` does, so that it is not forgotten."""
        self._rehearsal = batches, original.to(self._device).eval().requires_grad_(False)

    def _losses(
        self,
        network: nn.Module,
        batch: Batch,
        rng: np.random.Generator,
        rows: slice,
        imitated: Network | None = None,
    ) -> Tensor:
        times = self._process.training_times(rng, len(batch.motion))
        noise = draw_noise(rng, batch.motion.shape)[rows].to(self._device)
        signal, noise_level, time = (
            torch.tensor(values[rows], dtype=torch.float32, device=self._device)
            for values in (*self._process.levels(times), times)
        )
        batch = batch.share(rows, self._device)
        noisy = signal[:, None, None] * batch.motion + noise_level[:, None, None] * noise
        predicted = predict(network, noisy, time, batch)
        target = batch.motion if imitated is None else predict(imitated, noisy, time, batch)
        with torch.autocast(self._device.type, enabled=False):
            return self._loss(predicted, target, batch.frame_mask)

    def loss(self, network: nn.Module, rng: np.random.Generator, rows: slice) -> tuple[Tensor, int]:
        batch = self._batches.draw(rng)
        total, count = self._losses(network, batch, rng, rows).sum(), len(batch.motion)
        if self._rehearsal:
            batch = self._rehearsal[0].draw(rng)
            total = (
                total
                + _REHEARSAL_WEIGHT
                * self._losses(network, batch, rng, rows, self._rehearsal[1]).sum()
            )
            count += len(batch.motion)
        return total, count

    def validate(self, network: Network) -> float | None:
        """On the same clips, times and noise every time."""
        if self._validation is None:
            return None
        rng, losses = np.random.default_rng(0), list[float]()
        while len(losses) < min(_VALIDATION_CLIPS, len(self._validation.items)):
            batch = self._validation.draw(rng, drop_conditions=False)
            losses += self._losses(network, batch, rng, slice(None)).tolist()
        return float(np.mean(losses))
