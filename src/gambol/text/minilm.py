"""MiniLM in 8 bits under ONNX Runtime: the default, which needs no torch."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from gambol.errors import GambolError
from gambol.runtime import open_session
from gambol.text.encoded import Encoded, check_token_count, checked_prompt

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"  # models are trained on these very vectors
MAX_TOKENS = 256  # the length that it was trained to


def _find(name: str, folder: str | None) -> str:
    if folder:
        if not Path(folder, name).is_file():
            raise GambolError(f"the text encoder folder {folder} has no {name} (from {REPOSITORY})")
        return str(Path(folder, name))
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, name, revision=REVISION), str):
        return cached
    try:
        return str(hf_hub_download(REPOSITORY, name, revision=REVISION))
    except Exception as error:  # the hub client's errors share no base class
        raise GambolError(
            f"cannot download the text encoder {REPOSITORY} "
            f"({type(error).__name__}); connect once, "
            "or set GAMBOL_MINILM to a folder that holds it"
        ) from None


class MiniLM:
    width = 384

    def __init__(self, folder: str | None, threads: int) -> None:
        path = _find("tokenizer.json", folder)
        try:
            self._tokenizer = Tokenizer.from_file(path)
        except Exception as error:  # the only kind that it raises
            raise GambolError(f"cannot load {path}: {error}") from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._session = open_session(_find("onnx/model_quantized.onnx", folder), threads)

    def __call__(self, prompt: str) -> Encoded:
        ids = np.array([self._tokenizer.encode(checked_prompt(prompt)).ids], np.int64)
        check_token_count(ids.size, MAX_TOKENS)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        return Encoded(self._session.run(None, inputs)[0][0], ids[0])
