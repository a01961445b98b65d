"""Atomic file writes."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block completes."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile: its files are private, and an export should get the usual permissions.
    scratch = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        if error.filename == str(scratch):
            error.filename = str(target)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
