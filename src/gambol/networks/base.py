"""What the trainer and the exporter need of every network."""

import math

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Predicts clean motion in two stages, so that the condition is worked out once per clip."""

    def embed(
        self, vectors: Tensor, ids: Tensor, token_mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """(B, N, C) token vectors and (B, N) ids to a (B, N, ·) memory and a (B, ·) summary."""
        raise NotImplementedError

    def denoise(
        self,
        noisy: Tensor,  # (B, T, D)
        time: Tensor,  # (B,)
        memory: Tensor,
        summary: Tensor,
        known: Tensor,  # (B, T, D) true where `noisy` holds a clean value
        token_mask: Tensor | None,  # (B, N) false on padding
        frame_mask: Tensor | None,  # (B, T) false on padding
    ) -> Tensor:
        raise NotImplementedError

    def compile_denoiser(self) -> None:
        """For batches of any shape. The compiled method is bound to this network: copy it first."""
        self.denoise = torch.compile(self.denoise, dynamic=True)  # type: ignore[method-assign]

    def forward(
        self,
        noisy: Tensor,
        time: Tensor,
        vectors: Tensor,
        ids: Tensor,
        known: Tensor,
        token_mask: Tensor | None,
        frame_mask: Tensor | None,
    ) -> Tensor:
        memory, summary = self.embed(vectors, ids, token_mask)
        return self.denoise(noisy, time, memory, summary, known, token_mask, frame_mask)


def size(tensor: Tensor, dim: int) -> int:
    """A size that is fixed for a network, so that the ONNX graph holds it as a constant."""
    return tensor.shape[dim] if torch.compiler.is_compiling() else int(tensor.shape[dim])


def halves(tensor: Tensor, dim: int) -> tuple[Tensor, ...]:
    return tuple(tensor.split([size(tensor, dim) // 2] * 2, dim=dim))


def split_heads(states: Tensor, heads: int) -> Tensor:
    """(B, L, C) to (B, heads, L, C / heads)."""
    return states.reshape(size(states, 0), -1, heads, size(states, 2) // heads).transpose(1, 2)


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    key_mask: Tensor | None,
    dropout: nn.Module | None = None,
) -> Tensor:
    """Attention on split heads, with the heads joined again."""
    # Spelled out: on so few tokens the CPU's fused kernel takes several times as long to train.
    scores = queries @ keys.transpose(2, 3) * size(queries, 3) ** -0.5
    if key_mask is not None:
        scores = scores + (key_mask[:, None, None].to(scores.dtype) - 1) * 1e4
    weights = scores.softmax(dim=-1)
    mixed = (weights if dropout is None else dropout(weights)) @ values
    return mixed.transpose(1, 2).reshape(size(values, 0), -1, size(values, 1) * size(values, 3))


def sinusoids(positions: Tensor, width: int, longest: float = 10000.0) -> Tensor:
    """(..., width) with sines in the even channels and cosines in the odd ones."""
    rates = torch.exp(
        torch.arange(0, width, 2, device=positions.device) * (-math.log(longest) / width)
    )
    angles = positions.float()[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


def masked_mean(values: Tensor, mask: Tensor | None) -> Tensor:
    """The mean over axis 1, leaving out padding."""
    if mask is None:
        return values.mean(dim=1)
    weights = mask.reshape(mask.shape + (1,) * (values.ndim - 2)).to(values.dtype)
    return (values * weights).sum(dim=1) / weights.sum(dim=1)


def to_tokens(frames: Tensor, frames_per_token: int) -> Tensor:
    """(B, T, D) to (B, T / k, k·D). T is always a multiple of k."""
    return frames.reshape(size(frames, 0), -1, frames_per_token * size(frames, 2))
