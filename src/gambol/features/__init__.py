"""Clips to and from the arrays that models see."""

from gambol.errors import GambolError
from gambol.features.action import ACTION
from gambol.features.benchmarks import BenchmarkLayout
from gambol.features.layout import Layout
from gambol.features.native import NATIVE
from gambol.formats.humanml3d import BENCHMARKS

LAYOUTS: dict[str, Layout] = {
    layout.name: layout for layout in (NATIVE, ACTION, *map(BenchmarkLayout, BENCHMARKS))
}


def layout_named(name: str) -> Layout:
    if name not in LAYOUTS:
        raise GambolError(f"unknown features {name!r}; use one of {', '.join(LAYOUTS)}")
    return LAYOUTS[name]


__all__ = ["ACTION", "LAYOUTS", "NATIVE", "Layout", "layout_named"]
