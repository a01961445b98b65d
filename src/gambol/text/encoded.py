"""The condition that a network is given."""

from typing import NamedTuple, Protocol

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError

MAX_PROMPT_CHARACTERS = 10_000


class Encoded(NamedTuple):
    """A prompt's tokens. An action is one token with its class plus 1 as the id; id 0 is none."""

    vectors: Array  # (N, C)
    ids: Array  # (N,)

    @classmethod
    def of_id(cls, token_id: int, width: int) -> Encoded:
        return cls(np.zeros((1, width), np.float32), np.array([token_id], np.int64))


class TextEncoder(Protocol):
    width: int

    def __call__(self, prompt: str) -> Encoded: ...


def checked_prompt(prompt: str) -> str:
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise GambolError(f"the prompt is over the limit of {MAX_PROMPT_CHARACTERS:,} characters")
    return prompt.encode(errors="replace").decode()  # a shell can pass lone surrogates


def check_token_count(count: int, most: int) -> None:
    if count > most:
        raise GambolError(
            f"the prompt has {count} tokens and the model reads at most {most}; "
            "shorten it, or give several prompts as a timeline"
        )
