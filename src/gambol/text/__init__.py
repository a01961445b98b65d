"""Text encoders. Each reads one prompt at a time, so its output never depends on a batch."""

import os
from functools import cache

from gambol.text.encoded import Encoded, TextEncoder


def text_encoder(name: str, threads: int = 0) -> TextEncoder:
    """From the folder in GAMBOL_MINILM (or _CLIP, _DISTILBERT) if that is set, or from the hub."""
    return _open(name, os.environ.get(f"GAMBOL_{name.upper()}"), threads)


@cache
def _open(name: str, folder: str | None, threads: int) -> TextEncoder:
    if name == "minilm":
        from gambol.text.minilm import MiniLM

        return MiniLM(folder, threads)
    from gambol.text.pretrained import Clip, DistilBert

    return Clip(folder) if name == "clip" else DistilBert(folder)


__all__ = ["Encoded", "TextEncoder", "text_encoder"]
