"""Samples one window of features from a model's ONNX graphs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gambol.arrays import Array, Tensor
from gambol.diffusion import sampling
from gambol.diffusion.processes import process_of
from gambol.errors import GambolError
from gambol.features import layout_named
from gambol.features.outline import unguided_channels
from gambol.method import Method
from gambol.modelfile import ModelFile
from gambol.runtime import open_session
from gambol.text import Encoded

MAX_GUIDANCE = 30
_SHORTEST_WINDOW_FRAMES = 28


class Known(NamedTuple):
    """The one form that every constraint takes for a model."""

    values: Array  # (T, D) features, not normalised
    mask: Array  # (T, D) bool


class Backend(Protocol):
    def denoiser(
        self, condition: Encoded, known: Array, frame_mask: Array
    ) -> sampling.Denoiser: ...


class OnnxNetwork:
    def __init__(self, model: ModelFile) -> None:
        graphs = model.graphs
        if not graphs:  # an official checkpoint, or a run that was cut off
            from gambol.networks.export import export_graphs

            graphs = export_graphs(model)
        self._sessions = {name: open_session(graph) for name, graph in graphs.items()}
        # The exporter drops the inputs that a network does not read.
        self._inputs = {
            name: [i.name for i in session.get_inputs()] for name, session in self._sessions.items()
        }

    def _run(self, graph: str, **inputs: Array) -> list[Array]:
        outputs: list[Array] = self._sessions[graph].run(
            None, {name: inputs[name] for name in self._inputs[graph]}
        )
        return outputs

    def denoiser(self, condition: Encoded, known: Array, frame_mask: Array) -> sampling.Denoiser:
        """A denoiser of (T, D) motion. The condition is embedded once, if it is ever needed."""
        fixed: dict[str, Array] = {}

        def denoise(noisy: Array, time: float) -> Array:
            if not fixed:
                memory, summary = self._run(
                    "embed", vectors=condition.vectors[None], ids=condition.ids[None]
                )
                fixed.update(
                    memory=memory, summary=summary, known=known[None], frame_mask=frame_mask[None]
                )
            clean: Array = self._run(
                "denoise", noisy=noisy[None], time=np.array([time], np.float32), **fixed
            )[0][0]
            return clean

        return denoise


def refusal(method: Method, steps: int | None, guidance: float | None) -> str | None:
    """Why a model cannot sample with these settings, if it cannot."""
    if method.student != "no" and steps not in (None, method.steps):
        return f"this student was distilled for {method.steps} steps and cannot take {steps}"
    if not method.can_be_guided and guidance not in (None, 1):
        return "this model was trained without condition dropout, so it cannot be guided"
    if (
        method.student == "folded"
        and method.can_be_guided
        and guidance not in (None, method.guidance)
    ):
        return f"this student has guidance {method.guidance:g} built in and cannot use {guidance:g}"
    return None


@dataclass
class Sampler:
    """A model together with the settings of one request."""

    model: ModelFile
    network: Backend
    steps: int | None = None
    guidance: float | None = None

    def __post_init__(self) -> None:
        method = self.method = self.model.method
        if self.guidance is not None and not 0 <= self.guidance <= MAX_GUIDANCE:
            raise GambolError(f"guidance must be from 0 to {MAX_GUIDANCE}, not {self.guidance:g}")
        if reason := refusal(method, self.steps, self.guidance):
            raise GambolError(reason)
        self.layout, self._process = layout_named(method.features), process_of(method)
        steps = method.steps if self.steps is None else self.steps
        self._grid = (
            self._process.grid(steps)
            if method.student == "no"
            else self._process.student_grid(steps)
        )
        self._guided_times = self._grid[: method.guided_steps(steps)].tolist()
        self._scale = method.guidance if self.guidance is None else self.guidance
        if method.student == "folded" or not method.can_be_guided:
            self._scale = 1
        self.null = Encoded.of_id(0, method.text_width)

    def padded_frames(self, frames: int) -> int:
        method = self.method
        if not method.mask_frames:
            return method.max_frames
        frames = max(frames, _SHORTEST_WINDOW_FRAMES) if method.takes_masks else frames
        return -(-frames // method.frames_per_token) * method.frames_per_token

    def guided(self, conditional: sampling.Denoiser, null: sampling.Denoiser) -> sampling.Denoiser:
        return sampling.guided(
            conditional,
            null,
            self._scale,
            self._guided_times.__contains__,
            unguided_channels(self.method),
        )

    def run(self, denoise: sampling.Denoiser, draw_noise: Callable[[], Tensor]) -> Tensor:
        """Normalised motion, of the shape and array type of the noise."""
        ancestral, beta = self.method.sampler == "ancestral", self.method.variance == "beta"
        return sampling.sample(
            denoise, self._process, self._grid, draw_noise, ancestral=ancestral, beta_variance=beta
        )

    def sample(
        self,
        condition: Encoded | None,
        frames: int,
        rng: np.random.Generator,
        known: Known | None = None,
    ) -> Array:
        """(frames, D) features. A mask-trained model's known values are its own copy of them."""
        method, model = self.method, self.model
        shape = (self.padded_frames(frames), model.sample_width)
        rows = np.minimum(np.arange(shape[0]), frames - 1)
        mask = np.zeros(shape, bool)
        if known is not None:
            mask[:, : self.layout.width] = known.mask[rows]
        frame_mask = np.ones(shape[0], bool)
        denoise = self.network.denoiser(self.null, mask, frame_mask)
        if condition is not None:
            denoise = self.guided(self.network.denoiser(condition, mask, frame_mask), denoise)
        if known is not None:
            values = model.to_sample(known.values[rows])
            denoise = (sampling.informed if method.takes_masks else sampling.overwriting)(
                denoise, values, mask
            )
        motion = self.run(denoise, lambda: rng.standard_normal(shape, np.float32))
        return model.to_features(motion[:frames])
