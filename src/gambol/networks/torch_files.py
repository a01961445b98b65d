"""Opens other people's torch files through torch's allow-list, so that they run no code."""

import pickle
from pathlib import Path
from typing import Any

import torch

from gambol.errors import GambolError


def load_torch_file(path: Path) -> dict[str, Any]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise GambolError(f"{path}: {error.strerror or 'cut short'}") from None
    except pickle.UnpicklingError:
        raise GambolError(
            f"{path} is damaged, or holds more than tensors and plain data; refused"
        ) from None
    except Exception as error:  # a damaged archive can raise anything
        raise GambolError(f"{path} is not a readable torch file ({type(error).__name__})") from None
    if not isinstance(content, dict):
        raise GambolError(f"{path} does not hold a state dict")
    return content
