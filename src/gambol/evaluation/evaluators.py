"""What the protocol needs of an evaluator, and the batching that all of them use."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from gambol.arrays import Array
from gambol.training.dataset import Item

_BATCH = 64


class Evaluator:
    """Embeds motions, and either embeds captions or classifies. Motions are not normalised."""

    name: str
    published = False

    def embed_motions(self, motions: Sequence[Array]) -> Array:
        raise NotImplementedError

    def embed_texts(self, items: Sequence[Item]) -> Array:
        raise NotImplementedError

    def classify(self, embeddings: Array) -> Array:
        """Each embedding's class, as an index into the training set's actions."""
        raise NotImplementedError


@torch.no_grad()
def in_batches(
    network: Callable[[Tensor, Tensor], Tensor], sequences: Sequence[Array], length: int = 0
) -> Array:
    """Run a network on (padded sequences, lengths). Padding is zeros, to at least `length`."""
    outputs = []
    for start in range(0, len(sequences), _BATCH):
        batch = sequences[start : start + _BATCH]
        padded = np.zeros(
            (len(batch), max(length, *map(len, batch)), *batch[0].shape[1:]), np.float32
        )
        for row, sequence in zip(padded, batch, strict=True):
            row[: len(sequence)] = sequence
        outputs.append(
            network(torch.from_numpy(padded), torch.tensor(list(map(len, batch)))).numpy()
        )
    return np.concatenate(outputs)
