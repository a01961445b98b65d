"""Progress bars, on standard error."""

from collections.abc import Iterable


def track[T](steps: Iterable[T], total: int, description: str) -> Iterable[T]:
    if total == 1:
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, description, total, console=Console(stderr=True))
