"""How noise is mixed into motion: x_t = signal(t)·x + noise(t)·ε."""

from abc import ABC, abstractmethod

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.method import Method

MAX_FLOW_STEPS = 1000


class Process(ABC):
    @abstractmethod
    def levels(self, times: Array) -> tuple[Array, Array]:
        """The signal and noise factors at each time."""

    @abstractmethod
    def training_times(self, rng: np.random.Generator, count: int) -> Array: ...

    @abstractmethod
    def grid(self, steps: int) -> Array:
        """The `steps` times at which the network is asked, then the time of clean motion."""

    def student_grid(self, steps: int) -> Array:
        return self.grid(steps)


def _check_steps(steps: int, most: int) -> None:
    if not 1 <= steps <= most:
        raise GambolError(f"steps must be from 1 to {most} for this model, not {steps}")


class Flow(Process):
    """Rectified flow: a straight line from noise at t = 0 to motion at t = 1."""

    def __init__(self, grid_power: float = 1.0) -> None:
        self._grid_power = grid_power

    def levels(self, times: Array) -> tuple[Array, Array]:
        return times, 1 - times

    def training_times(self, rng: np.random.Generator, count: int) -> Array:
        # Motion is so redundant that everything is decided at high noise. The first step of
        # every sample is at exactly 0, which the logit-normal would never draw.
        times = 1 / (1 + np.exp(-rng.normal(-1.6, 1.4, count)))
        return np.where(rng.random(count) < 0.04, 0, times)

    def grid(self, steps: int) -> Array:
        _check_steps(steps, MAX_FLOW_STEPS)
        return (np.arange(steps + 1) / steps) ** self._grid_power


class Diffusion(Process):
    """DDPM (Ho et al., 2020) over steps 0 to N - 1; step -1 is clean motion."""

    def __init__(self, schedule: str, count: int) -> None:
        if schedule == "cosine":
            curve = np.cos((np.arange(count + 1) / count + 0.008) / 1.008 * np.pi / 2) ** 2
            betas = 1 - curve[1:] / curve[:-1]
        else:
            betas = np.linspace(0.1 / count, 20 / count, count)
        self.betas = np.minimum(betas, 0.999)
        self.alpha_bars = np.append(np.cumprod(1 - self.betas), 1.0)  # so that [-1] is 1

    def levels(self, times: Array) -> tuple[Array, Array]:
        alpha_bars = self.alpha_bars[times.astype(np.intp)]
        return np.sqrt(alpha_bars), np.sqrt(1 - alpha_bars)

    def training_times(self, rng: np.random.Generator, count: int) -> Array:
        return rng.integers(len(self.betas), size=count)

    def grid(self, steps: int) -> Array:
        _check_steps(steps, len(self.betas))
        return np.append(np.rint(np.linspace(len(self.betas) - 1, 0, steps)), -1).astype(np.intp)

    def student_grid(self, steps: int) -> Array:
        _check_steps(steps, len(self.betas))
        return len(self.betas) * np.arange(steps, -1, -1) // steps - 1


def process_of(method: Method) -> Process:
    if method.process == "flow":
        return Flow(method.grid_power)
    return Diffusion(method.process, method.diffusion_steps)
