"""Evaluators trained on the user's own training set, and kept in its folder.

Their figures mean nothing beside those of another evaluator.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.arrays import Array
from gambol.evaluation.evaluators import Evaluator, in_batches
from gambol.features import NATIVE
from gambol.files import replacing
from gambol.method import Method
from gambol.modelfile import ModelFile
from gambol.networks.base import masked_mean
from gambol.networks.torch_files import load_torch_file
from gambol.progress import track
from gambol.training.batches import Batches
from gambol.training.config import Training
from gambol.training.dataset import Dataset, Item
from gambol.training.loop import autocast

_VERSION = 2
_WIDTH, _EMBEDDING, _BATCH = 160, 48, 64
_SPOILED = 16  # in each batch
_TEMPERATURE = 0.08
_EPOCHS, _UPDATE_RANGE = 8, (60, 1500)


class _Encoder(nn.Module):
    """Dilated convolutions over a sequence, pooled to one vector."""

    def __init__(self, channels: int, stride: int, dilations: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.stride, self.first = stride, nn.Linear(channels * stride + 1, _WIDTH)
        self.layers = nn.ModuleList(
            nn.Conv1d(_WIDTH, _WIDTH, 3, padding=d, dilation=d) for d in dilations
        )
        self.last = nn.Sequential(
            nn.LayerNorm(2 * _WIDTH), nn.Dropout(0.1), nn.Linear(2 * _WIDTH, outputs)
        )

    def forward(self, sequences: Tensor, lengths: Tensor) -> Tensor:
        tokens = functional.pad(sequences, (0, 0, 0, -sequences.shape[1] % self.stride))
        tokens = tokens.reshape(len(tokens), -1, self.stride * tokens.shape[2])
        progress = torch.arange(tokens.shape[1]) * self.stride / lengths[:, None]
        valid = (progress < 1)[..., None]
        states = self.first(torch.cat([tokens, 4 * progress[..., None] - 2], dim=-1))
        for layer in self.layers:
            states = (
                states
                + layer((functional.gelu(functional.layer_norm(states, (_WIDTH,))) * valid).mT).mT
            )
        pooled = [masked_mean(states, valid[..., 0]), states.masked_fill(~valid, -1e4).amax(dim=1)]
        embedded: Tensor = self.last(torch.cat(pooled, dim=-1))
        return embedded.float()


def _spoiled(motions: Tensor, rng: np.random.Generator) -> Tensor:
    frames = motions.shape[1]
    if rng.random() < 0.4:
        return motions + rng.uniform(0.3, 1.5) * torch.randn_like(motions)
    return motions[:, rng.permutation(frames).tolist() if rng.random() < 0.6 else [0] * frames]


class OwnEvaluator(Evaluator):
    """Matches motions with captions by contrastive learning, or classifies them by action."""

    def __init__(self, dataset: Dataset, folder: Path, *, text: bool) -> None:
        self._dataset, self._text = dataset, text
        self.name = (
            "gambol "
            f"{'text-motion evaluator' if text else 'action classifier'} trained on {folder.name}"
        )
        method = Method(
            dataset.layout.name,
            condition="text" if text else "action",
            actions=tuple(dataset.actions),
        )
        # Rule captions stay out, so that the evaluator does not share the generator's rules.
        training = Training(
            batch_size=_BATCH, batching="buckets" if dataset.layout is NATIVE else "padded"
        )
        self._batches = Batches(
            dataset, "train", ModelFile(method, dataset.mean, dataset.deviation), training
        )
        torch.manual_seed(0)
        self._motion = _Encoder(dataset.layout.width, 4, (1, 2, 4), _EMBEDDING)
        self._other = (
            _Encoder(method.text_width, 1, (1, 1), _EMBEDDING)
            if text
            else nn.Linear(_EMBEDDING, len(dataset.actions))
        )
        networks = nn.ModuleList([self._motion, self._other])

        path, key = folder / f"evaluator-{method.condition}.pt", f"{_VERSION} {dataset.identity}"
        if path.is_file() and (saved := load_torch_file(path)).get("key") == key:
            networks.load_state_dict(saved["weights"])
        else:
            self._train(networks, training)
            with replacing(path) as scratch:
                torch.save({"key": key, "weights": networks.state_dict()}, scratch)
        networks.eval()

    def _train(self, networks: nn.Module, training: Training) -> None:
        updates = int(np.clip(_EPOCHS * len(self._batches.items) // _BATCH, *_UPDATE_RANGE))
        optimiser = torch.optim.AdamW(networks.parameters(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, updates, pct_start=0.1)
        rng = np.random.default_rng(0)
        for _ in track(range(updates), updates, "Training the evaluator"):
            batch = self._batches.draw(rng, drop_conditions=False)
            count, frames, _ = batch.motion.shape
            lengths = (
                torch.full((count,), frames)
                if batch.frame_mask is None
                else batch.frame_mask.sum(dim=1)
            )
            with autocast(training, torch.device("cpu")):
                motions = self._motion(batch.motion, lengths)
                # Spoiled copies are wrong answers, so that noise and disorder cost a model too.
                spoiled = (
                    self._motion(_spoiled(batch.motion[:_SPOILED], rng), lengths[:_SPOILED])
                    if self._text
                    else motions[:0]
                )
                others = (
                    self._other(2 * batch.vectors, batch.token_mask.sum(dim=1))
                    if self._text
                    else self._other(motions)
                )
            if self._text:
                logits = (
                    functional.normalize(others)
                    @ functional.normalize(torch.cat([motions, spoiled])).T
                    / _TEMPERATURE
                )
                loss = functional.cross_entropy(
                    logits, torch.arange(count)
                ) + functional.cross_entropy(logits.T[:count], torch.arange(count))
            else:
                loss = functional.cross_entropy(
                    others.float(), batch.ids[:, 0] - 1, label_smoothing=0.1
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()

    def _finished(self, embeddings: Array) -> Array:
        return (
            embeddings / np.linalg.norm(embeddings, axis=-1, keepdims=True)
            if self._text
            else embeddings
        )

    def embed_motions(self, motions: Sequence[Array]) -> Array:
        return self._finished(
            in_batches(
                self._motion, [(m - self._dataset.mean) / self._dataset.deviation for m in motions]
            )
        )

    def embed_texts(self, items: Sequence[Item]) -> Array:
        return self._finished(
            in_batches(self._other, [2 * self._batches.condition(item).vectors for item in items])
        )

    @torch.no_grad()
    def classify(self, embeddings: Array) -> Array:
        classes: Array = self._other(torch.from_numpy(embeddings)).argmax(dim=-1).numpy()
        return classes
