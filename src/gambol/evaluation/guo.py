"""The text-motion evaluator of Guo et al. (2022), with their layer names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.evaluation.evaluators import Evaluator, in_batches
from gambol.features import Layout
from gambol.features.statistics import find_statistics
from gambol.formats.pickles import load_npy, load_pickle
from gambol.training.dataset import Item

_ORIGIN = "MDM's evaluator download (github.com/GuyTevet/motion-diffusion-model, folder prepare)"
_MAX_WORDS, _PADDED_FRAMES, _WORD_WIDTH = 20, 196, 300
_TAGS = ("VERB", "NOUN", "DET", "ADP", "NUM", "AUX", "PRON", "ADJ", "ADV")
_SPECIAL_WORDS = (  # Loc, Body, Obj, Act and Desc; these override a word's tag
    "left right clockwise counterclockwise anticlockwise forward back "
    "backward up down straight curve",
    "arm chin foot feet face hand mouth leg waist eye knee shoulder thigh",
    "stair dumbbell chair window floor car ball handrail baseball basketball",
    "walk run swing pick bring kick put squat throw hop dance jump turn "
    "stumble stop sit lift lower "
    "raise wash stand kneel stroll rub bend balance flap jog shuffle lean rotate spin spread climb",
    "slowly carefully fast careful slow quickly happy angry sad happily angrily sadly",
)
_CLASS_OF_WORD = {
    word: len(_TAGS) + kind for kind, words in enumerate(_SPECIAL_WORDS) for word in words.split()
}
_CLASSES = len(_TAGS) + len(_SPECIAL_WORDS) + 1  # the last is OTHER


class _Head(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.input_emb = nn.Linear(inputs, width)
        self.hidden = nn.Parameter(torch.zeros(2, 1, width))
        self.gru = nn.GRU(width, width, batch_first=True, bidirectional=True)
        self.output_net = nn.Sequential(
            nn.Linear(2 * width, width),
            nn.LayerNorm(width),
            nn.LeakyReLU(0.2),
            nn.Linear(width, 512),
        )

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(
            self.input_emb(steps), lengths, batch_first=True, enforce_sorted=False
        )
        last = self.gru(packed, self.hidden.repeat(1, len(steps), 1))[1]
        embedding: Tensor = self.output_net(torch.cat([last[0], last[1]], dim=-1))
        return embedding


class _TextEncoder(_Head):
    def __init__(self) -> None:
        super().__init__(_WORD_WIDTH, 512)
        self.pos_emb = nn.Linear(_CLASSES, _WORD_WIDTH)

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        """Each step is a word's vector and then its one-hot class."""
        return super().forward(
            steps[..., :_WORD_WIDTH] + self.pos_emb(steps[..., _WORD_WIDTH:]), lengths
        )


class _MovementEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        layers = [
            layer
            for size in (width - 4, 512)
            for layer in (nn.Conv1d(size, 512, 4, 2, 1), nn.Identity(), nn.LeakyReLU(0.2))
        ]
        self.main, self.out_net = nn.Sequential(*layers), nn.Linear(512, 512)

    def forward(self, motion: Tensor) -> Tensor:
        movements: Tensor = self.out_net(self.main(motion[..., :-4].mT).mT)  # without the contacts
        return movements


class GuoNetworks(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.movement_encoder, self.text_encoder, self.motion_encoder = (
            _MovementEncoder(width),
            _TextEncoder(),
            _Head(512, 1024),
        )

    def embed_motion(self, motion: Tensor, lengths: Tensor) -> Tensor:
        embedding: Tensor = self.motion_encoder(self.movement_encoder(motion), lengths // 4)
        return embedding


def caption_tokens(tagged_words: str) -> list[tuple[str, str]]:
    words = [token.rpartition("/")[::2] for token in tagged_words.split()[:_MAX_WORDS]]
    return [("sos", "OTHER"), *words, ("eos", "OTHER")]


class GuoEvaluator(Evaluator):
    published = True

    def __init__(
        self,
        path: Path,
        state: dict[str, Any],
        layout: Layout,
        glove: Path | None,
        statistics: Path | None,
    ) -> None:
        self.name = f"Guo et al. text-motion evaluator ({path.name})"
        self._networks = GuoNetworks(layout.width).eval()
        try:
            for name, network in self._networks.named_children():
                network.load_state_dict(state[name])
        except RuntimeError, KeyError:
            raise GambolError(f"{path} is not an evaluator for {layout.name} features") from None
        prefix = "kit" if layout.name == "kit" else "t2m"
        folders = [statistics] if statistics else list(path.resolve().parents[:4])
        names, origin = (
            (f"{prefix}_mean.npy", f"{prefix}_std.npy"),
            "MDM's repository (folder dataset); give --statistics",
        )
        self._mean, self._deviation = find_statistics(folders, names, layout.width, origin)
        vectors, index = (
            Path(glove or "glove", f"our_vab_{name}") for name in ("data.npy", "idx.pkl")
        )
        if not (vectors.is_file() and index.is_file()):
            raise GambolError(
                f"{vectors} and {index.name} are missing; they come with {_ORIGIN}; give --glove"
            )
        self._vectors, self._rows = load_npy(vectors.read_bytes()), load_pickle(index)

    def _word(self, word: str, tag: str) -> Array:
        if word not in self._rows:
            word, tag = "unk", "OTHER"
        kind = _CLASS_OF_WORD.get(word, _TAGS.index(tag) if tag in _TAGS else _CLASSES - 1)
        return np.append(self._vectors[self._rows[word]], np.arange(_CLASSES) == kind)

    def embed_texts(self, items: Sequence[Item]) -> Array:
        if not all(item.tagged_words for item in items):
            raise GambolError(
                "Guo's evaluator needs the tagged words of a HumanML3D or KIT folder's captions"
            )
        sentences = [
            np.array([self._word(*token) for token in caption_tokens(item.tagged_words)])
            for item in items
        ]
        return in_batches(self._networks.text_encoder, sentences)

    def embed_motions(self, motions: Sequence[Array]) -> Array:
        return in_batches(
            self._networks.embed_motion,
            [(m - self._mean) / self._deviation for m in motions],
            _PADDED_FRAMES,
        )
