"""Stand-ins for the peers: their layer sizes with random weights, in eager float32 torch.

Their weights are out of reach, and the time does not depend on them.
"""

import torch
from torch import nn

FRAMES = 196


def encoder(layers, width, feed_forward, heads):
    layer = nn.TransformerEncoderLayer(width, heads, feed_forward, activation="gelu")
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


def _passes(*stages):
    stages = [
        (network.eval(), torch.randn(tokens, 1, network.layers[0].linear1.in_features), n)
        for network, tokens, n in stages
    ]

    @torch.no_grad()
    def job():
        for network, tokens, passes in stages:
            for _ in range(passes):
                network(tokens)

    return job


def mdm():
    """50 steps with guidance: 100 passes."""
    return _passes((encoder(8, 512, 1024, 4), FRAMES + 1, 100))


def motion_lcm():
    """One step: the text encoder, the denoiser and the decoder."""
    return _passes(
        (encoder(24, 1024, 4096, 16), 16, 1),
        (encoder(9, 256, 1024, 4), 18, 1),
        (encoder(9, 256, 1024, 4), FRAMES, 1),
    )


def mdm_training_step():
    network, clips = encoder(8, 512, 1024, 4), torch.randn(FRAMES + 1, 64, 512)
    optimiser = torch.optim.AdamW(network.parameters())

    def job():
        optimiser.zero_grad()
        network(clips).square().mean().backward()
        optimiser.step()

    return job
