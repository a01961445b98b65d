"""Optimisers, the learning-rate schedule and weight averaging."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from gambol.training.config import Training

_ADAMW_SHARE_OF_MUON_RATE = 0.6


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (
        torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    )


class _NoBf16(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if kwargs and kwargs.get("dtype") is torch.bfloat16:
            kwargs = kwargs | {"dtype": torch.float32}
        return func(*args, **(kwargs or {}))


class _Float32Muon(torch.optim.Muon):
    """PyTorch's Muon always multiplies in bfloat16, which most CPUs emulate at a crawl."""

    def step(self, closure: Any = None) -> Any:
        with _NoBf16():
            return super().step(closure)


def make_optimisers(network: nn.Module, training: Training) -> list[torch.optim.Optimizer]:
    """Muon suits only the matrices inside the blocks; AdamW takes the rest."""
    rate, decay = training.learning_rate, training.weight_decay
    if training.optimiser == "adamw":
        return [torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, fused=True)]
    inner, outer = list[nn.Parameter](), list[nn.Parameter]()
    for name, parameter in network.named_parameters():
        hidden = any(part in name for part in ("block", "word_keys", "layers", "gru"))
        (inner if hidden and parameter.ndim == 2 else outer).append(parameter)
    muon = torch.optim.Muon if has_fast_bf16(outer[0].device) else _Float32Muon
    return [
        muon(inner, rate, weight_decay=decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(outer, rate, (0.9, 0.99), weight_decay=decay / 5, fused=True),
    ]


def set_learning_rate(
    optimisers: list[torch.optim.Optimizer], training: Training, update: int
) -> None:
    factor = min(1.0, (update + 1) / max(training.warmup_updates, 1))
    if training.updates and training.cooldown_updates:
        factor *= min(1.0, (training.updates - update) / training.cooldown_updates)
    for optimiser, share in zip(optimisers, (1, _ADAMW_SHARE_OF_MUON_RATE), strict=False):
        for group in optimiser.param_groups:
            group["lr"] = training.learning_rate * factor * share


@torch.no_grad()
def update_average(average: nn.Module, network: nn.Module, decay: float) -> None:
    torch._foreach_lerp_(list(average.parameters()), list(network.parameters()), 1 - decay)
