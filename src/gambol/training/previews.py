"""Contact sheets of what a run makes, written at each checkpoint."""

from collections.abc import Sequence
from pathlib import Path

import torch

from gambol.arrays import Array
from gambol.diffusion.sampling import Denoiser
from gambol.features import layout_named
from gambol.files import replacing
from gambol.formats.preview.pictures import contact_sheet
from gambol.generator import Model
from gambol.modelfile import ModelFile
from gambol.networks.base import Network
from gambol.text import Encoded
from gambol.training.dataset import Item

_MOST_STEPS = 4
_LONGEST_S = 4


class TorchBackend:
    """Samples straight from a torch network, with no export."""

    def __init__(self, network: Network) -> None:
        self._network, self._device = network, next(network.parameters()).device

    def denoiser(self, condition: Encoded, known: Array, frame_mask: Array) -> Denoiser:
        vectors, ids, mask, valid = (
            torch.tensor(a[None], device=self._device) for a in (*condition, known, frame_mask)
        )

        @torch.no_grad()
        def denoise(noisy: Array, time: float) -> Array:
            motion, times = (
                torch.tensor(noisy[None], device=self._device),
                torch.tensor([float(time)], device=self._device),
            )
            clean: Array = (
                self._network(motion, times, vectors, ids, mask, None, valid)[0].cpu().numpy()
            )
            return clean

        return denoise


def write_preview(
    folder: Path, model: ModelFile, network: Network, examples: Sequence[Item], update: int
) -> None:
    method, generator = model.method, Model(model, backend=TorchBackend(network))
    steps = None if method.student != "no" else min(method.steps, _MOST_STEPS)
    seconds = min(_LONGEST_S, method.max_frames / layout_named(method.features).fps)
    prompts = [item.prompt(method.condition) for item in examples]
    clips = [
        generator.generate(prompt, seconds=seconds, seed=seed, steps=steps, raw=True)
        for seed, prompt in enumerate(prompts)
    ]
    with replacing(folder / "previews" / f"update-{update:07}.png") as scratch:
        contact_sheet(clips).save(scratch)
