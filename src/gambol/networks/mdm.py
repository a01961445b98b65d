"""MDM's backbones (Tevet et al., 2023): transformer encoder, transformer decoder and GRU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.features import Layout
from gambol.method import Method
from gambol.networks.base import (
    Network,
    attend,
    masked_mean,
    sinusoids,
    size,
    split_heads,
    to_tokens,
)

_FLOW_TIME_SCALE = 1000


class _Attention(nn.Module):
    def __init__(self, method: Method) -> None:
        super().__init__()
        self.heads, self.dropout = method.heads, nn.Dropout(method.dropout)
        self.qkv, self.mix = (
            nn.Linear(method.width, 3 * method.width),
            nn.Linear(method.width, method.width),
        )
        nn.init.xavier_uniform_(self.qkv.weight)

    def forward(
        self, states: Tensor, key_mask: Tensor | None, memory: Tensor | None = None
    ) -> Tensor:
        if memory is None:
            projected = split_heads(self.qkv(states), 3 * self.heads)
            queries, keys, values = projected.split([self.heads] * 3, dim=1)
        else:
            width, weight, bias = size(states, 2), self.qkv.weight, self.qkv.bias
            queries = split_heads(
                functional.linear(states, weight[:width], bias[:width]), self.heads
            )
            projected = split_heads(
                functional.linear(memory, weight[width:], bias[width:]), 2 * self.heads
            )
            keys, values = projected.split([self.heads] * 2, dim=1)
        mixed: Tensor = self.mix(attend(queries, keys, values, key_mask, self.dropout))
        return mixed


class _Layer(nn.Module):
    """The arithmetic of torch's post-norm layers, whose own code does not trace for any length."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.attention = _Attention(method)
        self.cross_attention = _Attention(method) if method.architecture == "decoder" else None
        self.widen, self.narrow = (
            nn.Linear(method.width, method.feed_forward),
            nn.Linear(method.feed_forward, method.width),
        )
        self.norms = nn.ModuleList(
            nn.LayerNorm(method.width) for _ in range(3 if self.cross_attention else 2)
        )
        self.dropout = nn.Dropout(method.dropout)

    def forward(
        self, states: Tensor, key_mask: Tensor | None, memory: Tensor, token_mask: Tensor | None
    ) -> Tensor:
        states = self.norms[0](states + self.dropout(self.attention(states, key_mask)))
        if self.cross_attention:
            states = self.norms[1](
                states + self.dropout(self.cross_attention(states, token_mask, memory))
            )
        widened = self.dropout(functional.gelu(self.widen(states)))
        normed: Tensor = self.norms[-1](states + self.dropout(self.narrow(widened)))
        return normed


class Mdm(Network):
    def __init__(self, method: Method, layout: Layout) -> None:
        super().__init__()
        self.method, width, recurrent = method, method.width, method.architecture == "gru"
        token_width = method.frames_per_token * layout.width
        self.time_in = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        if method.condition == "text":
            self.text_in = nn.Linear(method.text_width, width)
        elif method.condition == "action":
            self.action_in = nn.Embedding(len(method.actions) + 1, width, padding_idx=0)
        self.motion_in = nn.Linear(token_width + width * recurrent, width)
        self.dropout = nn.Dropout(method.dropout)
        if recurrent:
            self.gru = nn.GRU(width, width, method.layers, batch_first=True)
        else:
            self.layers = nn.ModuleList(_Layer(method) for _ in range(method.layers))
        self.motion_out = nn.Linear(width, token_width)

    def embed(
        self, vectors: Tensor, ids: Tensor, token_mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """A null text is zeros before the linear layer, so its bias remains; a null action is 0."""
        if self.method.condition == "text":
            memory = self.text_in(vectors)
        elif self.method.condition == "action":
            memory = self.action_in(ids)
        else:
            memory = (0 * vectors[..., :1]).expand(-1, -1, self.method.width)
        return memory, masked_mean(memory, token_mask)

    def frame_states(self, noisy: Tensor, frame_mask: Tensor | None) -> Tensor:
        states: Tensor = self.motion_in(to_tokens(noisy, self.method.frames_per_token))
        return states

    def _positioned(self, states: Tensor) -> Tensor:
        positions = sinusoids(
            torch.arange(states.shape[1], device=states.device), self.method.width
        )
        dropped: Tensor = self.dropout(states + positions)
        return dropped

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
        method, stride = self.method, self.method.frames_per_token
        frame_mask = frame_mask if method.mask_frames else None
        steps = time * _FLOW_TIME_SCALE if method.process == "flow" else time
        when = self.time_in(sinusoids(steps, method.width))[:, None]
        token = when + summary[:, None]
        if method.architecture == "gru":  # over time; the official code recurs over the batch
            frames = to_tokens(noisy, stride)
            states = self.motion_in(torch.cat([frames, token + 0 * frames[..., :1]], dim=-1))
            states = self.gru(self._positioned(states))[0]
        else:
            states, key_mask = (
                self.frame_states(noisy, frame_mask),
                None if frame_mask is None else frame_mask[:, ::stride],
            )
            prepended = method.architecture != "decoder" or method.decoder_token != "none"
            if prepended:
                only_time = method.architecture == "decoder" and method.decoder_token == "time"
                states = torch.cat([when if only_time else token, states], dim=1)
                if key_mask is not None:
                    key_mask = torch.cat([torch.ones_like(key_mask[:, :1]), key_mask], dim=1)
            states = self._positioned(states)
            for layer in self.layers:
                states = layer(states, key_mask, when + memory, token_mask)
            states = states[:, 1:] if prepended else states
        clean: Tensor = self.motion_out(states).reshape(size(noisy, 0), -1, size(noisy, 2))
        return clean
