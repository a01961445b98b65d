"""CLIP and DistilBERT through transformers, read as official MDM reads them."""

import logging
from typing import Any

import numpy as np
import torch
import transformers

from gambol.errors import GambolError
from gambol.text.encoded import Encoded, check_token_count, checked_prompt

CLIP_TOKENS = 20  # between the start and end tokens
_log = logging.getLogger("gambol")


def _load(kind: Any, repository: str, folder: str | None) -> Any:
    variable = "GAMBOL_CLIP" if repository == Clip.repository else "GAMBOL_DISTILBERT"
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for only_cached in (True, False):  # the network is touched only on first use
        try:
            return kind.from_pretrained(
                folder or repository, local_files_only=only_cached or bool(folder)
            )
        except Exception as error:  # the hub client's errors share no base class
            reason = type(error).__name__
    raise GambolError(
        f"cannot load the text encoder {folder or repository} ({reason}); connect once, "
        f"or set {variable} to a folder that holds {repository}"
    )


class Clip:
    """The projected sentence embedding, as one token."""

    repository = "openai/clip-vit-base-patch32"

    def __init__(self, folder: str | None) -> None:
        self._model = _load(
            transformers.CLIPTextModelWithProjection, self.repository, folder
        ).eval()
        self._tokenizer = _load(transformers.AutoTokenizer, self.repository, folder)
        self.width: int = self._model.config.projection_dim

    @torch.no_grad()
    def __call__(self, prompt: str) -> Encoded:
        start, *words, end = self._tokenizer(checked_prompt(prompt)).input_ids
        if dropped := words[CLIP_TOKENS:]:
            _log.warning(
                "CLIP models read only %d tokens; dropped: %s",
                CLIP_TOKENS,
                self._tokenizer.decode(dropped),
            )
        # Attention is causal, so MDM's zero padding after the end token changes nothing.
        with torch.autocast("cpu", enabled=False):
            vectors = self._model(torch.tensor([[start, *words[:CLIP_TOKENS], end]])).text_embeds
        return Encoded(vectors.numpy(), np.zeros(1, np.int64))


class DistilBert:
    """The last hidden state of every token."""

    repository = "distilbert/distilbert-base-uncased"

    def __init__(self, folder: str | None) -> None:
        self._model = _load(transformers.AutoModel, self.repository, folder).eval()
        self._tokenizer = _load(transformers.AutoTokenizer, self.repository, folder)
        self.width: int = self._model.config.dim

    @torch.no_grad()
    def __call__(self, prompt: str) -> Encoded:
        ids = torch.tensor([self._tokenizer(checked_prompt(prompt)).input_ids])
        check_token_count(ids.shape[1], self._model.config.max_position_embeddings)
        with torch.autocast("cpu", enabled=False):
            return Encoded(self._model(ids).last_hidden_state[0].numpy(), ids[0].numpy())
