"""Samplers, and wrappers that add guidance or known values to a denoiser."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from gambol.arrays import Array, Tensor, namespace
from gambol.diffusion.processes import Process

Denoiser = Callable[[Tensor, float], Tensor]  # noisy motion and time, to clean motion


def _levels(process: Process, start: float, end: float) -> list[float]:
    signal, noise = process.levels(np.array([start, end]))
    return [*signal.tolist(), *noise.tolist()]


def ddim_step(process: Process, noisy: Tensor, clean: Tensor, start: float, end: float) -> Tensor:
    """Move to another time along the noise that `clean` implies. For a flow this is Euler's
    step."""
    signal, next_signal, noise, next_noise = _levels(process, start, end)
    kept = next_noise / noise
    return kept * noisy + (next_signal - kept * signal) * clean


def posterior(
    process: Process, noisy: Tensor, clean: Tensor, start: float, end: float
) -> tuple[Tensor, float, float]:
    """The mean and variance of q(x_end | x_start, x), and the β of that step."""
    signal, next_signal, noise, next_noise = _levels(process, start, end)
    beta = 1 - (signal / next_signal) ** 2
    mean = (beta * next_signal * clean + next_noise**2 * math.sqrt(1 - beta) * noisy) / noise**2
    return mean, beta * (next_noise / noise) ** 2, beta


def sample(
    denoise: Denoiser,
    process: Process,
    grid: Array,
    draw_noise: Callable[[], Tensor],
    *,
    ancestral: bool = False,
    beta_variance: bool = False,
) -> Tensor:
    """Run from pure noise along the grid. Predictions are never clipped."""
    noisy = draw_noise()
    for start, end in pairwise(grid[:-1].tolist()):
        clean = denoise(noisy, start)
        if ancestral:
            mean, variance, beta = posterior(process, noisy, clean, start, end)
            noisy = mean + math.sqrt(beta if beta_variance else variance) * draw_noise()
        else:
            noisy = ddim_step(process, noisy, clean, start, end)
    return denoise(noisy, grid[-2].item())


def guided(
    conditional: Denoiser,
    null: Denoiser,
    scale: float,
    when: Callable[[float], bool] = lambda _: True,
    spared: slice | None = None,
) -> Denoiser:
    """Classifier-free guidance at the times that `when` accepts.

    It leaves the `spared` channels as the condition has them.
    """

    def denoise(noisy: Tensor, time: float) -> Tensor:
        if scale == 1 or (scale and not when(time)):
            return conditional(noisy, time)
        plain = null(noisy, time)
        if not scale:
            return plain
        prompted = conditional(noisy, time)
        pushed = plain + scale * (prompted - plain)
        if spared:
            pushed[..., spared] = prompted[..., spared]
        return pushed

    return denoise


def overwriting(denoise: Denoiser, values: Tensor, known: Tensor) -> Denoiser:
    """MDM's inpainting: known values replace the prediction's, after guidance."""
    return lambda noisy, time: namespace(noisy).where(known, values, denoise(noisy, time))


def informed(denoise: Denoiser, values: Tensor, known: Tensor) -> Denoiser:
    """For networks trained with masks: known values replace the input's, free of noise."""
    return lambda noisy, time: denoise(namespace(noisy).where(known, values, noisy), time)
