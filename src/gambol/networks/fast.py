"""The shipped transformer: few tokens, and text that costs almost nothing after the first step."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.features import Layout
from gambol.features.outline import outline_width
from gambol.method import Method
from gambol.networks.base import (
    Network,
    attend,
    halves,
    masked_mean,
    sinusoids,
    size,
    split_heads,
    to_tokens,
)

VOCABULARY_SIZE = 1024
_TOKEN_ID_LIMIT = 65536
_PROGRESS_WAVES = 8
_WORD_DROPOUT = 0.12


def _normalise(states: Tensor) -> Tensor:
    return functional.layer_norm(states, (size(states, -1),))


def _modulated(states: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    if torch.onnx.is_in_onnx_export():  # of one clip, for which this is one operator, not three
        return functional.layer_norm(states, (size(states, -1),), scale.flatten(), shift.flatten())
    return _normalise(states) * scale + shift


def _zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _progress(states: Tensor, mask: Tensor | None) -> Tensor:
    """Where each token lies between the start and the end, which is what "then" is about."""
    count = states.shape[1] if mask is None else mask.sum(dim=1, keepdim=True)
    fraction = (torch.arange(states.shape[1], device=states.device)[None] + 0.5) / count
    waves = torch.arange(1, _PROGRESS_WAVES + 1, device=states.device) * math.pi
    return torch.cos(fraction[..., None] * waves)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.mix = _zeroed(nn.Linear(width, width))
        if feed_forward:
            self.widen = nn.Linear(width, feed_forward)
            self.narrow = _zeroed(nn.Linear(feed_forward, width))

    def feed_forward(self, states: Tensor) -> Tensor:
        narrowed: Tensor = self.narrow(functional.relu(self.widen(states)).square())
        return narrowed


class _TextBlock(_Block):
    def forward(self, words: Tensor, mask: Tensor | None) -> Tensor:
        queries, keys, values = split_heads(self.qkv(_normalise(words)), 3 * self.heads).split(
            [self.heads] * 3, dim=1
        )
        words = words + self.mix(attend(queries, keys, values, mask))
        return words + self.feed_forward(_normalise(words))


class _MotionBlock(_Block):
    """One attention over the words and the motion. Words only give keys and values."""

    def forward(
        self,
        states: Tensor,
        modulation: Sequence[Tensor],
        words: Tensor,
        rotary: tuple[Tensor, Tensor],
        key_mask: Tensor | None,
    ) -> Tensor:
        scale, shift, *feed_modulation = modulation
        projected = split_heads(self.qkv(_modulated(states, scale, shift)), 3 * self.heads)
        paired, values = projected.split([2 * self.heads, self.heads], dim=1)
        first, second = halves(paired, -1)
        turned = paired * rotary[0] + torch.cat([second, first], dim=-1) * rotary[1]
        queries, keys = halves(turned.to(values.dtype), 1)
        word_keys, word_values = halves(words, 1)
        keys, values = torch.cat([word_keys, keys], dim=2), torch.cat([word_values, values], dim=2)
        states = states + self.mix(attend(queries, keys, values, key_mask))
        if not feed_modulation:
            return states
        return states + self.feed_forward(_modulated(states, *feed_modulation))


class FastTransformer(Network):
    vocabulary: Tensor

    def __init__(self, method: Method, layout: Layout) -> None:
        super().__init__()
        width, self.heads, self.stride = method.width, method.heads, method.frames_per_token
        self.layers, self.group_starts = method.layers, layout.group_starts
        # Sentence encoders put "left" beside "right", so common tokens also get a learned vector.
        self.register_buffer("vocabulary", torch.zeros(_TOKEN_ID_LIMIT, dtype=torch.int16))
        self.identity = nn.Embedding(VOCABULARY_SIZE, width, padding_idx=0)
        nn.init.normal_(self.identity.weight[1:], std=0.2)
        self.word_in = nn.Linear(method.text_width + _PROGRESS_WAVES, width)
        self.text_block = _TextBlock(width, method.heads, 2 * width)
        self.word_keys = nn.Linear(width, method.layers * 2 * width)
        self.summarise = nn.Linear(width, width)
        self.time_in = nn.Linear(64, width)
        self.condition = nn.Linear(width, width // 2)
        feed_forwards = [
            0 if layer in method.attention_only_layers else method.feed_forward
            for layer in range(method.layers)
        ]
        # A scale and a shift for each attention, each feed-forward part, and the output.
        self.modulations = [4 if feed_forward else 2 for feed_forward in feed_forwards]
        self.modulate = _zeroed(nn.Linear(width // 2, (sum(self.modulations) + 2) * width))
        with torch.no_grad():
            self.modulate.bias.view(-1, 2, width)[:, 0] = 1  # scales start at 1, shifts at 0
        channels = layout.width + outline_width(method)
        token_width = self.stride * (channels + len(self.group_starts)) + _PROGRESS_WAVES
        self.motion_in = nn.Linear(token_width, width)
        self.blocks = nn.ModuleList(
            _MotionBlock(width, method.heads, feed_forward) for feed_forward in feed_forwards
        )
        self.motion_out = _zeroed(nn.Linear(width, 2 * self.stride * channels))

    def learn_tokens(self, ids_by_frequency: list[int]) -> None:
        """Give table rows to those of the tokens that have none, while rows last."""
        used = int(self.vocabulary.max())
        new = [i for i in ids_by_frequency if i and not self.vocabulary[i]][
            : VOCABULARY_SIZE - 1 - used
        ]
        self.vocabulary[new] = torch.arange(used + 1, used + 1 + len(new), dtype=torch.int16)

    def embed(
        self, vectors: Tensor, ids: Tensor, token_mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        rows = self.vocabulary[ids].long()
        if self.training:  # a word that the table lacks must still be understood
            rows = rows * (torch.rand(rows.shape, device=rows.device) > _WORD_DROPOUT)
        words = self.word_in(torch.cat([2 * vectors, _progress(vectors, token_mask)], dim=-1))
        words = _normalise(self.text_block(words + self.identity(rows), token_mask))
        return self.word_keys(words), self.summarise(masked_mean(words, token_mask))

    def denoise(
        self,
        noisy: Tensor,
        time: Tensor,
        memory: Tensor,
        summary: Tensor,
        known: Tensor,
        token_mask: Tensor | None,
        frame_mask: Tensor | None,
    ) -> Tensor:
        flags = known[..., self.group_starts].to(noisy.dtype)
        tokens = to_tokens(torch.cat([noisy, flags], dim=-1), self.stride)
        valid = None if frame_mask is None else frame_mask[:, :: self.stride]
        progress = _progress(tokens, valid).expand(size(noisy, 0), -1, -1)
        states = self.motion_in(torch.cat([tokens, progress], dim=-1)).float()
        key_mask = None
        if token_mask is not None:
            everywhere = token_mask.new_ones(states.shape[:2])
            key_mask = torch.cat([token_mask, everywhere if valid is None else valid], dim=1)

        condition = functional.silu(self.time_in(sinusoids(100 * time, 64, 200.0)) + summary)
        modulation = self.modulate(functional.silu(self.condition(condition)))[:, None]
        parts = iter(modulation.split([size(states, -1)] * (sum(self.modulations) + 2), dim=-1))
        words = split_heads(memory, 2 * self.heads * self.layers).split(
            [2 * self.heads] * self.layers, dim=1
        )
        rotary = self._rotary(states)
        for block, count, block_words in zip(self.blocks, self.modulations, words, strict=True):
            states = block(
                states, [next(parts) for _ in range(count)], block_words, rotary, key_mask
            )
        return self._overlap(self.motion_out(_modulated(states, *parts)).float())

    def _rotary(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Rotary positions on half of each head; the other half is free to match words."""
        half = size(states, -1) // self.heads // 2
        pairs = torch.arange(half, device=states.device)
        rates = 1.5 * 100.0 ** (-2 * pairs / half) * (pairs < half // 2)
        angles = torch.arange(states.shape[1], device=states.device)[:, None] * rates
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1)

    def _overlap(self, spans: Tensor) -> Tensor:
        """Each token predicts twice its frames; cross-fading them leaves no step between tokens."""
        batch, channels = size(spans, 0), size(spans, 2) // (2 * self.stride)
        early, late = halves(spans.reshape(batch, -1, 2 * self.stride, channels), 2)
        fading_out = torch.cat([early[:, :1], late], dim=1)
        fading_in = torch.cat([early, late[:, -1:]], dim=1)
        weights = (torch.arange(self.stride, device=spans.device)[:, None] + 0.5) / self.stride
        frames = (fading_out + weights * (fading_in - fading_out)).reshape(batch, -1, channels)
        return frames[:, self.stride // 2 : self.stride // 2 - self.stride]
