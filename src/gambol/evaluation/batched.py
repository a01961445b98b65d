"""Samples many clips at once through torch, which is what keeps a GPU busy."""

from collections.abc import Sequence

import numpy as np
import torch

from gambol.arrays import Array
from gambol.generation.sampler import Sampler
from gambol.networks.base import Network
from gambol.text import Encoded
from gambol.training.batches import Batch, pad_conditions
from gambol.training.denoising import denoiser

BATCH = 128


@torch.no_grad()
def sample_batch(
    sampler: Sampler,
    network: Network,
    conditions: Sequence[Encoded | None],
    lengths: Sequence[int],
    rng: np.random.Generator,
) -> list[Array]:
    device, padded = (
        next(network.parameters()).device,
        np.array([sampler.padded_frames(n) for n in lengths]),
    )
    blank = torch.zeros(len(lengths), int(padded.max()), sampler.model.sample_width)
    frame_mask = torch.from_numpy(np.arange(padded.max()) < padded[:, None])
    tokens = pad_conditions([condition or sampler.null for condition in conditions])
    prompted = torch.tensor([condition is not None for condition in conditions])
    batch = Batch(
        blank, blank.bool(), blank, frame_mask, *tokens, prompted, ruled=torch.zeros_like(prompted)
    ).share(slice(None), device)
    denoise = sampler.guided(denoiser(network, batch), denoiser(network, batch.unconditioned()))
    motions = sampler.run(
        denoise, lambda: torch.from_numpy(rng.standard_normal(blank.shape, np.float32)).to(device)
    )
    features = sampler.model.to_features(motions.cpu().numpy())
    return [motion[:frames] for motion, frames in zip(features, lengths, strict=True)]
