"""Batches drawn from a training set. Each depends only on its seed, so runs resume exactly."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import NATIVE
from gambol.modelfile import ModelFile
from gambol.text import Encoded, text_encoder
from gambol.training.captioning.wording import swap_sides
from gambol.training.config import Training
from gambol.training.dataset import RULE_SOURCE, Dataset, Item
from gambol.training.masks import given_values, random_mask
from gambol.training.sides import takes_usual_side

_BUCKET_FRAMES = np.array([28, 36, 44, 56, 68, 84, 104, 128, 160, 196])
_BUCKET_WORDS = (11, 19)
_MAX_RETIMING = 1.16
_SHORTEST_CROP_FRAMES = 68
_CACHED_CHANNELS = 120_000 * 384  # captions times their width; about 1.4 GB when full


class Batch(NamedTuple):
    motion: Tensor  # (B, T, D), normalised
    known: Tensor  # (B, T, D)
    given: Tensor  # (B, T, D) what the network is told where `known`
    frame_mask: Tensor | None  # (B, T); None where no clip is padded
    vectors: Tensor  # (B, N, C)
    ids: Tensor  # (B, N)
    token_mask: Tensor  # (B, N)
    prompted: Tensor  # (B,) there is a condition, and it was not dropped
    ruled: Tensor  # (B,) the caption is a rule's, so it names all that happens

    def share(self, rows: slice, device: torch.device) -> Batch:
        return Batch._make(part if part is None else part[rows].to(device) for part in self)

    def unconditioned(self) -> Batch:
        vectors, ids, token_mask = self.vectors[:, :1], self.ids[:, :1], self.token_mask[:, :1]
        return self._replace(vectors=0 * vectors, ids=0 * ids, token_mask=token_mask)


def pad_conditions(conditions: Sequence[Encoded]) -> tuple[Tensor, Tensor, Tensor]:
    """Vectors, ids and the token mask."""
    counts = np.array([len(condition.ids) for condition in conditions])
    longest = -(-counts.max() // 4) * 4  # fewer distinct shapes keep the kernel caches small
    vectors = np.zeros((len(counts), longest, conditions[0].vectors.shape[1]), np.float32)
    ids = np.zeros((len(counts), longest), np.int64)
    for row, (condition, count) in enumerate(zip(conditions, counts, strict=True)):
        vectors[row, :count], ids[row, :count] = condition
    return (
        torch.from_numpy(vectors),
        torch.from_numpy(ids),
        torch.from_numpy(np.arange(longest) < counts[:, None]),
    )


class Batches:
    def __init__(self, dataset: Dataset, split: str, model: ModelFile, training: Training) -> None:
        self._dataset, self._model, self._training = dataset, model, training
        self._method = method = model.method
        self._native = dataset.layout is NATIVE
        self.items = [
            item
            for item in dataset.select(
                split, rules=training.rule_share > 0 and method.condition == "text"
            )
            if {"text": item.caption, "action": item.action in method.actions, "none": True}[
                method.condition
            ]
            and (method.takes_masks or not item.lead_frames)
        ]
        if not self.items:
            wanted = {"text": "captions", "action": "action labels", "none": "captioned takes"}
            raise GambolError(f"the training set's {split} split has no {wanted[method.condition]}")
        self._encoded_text = lru_cache(_CACHED_CHANNELS // method.text_width)(self._encode_text)
        self._lengths, weights = self._buckets(self._item_weights())
        # Short clips come in larger batches, so that every update costs about the same.
        longest = method.max_frames
        scale = (
            (longest / 2 / self._lengths) ** 0.7 if training.batching == "buckets" else np.ones(1)
        )
        processes = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
        self._sizes = np.maximum(np.rint(training.batch_size * scale), processes).astype(int)
        self._bucket_odds = weights.sum(axis=1) / self._sizes
        self._bucket_odds /= self._bucket_odds.sum()
        self._cumulative = np.cumsum(weights, axis=1)

    def _item_weights(self) -> Array:
        weights = np.array([item.weight for item in self.items], float)
        if self._training.rule_share:
            actions = Counter(item.action for item in self.items)
            usual = np.mean([count for action, count in actions.items() if action] or 1)
            weights *= [
                np.clip((usual / actions[i.action]) ** 0.5, 0.6, 2.5) if i.action else 1
                for i in self.items
            ]
        ruled = np.array([item.source == RULE_SOURCE for item in self.items])
        for group, share in (
            (ruled, self._training.rule_share),
            (~ruled, 1 - self._training.rule_share),
        ):
            weights[group] *= max(share, 1e-9) / (weights[group].sum() or 1)
        return weights

    def _buckets(self, weights: Array) -> tuple[Array, Array]:
        """Each bucket's frames, and (buckets, items) the weight of each item in it."""
        stride, longest = self._method.frames_per_token, self._method.max_frames
        if self._training.batching == "padded":
            return np.array([longest // stride * stride]), weights[None]
        lengths = np.append(_BUCKET_FRAMES[longest > _BUCKET_FRAMES], longest) // stride * stride
        frames = np.array([item.frames for item in self.items])
        ratios = frames / lengths[:, None]
        fits = abs(np.log(ratios)) <= np.log(_MAX_RETIMING)
        fits[abs(np.log(ratios)).argmin(axis=0), np.arange(len(frames))] = True
        # A caption of a long take is taken to hold for any long stretch of it.
        fits |= (ratios[-1] > _MAX_RETIMING) & (lengths[:, None] >= _SHORTEST_CROP_FRAMES)
        # Captions of like length go together too, or most text tokens would be padding.
        sizes = np.searchsorted(_BUCKET_WORDS, [len(item.caption.split()) for item in self.items])
        alike = sizes == np.arange(len(_BUCKET_WORDS) + 1)[:, None]
        shares = (fits * (weights / fits.sum(axis=0)))[:, None] * alike
        return np.repeat(lengths, len(alike)), shares.reshape(-1, len(frames))

    def _encode_text(self, caption: str) -> Encoded:
        vectors, ids = text_encoder(self._method.text_encoder, threads=1)(caption)
        return Encoded(vectors.astype(np.float16), ids)

    def condition(self, item: Item | None, mirrored: bool = False) -> Encoded:
        method = self._method
        if item and method.condition == "text":
            return self._encoded_text(swap_sides(item.caption) if mirrored else item.caption)
        labelled = item and method.condition == "action"
        return Encoded.of_id(
            method.actions.index(swap_sides(item.action) if mirrored else item.action) + 1
            if item and labelled
            else 0,
            method.text_width,
        )

    def _fitted(self, item: Item, frames: int, rng: np.random.Generator) -> Array:
        """The item's motion, cropped or retimed to at most `frames`."""
        retime = self._native and self._training.batching == "buckets"
        size = min(item.frames, frames)
        if retime:
            rate = item.frames / frames
            size = item.frames if rate <= _MAX_RETIMING else round(frames * rng.uniform(0.92, 1.08))
        elif item.frames < frames:
            unit = math.lcm(4, self._method.frames_per_token)
            size = max((size // unit - (rng.random() < 1 / 3)) * unit, min(size, unit))
        start = rng.integers(item.frames - size + 1)
        if len(item.spans) == 1:  # crop before reading, as a take may be minutes long
            first = item.spans[0][0] + start
            motion = np.asarray(self._dataset.features[first : first + size])
        else:
            motion = self._dataset.motion(item)[start : start + size]
        return (
            NATIVE.retime(motion, frames)
            if retime and size != frames
            else self._dataset.layout.crop(motion)
        )

    def _mirrors(self, item: Item, features: Array, rng: np.random.Generator) -> bool:
        """Half of the time, except that a rule caption that names no side gets the usual one."""
        heads = rng.random() < 0.5
        if self._method.condition == "action":
            return heads and swap_sides(item.action) in self._method.actions
        if item.source != RULE_SOURCE or swap_sides(item.caption) != item.caption:
            return heads
        usual = takes_usual_side(features)
        return heads if usual is None else not usual

    def draw(self, rng: np.random.Generator, *, drop_conditions: bool = True) -> Batch:
        method, training, layout = self._method, self._training, self._dataset.layout
        bucket = rng.choice(len(self._lengths), p=self._bucket_odds)
        frames, size, cumulative = (
            self._lengths[bucket],
            self._sizes[bucket],
            self._cumulative[bucket],
        )
        motion = np.zeros((size, frames, layout.width), np.float32)
        known = np.zeros((size, frames, self._model.sample_width), bool)
        knowable, lengths, conditions = known[..., : layout.width], np.zeros(size, int), []
        prompted, ruled = np.zeros((2, size), bool)
        for row, index in enumerate(np.searchsorted(cumulative, rng.random(size) * cumulative[-1])):
            item = self.items[index]
            features = self._fitted(item, frames, rng)
            mirrored = self._native and training.mirror and self._mirrors(item, features, rng)
            count = lengths[row] = len(features)
            motion[row, :count] = NATIVE.mirror(features) if mirrored else features
            knowable[row, : round(item.lead_frames * count / item.frames)] = True
            if method.takes_masks and rng.random() < training.mask_share:
                knowable[row, :count] |= random_mask(layout, count, rng)
            # Edits often come with no prompt, so masked samples lose theirs more often.
            odds = method.condition_dropout * (2 if known[row, -1].any() else 1) * drop_conditions
            prompted[row] = rng.random() >= odds and method.condition != "none"
            ruled[row] = item.source == RULE_SOURCE
            conditions.append(self.condition(item if prompted[row] else None, mirrored))
        valid = np.arange(frames) < lengths[:, None]
        motion = self._model.to_sample(motion)
        motion[~valid] = 0
        return Batch(
            torch.from_numpy(motion),
            torch.from_numpy(known),
            torch.from_numpy(given_values(layout, motion, known, rng)),
            None if valid.all() else torch.from_numpy(valid),
            *pad_conditions(conditions),
            torch.from_numpy(prompted),
            torch.from_numpy(ruled),
        )

    def typical_items(self, most: int) -> list[Item]:
        """The same items on every call, drawn as training draws them."""
        weights = self._item_weights()
        chosen = np.random.default_rng(0).choice(len(weights), most, p=weights / weights.sum())
        return [self.items[index] for index in chosen]

    def tokens_by_frequency(self) -> list[int]:
        """Token ids that recur in the captions, commonest first."""
        counts = Counter(
            i for item in self.typical_items(6000) for i in set(self.condition(item).ids.tolist())
        )
        return [token for token, count in counts.most_common() if count >= 4]
