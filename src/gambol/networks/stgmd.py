"""STGMD: a U-Net over the skeleton's graph, whose nodes MDM's encoder then aggregates.

The source gives only the outline; docs/methods.md says which choices are ours.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.arrays import Array
from gambol.features import Layout
from gambol.method import Method
from gambol.networks.base import masked_mean, size
from gambol.networks.mdm import Mdm

_KERNEL_FRAMES = 9
_SCALES = 2


def node_channels(layout: Layout) -> Array:
    """(joints, slots) the feature channel in each slot of each node; `layout.width` if empty."""
    owned = [np.flatnonzero(layout.channel_joints == joint) for joint in range(len(layout.parents))]
    slots = max(map(len, owned))
    return np.array(
        [np.pad(row, (0, slots - len(row)), constant_values=layout.width) for row in owned]
    )


class StgBlock(nn.Module):
    """Mixes each node with its neighbours, and then over time. Nodes are (B, T, V, C)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.own, self.neighbours = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.temporal = nn.Conv2d(
            width, width, (_KERNEL_FRAMES, 1), padding=(_KERNEL_FRAMES // 2, 0)
        )

    def forward(self, nodes: Tensor, adjacency: Tensor, frame_mask: Tensor | None) -> Tensor:
        scale = adjacency.sum(dim=-1, keepdim=True).rsqrt()
        normed, links = self.norm(nodes), scale * adjacency * scale.transpose(1, 2)
        mixed = functional.gelu(self.own(normed) + self.neighbours(links[:, None] @ normed))
        if frame_mask is not None:
            mixed = mixed * frame_mask[:, :, None, None]
        updated: Tensor = nodes + self.temporal(mixed.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return updated


class GraphPool(nn.Module):
    """Keeps the better half of the nodes, the same ones throughout a clip (Gao and Ji, 2019)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.randn(width))

    def forward(
        self, nodes: Tensor, adjacency: Tensor, frame_mask: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The kept nodes, their graph, and the (B, kept, V) matrix that selects them."""
        count = size(nodes, 2)
        scores = (masked_mean(nodes, frame_mask) * self.direction / self.direction.norm()).sum(
            dim=-1
        )
        best, chosen = scores.topk(-(-count // 2), dim=1)
        selection = (chosen[..., None] == torch.arange(count, device=nodes.device)).to(nodes.dtype)
        within_two = (adjacency @ adjacency > 0).to(nodes.dtype)
        kept = selection[:, None] @ nodes * best.sigmoid()[:, None, :, None]
        return kept, selection @ within_two @ selection.transpose(1, 2), selection


class StgUnet(nn.Module):
    channels: Tensor
    bones: Tensor

    def __init__(self, method: Method, layout: Layout) -> None:
        super().__init__()
        channels, width = node_channels(layout), method.graph_width
        joints, slots = channels.shape
        bones = torch.eye(joints)
        for joint, parent in enumerate(layout.parents[1:], 1):
            bones[joint, parent] = bones[parent, joint] = 1
        self.register_buffer("channels", torch.from_numpy(channels), persistent=False)
        self.register_buffer("bones", bones[None], persistent=False)
        self.node_weight = nn.Parameter(torch.randn(joints, slots, width) / slots**0.5)
        self.node_bias = nn.Parameter(torch.zeros(joints, width))
        self.blocks = nn.ModuleList(StgBlock(width) for _ in range(2 * _SCALES + 1))
        self.pools = nn.ModuleList(GraphPool(width) for _ in range(_SCALES * method.graph_pooling))

    def forward(self, noisy: Tensor, frame_mask: Tensor | None) -> Tensor:
        slots = functional.pad(noisy, (0, 1))[..., self.channels]
        nodes = torch.einsum("btvs,vsc->btvc", slots, self.node_weight) + self.node_bias
        adjacency, skips = self.bones, []
        for scale in range(_SCALES):
            nodes = self.blocks[scale](nodes, adjacency, frame_mask)
            if self.pools:
                finer = nodes, adjacency
                nodes, adjacency, selection = self.pools[scale](nodes, adjacency, frame_mask)
                skips.append((*finer, selection))
        nodes = self.blocks[_SCALES](nodes, adjacency, frame_mask)
        for scale in range(_SCALES + 1, len(self.blocks)):
            if skips:  # removed nodes come back empty, and the skip connection is added
                skip, adjacency, selection = skips.pop()
                nodes = selection.transpose(1, 2)[:, None] @ nodes + skip
            nodes = self.blocks[scale](nodes, adjacency, frame_mask)
        refined: Tensor = nodes
        return refined


class Stgmd(Mdm):
    def __init__(self, method: Method, layout: Layout) -> None:
        super().__init__(method, layout)
        self.unet = StgUnet(method, layout) if method.graph_unet else None
        if self.unet:
            self.aggregate = nn.Linear(
                method.frames_per_token * len(layout.parents) * method.graph_width, method.width
            )

    def frame_states(self, noisy: Tensor, frame_mask: Tensor | None) -> Tensor:
        states = super().frame_states(noisy, frame_mask)
        if self.unet:
            nodes = self.unet(noisy, frame_mask).reshape(
                size(noisy, 0), -1, self.aggregate.in_features
            )
            states = states + self.aggregate(nodes)
        return states
